"""A module for each harness in `pondpool.registry`, named after it, which defines `HARNESS`."""

from importlib import import_module

from pondpool.harnesses.base import Harness
from pondpool.registry import HARNESSES

FORMATS = frozenset({*HARNESSES, "pond"})
"""All that an archived stream can be parsed as. A pond is imported on request, never synced."""


def load_harness(name: str) -> Harness:
    """Import the code that reads one of the `FORMATS`."""
    harness: Harness = import_module(f"{__name__}.{name.replace('-', '_')}").HARNESS
    return harness
