"""The one path of every call: check, scope, run, redact, and for an agent lay out and bound."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from pondpool.config import Config
from pondpool.contract.errors import Code, RecallError, quoted
from pondpool.contract.jobs import FindKey, FindShare
from pondpool.contract.notes import PARTIAL, is_partial, noting_absence, with_notes
from pondpool.contract.operations import Operation, Origin, Tool
from pondpool.contract.requests import SearchRequest, SqlRequest
from pondpool.contract.rows import Answer, Noted, Relayed
from pondpool.contract.scope import ANSWER_BYTES, EVERYTHING, Caller, Scope
from pondpool.contract.tools import TOOLS, Tools
from pondpool.files import well_formed
from pondpool.policy import scope as rules
from pondpool.policy.budget import Budget, bound_text
from pondpool.policy.redaction import Redactor, count_masks
from pondpool.recall.masking import redact_answer, secrets_notes

A = TypeVar("A")
N = TypeVar("N", bound=Noted)
T = TypeVar("T", bound=Tool[Any])

Caveats = Callable[[], Awaitable[Sequence[str]]]
"""Waits until the archive is worth asking, and gives notes on what it may still lack."""

_MOST_KEYS = 1024


class Backend(Protocol):
    """A store of sessions."""

    async def run(
        self, operation: Operation[A], scope: Scope = EVERYTHING, client: str = "pondpool"
    ) -> A:
        """Answer from what is in `scope` alone, or raise `RecallError`.

        Where calls queue, the queue is fair between `client`s.
        """


class Client(Struct, frozen=True, kw_only=True):
    """What a connection, rather than a call, says of who is asking."""

    name: str = "operator"
    """The queue is fair between names."""
    scope: Scope = EVERYTHING
    gateway: bool = False
    """Whether every call must name its caller."""
    whole: bool = False
    """Whether it is a person's front, to which the caps for agents do not apply."""
    folder: str | None = None
    relay: object = None
    """What another pondpool, calling for its own client, added to the call."""


OPERATOR = Client()


class Reply(Struct, frozen=True):
    """The outcome of a call. `str(reply)` is its text."""

    text: str
    code: Code | None = None
    truncated: bool = False
    redactions: int = 0
    resource_uri: str | None = None
    answer: Answer | None = None
    """The redacted rows behind the text, before any were dropped to fit."""

    @property
    def is_error(self) -> bool:
        return self.code is not None

    @property
    def is_partial(self) -> bool:
        """Whether a note says that the answer, or a `not_found`, may lack something."""
        if self.answer is None:
            return f"\nnote: {PARTIAL}" in self.text
        return is_partial(self.answer.notes)

    def __str__(self) -> str:
        return self.text


