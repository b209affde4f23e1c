"""These names have moved to `pondpool.config.settings`."""

from pondpool.config.settings import Log, Serve, Token

__all__ = ["Log", "Serve", "Token"]
