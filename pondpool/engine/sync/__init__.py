"""Copy what is new from the harnesses into the archive, and derive all else from it."""

from pondpool.engine.sync.run import sync, take
from pondpool.engine.sync.scan import roots, watches

__all__ = ["roots", "sync", "take", "watches"]
