"""The pipeline that ships, over the engine in this process, for tests that are not async."""

from pondpool.backends.local import LocalBackend
from pondpool.contract.scope import EVERYTHING
from pondpool.engine.sync import sync
from pondpool.oneshot import run_without_loop
from pondpool.recall import Client, Pipeline


async def no_caveats():
    return []


class LocalRecall:
    """Syncs when it is made, and again on `sync()`."""

    def __init__(self, config):
        self.config = config
        backend = LocalBackend(config, sql_in_child=False)
        self.engine = backend.engine
        self._pipeline = Pipeline(config, backend, no_caveats)
        self.sync()

    def sync(self):
        return sync(self.config)

    def call(self, tool, arguments, caller=None, base=EVERYTHING):
        """With a caller, as `pondpool mcp --gateway` would answer."""
        client = Client(scope=base, gateway=caller is not None)
        return run_without_loop(self._pipeline.call(tool, arguments, caller, client))

    def rows(self, query, caller=None):
        reply = self.call("pond_sql", {"query": query, "format": "ndjson"}, caller)
        assert not reply.is_error, reply.text
        return list(reply.answer.rows)

    def answer(self, request, client):
        return run_without_loop(self._pipeline.rows(request, client))
