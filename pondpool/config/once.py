"""These names have moved to `pondpool.files`."""

from pondpool.files import create_once

__all__ = ["create_once"]
