"""Another pondpool in pond's place. It enforces the scope itself, and answers with rows."""

from typing import Any

import attrs
import msgspec
from msgspec.structs import replace

from pondpool.backends.pond.connection import Connection, text_of
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.operations import Operation, Tool
from pondpool.contract.reports import ArchiveStats, SyncReport
from pondpool.contract.requests import SearchRequest, SqlRequest
from pondpool.contract.rows import MessageView
from pondpool.contract.scope import RELAY_META, Relay, Scope
from pondpool.contract.usage import UsageRequest
from pondpool.policy.redaction import Redactor

SERVER_NAME = "pondpool"


@attrs.frozen
class Peer:
    """Runs operations on the pondpool at the other end of a connection."""

    connection: Connection
    redactor: Redactor

    async def run(self, operation: Operation[Any], scope: Scope) -> Any:
        match operation:
            case UsageRequest():
                raise RecallError("invalid", "usage is summed at pond.url; run this there")
            case Tool():
                return await self._relay(operation, scope)
            case jobs.Sync():
                return SyncReport()
            case jobs.Measure():
                return ArchiveStats()  # it exports its own
        raise RecallError("invalid", "whole transcripts stay at pond.url; run this there")

    async def _relay(self, request: Tool[Any], scope: Scope) -> Any:
        may_export = request.whole or (isinstance(request, SqlRequest) and request.may_export)
        relay = Relay(scope, may_export, request.whole)
        if isinstance(request, SearchRequest):
            relay = replace(
                relay, asking_session=request.asking_session, asking_key=request.asking_key
            )
        meta = {RELAY_META: msgspec.to_builtins(relay)}
        result = await self.connection.call(request.name, request.arguments(), meta)
        if result.is_error:
            raise RecallError.parse(text_of(result))
        try:
            # A server that gives no rows has not applied the scope either.
            answer = msgspec.convert((result.meta or {}).get(RELAY_META), request.answer_type())
        except msgspec.ValidationError:
            fault = "the pondpool at pond.url answers in another format; run one version on both"
            raise RecallError("unavailable", fault) from None
        if isinstance(answer, MessageView):  # the one text that no later step redacts
            parts = (replace(part, text=self.redactor.redact(part.text)) for part in answer.parts)
            return replace(answer, parts=tuple(parts))
        return answer
