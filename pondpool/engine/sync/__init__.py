"""Copy what is new from the harnesses into the archive, and derive all else from it."""

from pondpool.engine.sync.running import sync, take
from pondpool.engine.sync.survey import roots, watches

__all__ = ["roots", "sync", "take", "watches"]
