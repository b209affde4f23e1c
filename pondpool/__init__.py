"""pondpool keeps every past agent session and gives it back through four read-only tools."""

__version__ = "0.1.0"
