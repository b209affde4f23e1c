"""The steps before and after a backend. Synchronous, so one-shot commands can take them too."""

from pondpool.recall.pipeline import Reply, Steps

__all__ = ["Reply", "Steps"]
