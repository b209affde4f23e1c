"""Fit a conversation into a token budget, with a summary that leads back to every message."""

from pondpool.compaction.compactor import Compacted, Compactor
from pondpool.compaction.files import erase, erase_matching

__all__ = ["Compacted", "Compactor", "erase", "erase_matching"]
