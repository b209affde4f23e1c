"""The harnesses whose history is archived."""

from pondpool.harnesses.base import Harness
from pondpool.harnesses.claude_code import ClaudeCode
from pondpool.harnesses.codex import Codex
from pondpool.harnesses.openclaw import OpenClaw
from pondpool.harnesses.opencode import OpenCode
from pondpool.harnesses.pi import Pi
from pondpool.harnesses.pond import Pond

_ALL: tuple[Harness, ...] = (OpenClaw(), ClaudeCode(), Codex(), Pi(), OpenCode())
HARNESSES = {harness.name: harness for harness in _ALL}

FORMATS: dict[str, Harness] = {**HARNESSES, Pond.name: Pond()}
"""All that an archived stream can be parsed as. A pond is imported on request, never synced."""