class Pipeline:
    """Takes calls to one backend. It awaits nothing but that backend and `caveats`."""

    def __init__(
        self, config: Config, backend: Backend, caveats: Caveats, tools: Tools = TOOLS
    ) -> None:
        self.backend = backend
        self._caveats = caveats
        self._tools = {tool.name: tool for tool in tools}
        self._redactor = Redactor(config.redaction.patterns)
        self._keys: dict[tuple[str | None, ...], str] = {}

    def offers(self, name: str, client: Client) -> bool:
        return name in self._tools and (client.gateway or not self._tools[name].for_host)

    async def call(
        self,
        name: str,
        arguments: Mapping[str, Any] | None = None,
        caller: Caller | Mapping[str, Any] | None = None,
        client: Client = OPERATOR,
    ) -> Reply:
        """Run a tool for an agent. A failure is a `Reply` too."""
        try:
            known = rules.parse_caller(caller) if client.gateway or caller is not None else None
            if not self.offers(name, client):
                tools = ", ".join(tool.name for tool in TOOLS)
                raise RecallError("invalid", f"unknown tool {quoted(name)}; the tools are {tools}")
            request = self._tools[name].parse(
                arguments or {}, _origin(self._tools[name], known, client)
            )
            if request.for_host:
                return Reply((await self.backend.run(request)).text)
            answer, scope = await self._run(request, known, client)
        except RecallError as error:
            return self.refuse(error)
        if isinstance(request, SearchRequest):  # an empty answer quotes the query
            query, written = map(self._redactor.redact, (request.query, request.written or ""))
            request = replace(request, query=query, written=written)
        budget = Budget(known.answer_bytes if known else ANSWER_BYTES)
        text, truncated = budget.bound(request, answer, scope.label)
        uri = answer.resource_uri if isinstance(answer, Relayed) else None
        return Reply(text, None, truncated, count_masks(text), uri, answer)

    async def rows(self, request: Tool[N], client: Client = OPERATOR) -> N:
        """Run a tool for a front that renders the redacted rows itself. A failure is raised."""
        try:
            answer, _ = await self._run(request, None, client)
        except RecallError as error:
            raise _redacted(error, self._redactor) from None
        return answer

    def refuse(self, error: RecallError) -> Reply:
        text, truncated = bound_text(str(_redacted(error, self._redactor)))
        return Reply(text, error.code, truncated, count_masks(text))

    async def _run(
        self, request: Tool[N], caller: Caller | None, client: Client
    ) -> tuple[N, Scope]:
        notes = list(await self._caveats())
        scope = await self._scope(caller, client)
        if isinstance(request, SqlRequest) and not scope.sql:
            raise rules.sql_refusal(scope)
        asker = (caller.session_key or caller.session_id) if caller and client.gateway else None
        with noting_absence(notes):
            answer = await self.backend.run(request, scope, asker or client.name)
        notes += secrets_notes(request, answer, self._redactor)
        return redact_answer(with_notes(answer, *notes), self._redactor.redact), scope

    async def _scope(self, caller: Caller | None, client: Client) -> Scope:
        """What the call may see. A relay or a caller only ever narrows the connection's scope."""
        scope = client.scope
        if client.relay is not None:
            scope = rules.narrow(scope, rules.parse_relay(client.relay).scope)
        if caller is None:
            return scope
        key = await self._stored_key(caller)
        scope = rules.narrow(scope, rules.resolve(caller, key))
        guest = rules.as_guest(caller, key)
        share = await self.backend.run(FindShare(guest), client=guest.key) if guest else None
        return scope if share is None else rules.keep_to(scope, share)

    async def _stored_key(self, caller: Caller) -> str | None:
        if caller.session_id is None:
            return None
        session = (caller.agent_id, caller.session_key, caller.session_id)
        key = self._keys.get(session) or await self.backend.run(
            FindKey(caller), client=caller.session_id
        )
        if key is not None:  # a session never moves to another key
            if len(self._keys) >= _MOST_KEYS:
                self._keys.clear()
            self._keys[session] = key
        return key


def check(config: Config, tool: type[T], arguments: Mapping[str, Any], client: Client) -> T:
    """Turn a front's arguments into a request for `Pipeline.rows`."""
    try:
        return tool.parse(arguments, _origin(tool, None, client))
    except RecallError as error:
        raise _redacted(error, Redactor(config.redaction.patterns)) from None


def _origin(tool: type[Tool[Any]], caller: Caller | None, client: Client) -> Origin:
    if tool.for_host:
        return Origin()
    is_operator = caller is None and not client.gateway
    if client.relay is not None:
        relay = rules.parse_relay(client.relay)
        is_operator = is_operator and relay.may_export
        whole = is_operator and relay.all_rows
        return Origin(client.gateway, is_operator, whole, relay.asking_session, relay.asking_key)
    if caller:
        return Origin(client.gateway, session_id=caller.session_id, session_key=caller.session_key)
    return Origin(client.gateway, is_operator, client.whole, folder=client.folder)


def _redacted(error: RecallError, redactor: Redactor) -> RecallError:
    return RecallError(error.code, redactor.redact(well_formed(error.message)))
