"""The whole path of a call, in this process and with no pool."""

from pondpool.contract.errors import RecallError
from pondpool.contract.scope import EVERYTHING, Caller
from pondpool.engine.engine import Engine
from pondpool.engine.sync import sync
from pondpool.policy.scope import as_guest, parse_caller
from pondpool.recall import Steps


class InProcess:
    """Syncs when it is made, and again on `sync()`."""

    def __init__(self, config):
        self.config = config
        self.engine = Engine(config)
        self._steps = Steps(config)
        self.sync()

    def sync(self):
        return sync(self.config)

    def call(self, tool, arguments, caller=None, base=EVERYTHING):
        """With a caller, as `pondpool mcp --gateway` would answer."""
        steps = self._steps
        try:
            if not isinstance(caller, Caller | None):
                caller = parse_caller(caller)
            request = steps.parse(tool, arguments, gateway=caller is not None, caller=caller)
            stored_key = caller and self.engine.stored_key(caller)
            guest = caller and as_guest(caller, stored_key)
            share = guest and self.engine.share_of(guest)
            scope = steps.scope(base, caller, stored_key, request, share)
            return steps.present(request, self.engine.answer(request, scope), scope, caller)
        except RecallError as error:
            return steps.refuse(error)

    def rows(self, query, caller=None):
        reply = self.call("pond_sql", {"query": query, "format": "ndjson"}, caller)
        assert not reply.is_error, reply.text
        return list(reply.answer.rows)
