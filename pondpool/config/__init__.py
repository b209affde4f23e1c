"""Settings and places."""

from pondpool.config.load import ConfigError, load_config
from pondpool.config.places import Places
from pondpool.config.settings import Config

__all__ = ["Config", "ConfigError", "Places", "load_config"]
