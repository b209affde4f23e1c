"""The harnesses whose history is archived."""

from pondpool.engine.sources.base import Harness
from pondpool.engine.sources.openclaw import OpenClaw
from pondpool.engine.sources.pi import Pi

_ALL: tuple[Harness, ...] = (OpenClaw(), Pi())
HARNESSES = {harness.name: harness for harness in _ALL}
