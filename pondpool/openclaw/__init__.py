"""The OpenClaw plugin, in plain JavaScript, and what it takes to wire it into a host."""

PLUGIN_ID = "pondpool"
