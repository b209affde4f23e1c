"""The engine, as one object that runs operations. Each part loads when it is first needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

import apsw
from msgspec.structs import replace

from pondpool.config import Config
from pondpool.contract import jobs
from pondpool.contract.errors import RecallError
from pondpool.contract.notes import IMPORTING, noting_absence, partial_note, with_notes
from pondpool.contract.operations import Operation
from pondpool.contract.requests import (
    EVERY,
    MessageRequest,
    SearchRequest,
    SessionRequest,
    SqlRequest,
)
from pondpool.contract.rows import Answer, SearchAnswer, SessionList, Table, Usage
from pondpool.contract.scope import Caller, Scope
from pondpool.contract.usage import UsageRequest
from pondpool.contract.views import View
from pondpool.engine.archive import locks
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.catalog.schema import UNREPORTED_DAMAGE
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.speakers import share_of
from pondpool.engine.read.visibility import Visible
from pondpool.policy.keys import agent_of
from pondpool.policy.redaction import Redactor

if TYPE_CHECKING:
    from pondpool.engine.read.briefs import Briefs
    from pondpool.engine.read.pages import Memo, Reader
    from pondpool.engine.search import Searcher
    from pondpool.engine.usage.prices import Prices
    from pondpool.engine.vectors.embedder import Embedder
    from pondpool.engine.views import Views

A = TypeVar("A")

_USUAL_PLACES = 200
_CATALOG_BEHIND = partial_note("the catalog is not up to date; run `pondpool sync`")
_DAMAGED = partial_note("part of the archive is damaged; run `pondpool verify`")


class Engine:
    """Answers requests from one state of the catalog, and says when that state lacks something."""

    def __init__(self, config: Config, is_cancelled: Callable[[], bool] = lambda: False) -> None:
        self._config = config
        self._is_cancelled = is_cancelled
        self._catalog = Catalog(config)
        self._visible = Visible(config, self._catalog)
        self._memo: Memo | None = None

    def run(self, operation: Operation[A], scope: Scope) -> A:
        return cast(A, self._dispatch(operation, scope))

    def _dispatch(self, operation: Operation[Any], scope: Scope) -> object:
        match operation:
            case jobs.FindKey(caller):
                return self._stored_key(caller)
            case jobs.FindShare(guest):
                with self._catalog.snapshot():
                    return share_of(self._catalog, guest)
            case jobs.Embed(seconds):
                with locks.impatient(seconds):  # searches by meaning queue behind this job
                    return self.embed(seconds)
            case jobs.Sync(changed, seconds):
                from pondpool.engine.sync import sync

                return sync(self._config, changed=changed, seconds=seconds)
            case jobs.FindMissing():
                from pondpool.engine.sync.missing import find_missing

                return find_missing(operation)
            case jobs.ListWatches():
                from pondpool.engine.sync import watches

                return watches(self._config)
            case jobs.Measure():
                from pondpool.engine.upkeep.stats import stats

                return stats(self._config)
        return self._in_snapshot(operation, scope)

    def _in_snapshot(self, operation: Operation[Any], scope: Scope) -> object:
        with self._snapshot(scope) as ids, noting_absence(caveats := self._caveats()):
            if isinstance(operation, jobs.Transcribe):
                return self._reader(ids).transcript(operation.session_id)
            if isinstance(operation, UsageRequest):
                return with_notes(self._usage(operation, scope, ids), *caveats)
            if isinstance(operation, View):
                whole = Ids(self._catalog, self._visible.sessions(scope), scope.label, {})
                return with_notes(self._views.answer(operation, whole), *caveats)
            answer = ids.narrowed(self._read(operation, scope, ids))
            return with_notes(answer, *caveats)

    def _stored_key(self, caller: Caller) -> str | None:
        if caller.session_id is None:
            return None
        agent_id = caller.agent_id or (caller.session_key and agent_of(caller.session_key))
        with self._catalog.snapshot():
            # A session whose key is lost has the project `agent:<id>`, which names no key.
            keys = self._catalog.db.execute(
                "SELECT project FROM session WHERE session_id = ?1 AND harness = 'openclaw'"
                " AND project GLOB 'agent:*:*' AND (?2 IS NULL OR agent_id = ?2)",
                (caller.session_id, agent_id),
            ).fetchall()
        if len(keys) == 1:
            return str(keys[0][0])
        from pondpool.engine.sync import roots
        from pondpool.harnesses.openclaw import current_key

        return current_key(roots(self._config, "openclaw"), caller.session_id, agent_id)

    def embed(self, seconds: float) -> int:
        return self._embedder.fill(seconds)

    def close(self) -> None:
        """Let go of the catalog's files. The next operation opens them again."""
        self._catalog.close()

    @contextmanager
    def _snapshot(self, scope: Scope) -> Iterator[Ids]:
        try:
            with self._catalog.snapshot():
                yield Ids(
                    self._catalog,
                    self._visible.sessions(scope),
                    scope.label,
                    self._visible.stretches(scope),
                )
        except (apsw.CorruptError, apsw.NotADBError, apsw.IOError) as error:
            raise RecallError(
                "unavailable", f"the catalog cannot be read ({error}); run `pondpool verify`"
            ) from error

    def _caveats(self) -> list[str]:
        notes = [_DAMAGED] if UNREPORTED_DAMAGE in self._catalog.meta else []
        if self._catalog.importing:
            return [*notes, IMPORTING]
        return notes if self._catalog.is_current else [*notes, _CATALOG_BEHIND]

    def _read(self, request: Operation[Any], scope: Scope, ids: Ids) -> Answer:
        match request:
            case SearchRequest():
                return self._find(request, scope, ids)
            case SessionRequest(brief=True):
                return self._briefs(ids).whole(request.id)
            case SessionRequest():
                return self._reader(ids).page(request)
            case MessageRequest():
                return self._reader(ids).thread(request, self._redactor)
            case SqlRequest():
                return self._sql(request, scope)
        raise NotImplementedError(request.name)

    def _find(self, request: SearchRequest, scope: Scope, ids: Ids) -> Answer:
        request = _spelled_out(request, ids)
        if request.written:
            return self._searcher.written(request, scope, ids)
        answer = self._search(replace(request, limit=EVERY) if request.brief else request, scope)
        if isinstance(answer, SearchAnswer):
            from pondpool.engine.read.fixes import with_fixes

            return with_fixes(self._catalog, ids, answer)
        return self._briefs(ids).report(request, answer) if request.brief else answer

    def _search(self, request: SearchRequest, scope: Scope) -> SearchAnswer | SessionList:
        if (
            request.query and request.limit > _USUAL_PLACES
        ):  # a ranking takes memory for each place, filled or not
            places = self._catalog.db.execute("SELECT sum(stretches) FROM session").get or 0
            request = replace(request, limit=min(request.limit, max(places, _USUAL_PLACES)))
        if request.needs_vectors and self._config.vector.enabled:
            return self._embedder.search(request, scope)
        return self._searcher.search(request, scope)

    def _usage(self, request: UsageRequest, scope: Scope, ids: Ids) -> Usage:
        from pondpool.engine.search.filters import filtered_sessions
        from pondpool.engine.usage.sums import UsageSum

        db, within = self._catalog.db, _spelled_out(request.within, ids)
        sessions = filtered_sessions(db, self._visible.sessions(scope), within)
        return UsageSum(db, self._prices, request).answer(sessions)

    def _sql(self, request: SqlRequest, scope: Scope) -> Table:
        from pondpool.engine.sql.query import run
        from pondpool.engine.sql.tables import VisibleRows

        notes: list[str] = []
        rows = VisibleRows(
            self._catalog,
            self._visible.sessions(scope),
            lambda terms, all_words: self._searcher.fts(
                terms, scope, all_words=all_words, notes=notes
            ),
            self._prices,
        )
        table = run(request, rows, self._config.pool.sql_memory_mib, self._is_cancelled)
        return with_notes(table, *notes)

    def _reader(self, ids: Ids) -> "Reader":
        from pondpool.engine.read.pages import Memo, Reader

        self._memo = self._memo or Memo()
        return Reader(self._catalog, ids, self._memo)

    def _briefs(self, ids: Ids) -> "Briefs":
        from pondpool.engine.read.briefs import Briefs

        return Briefs(self._catalog, ids)

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self._config.redaction.patterns)

    @cached_property
    def _prices(self) -> "Prices":
        from pondpool.engine.usage.prices import Prices

        return Prices(self._config.prices)

    @cached_property
    def _views(self) -> "Views":
        from pondpool.engine.views import Views

        return Views(self._catalog, lambda: self._prices)

    @cached_property
    def _searcher(self) -> "Searcher":
        from pondpool.engine.search import Searcher

        return Searcher(self._config, self._catalog, self._visible)

    @cached_property
    def _embedder(self) -> "Embedder":
        from pondpool.engine.vectors.embedder import Embedder

        return Embedder(self._config, self._catalog, self._searcher)


def _spelled_out(request: SearchRequest, ids: Ids) -> SearchRequest:
    given = request.session_id
    return replace(request, session_id=ids.spelled_out(given)) if given else request
