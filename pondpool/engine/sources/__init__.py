"""The harnesses whose history is archived."""

from pondpool.engine.sources.base import Harness
from pondpool.engine.sources.claude_code import ClaudeCode
from pondpool.engine.sources.codex import Codex
from pondpool.engine.sources.openclaw import OpenClaw
from pondpool.engine.sources.opencode import OpenCode
from pondpool.engine.sources.pi import Pi
from pondpool.engine.sources.pond import Pond

_ALL: tuple[Harness, ...] = (OpenClaw(), ClaudeCode(), Codex(), Pi(), OpenCode())
HARNESSES = {harness.name: harness for harness in _ALL}

FORMATS: dict[str, Harness] = {**HARNESSES, Pond.name: Pond()}
"""All that an archived stream can be parsed as. A pond is imported on request, never synced."""
