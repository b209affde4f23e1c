"""The pipeline that every front calls. It needs no trio, so that commands start quickly."""

from pondpool.recall.pipeline import OPERATOR, Backend, Client, Pipeline, Reply, check

__all__ = ["OPERATOR", "Backend", "Client", "Pipeline", "Reply", "check"]
