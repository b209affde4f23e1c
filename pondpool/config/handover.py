"""These names have moved to `pondpool.config.load`."""

from pondpool.config.load import worker_config, worker_environment

__all__ = ["worker_config", "worker_environment"]
