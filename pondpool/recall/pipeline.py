"""Validate, scope; then, once the backend has answered: redact, bound."""

from msgspec import Struct
from msgspec.structs import replace

from pondpool.config import Config
from pondpool.contract import arguments as checks
from pondpool.contract.errors import Code, RecallError
from pondpool.contract.notes import PARTIAL, is_partial
from pondpool.contract.requests import Request, SearchRequest, SqlRequest
from pondpool.contract.rows import Answer, Relayed
from pondpool.contract.scope import Caller, Scope, Share
from pondpool.policy.budget import Budget, bound_text
from pondpool.policy.redaction import Redactor, count_masks
from pondpool.policy.scope import keep_to, narrow, resolve, sql_refusal
from pondpool.recall.masking import noting_secrets, redact_answer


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


class Steps:
    def __init__(self, config: Config) -> None:
        self._redactor = Redactor(config.redaction.patterns)

    def parse(
        self,
        tool: str,
        arguments: object,
        *,
        gateway: bool,
        caller: Caller | None = None,
        folder: str | None = None,
    ) -> Request:
        request = checks.parse(tool, arguments, gateway=gateway)
        match request:
            case SearchRequest() if caller:
                return replace(
                    request, asking_session=caller.session_id, asking_key=caller.session_key
                )
            case SearchRequest():
                return replace(request, asking_folder=folder)
            case SqlRequest():
                return replace(request, may_export=not gateway and caller is None)
        return request

    def scope(
        self,
        base: Scope,
        caller: Caller | None,
        stored_key: str | None,
        request: Request | None,
        share: Share | None,
    ) -> Scope:
        """What the call may see. A caller only ever narrows the connection's `base`."""
        scope = base if caller is None else narrow(base, resolve(caller, stored_key))
        if share is not None:
            scope = keep_to(scope, share)
        if isinstance(request, SqlRequest) and not scope.sql:
            raise sql_refusal(scope)
        return scope

    def present(
        self, request: Request, answer: Answer, scope: Scope, caller: Caller | None
    ) -> Reply:
        answer = self.redact(request, answer)
        if isinstance(request, SearchRequest):  # an empty answer quotes the query
            request = replace(request, query=self._redactor.redact(request.query))
        budget = Budget(caller.answer_bytes) if caller else Budget()
        text, truncated = budget.bound(request, answer, scope.label)
        uri = answer.resource_uri if isinstance(answer, Relayed) else None
        return Reply(text, None, truncated, count_masks(text), uri, answer)

    def refuse(self, error: RecallError) -> Reply:
        text, truncated = bound_text(str(self.redacted(error)))
        return Reply(text, error.code, truncated, count_masks(text))

    def redact(self, request: Request, answer: Answer) -> Answer:
        if isinstance(request, SearchRequest):
            answer = noting_secrets(answer, request.query, self._redactor)
        return redact_answer(answer, self._redactor.redact)

    def redacted(self, error: RecallError) -> RecallError:
        encodable = error.message.encode(errors="replace").decode()
        return RecallError(error.code, self._redactor.redact(encodable))
