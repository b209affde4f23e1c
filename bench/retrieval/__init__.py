"""Search quality, scored through the public tool."""

from bench.retrieval.command import main

__all__ = ["main"]
