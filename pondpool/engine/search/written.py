"""Find the edits that added a text.

The index gives the calls that hold the text's words. Each is then read, since a call also holds
what it removed, and what it only quoted as context.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct
from msgspec.structs import astuple
from tantivy import Query

from pondpool.contract.errors import RecallError
from pondpool.contract.notes import partial_note
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Aside, Hit, HitGroup, SearchAnswer, speech
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import analysis, layout
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import MESSAGES, MessageRow, session_row
from pondpool.engine.read.work import PROMPTS, SessionWork
from pondpool.engine.search import clauses
from pondpool.engine.search.filters import path_matches
from pondpool.engine.search.subset import Subset
from pondpool.registry import TOOL_KINDS
from pondpool.work import brief
from pondpool.work.arguments import Change
from pondpool.work.steps import Step

_MOST_READ = 400  # calls
_MOST_TERMS = 24
_HITS_SHOWN = 2  # for each session
_SNIPPET_CHARS = 200
_ASIDE_CHARS = 300
_LOOK_BACK = 24  # messages, for the reasoning
_TOO_COMMON = partial_note(
    f"over {_MOST_READ} calls hold these words; give more of the text, or a file or dates"
)


class _Addition(Struct, frozen=True):
    """A call that added the text."""

    message: MessageRow
    step: Step
    change: Change


class WrittenSearch:
    """One search for the edits that added a text. They come oldest first, unless by recency."""

    def __init__(self, catalog: Catalog, ids: Ids, subset: Subset, request: SearchRequest) -> None:
        self._catalog = catalog
        self._ids = ids
        self._subset = subset
        self._request = request
        self._wanted = _squeezed(request.written or "")
        self._read: set[int] = set()

    def answer(self, notes: list[str]) -> SearchAnswer:
        by_session: dict[int, list[_Addition]] = {}
        for query in self._queries():
            for added in self._additions(query):
                is_full = len(by_session) == self._request.limit
                if is_full and added.message.session not in by_session:
                    notes.append("More sessions added this text; raise limit, or narrow by date.")
                    break
                by_session.setdefault(added.message.session, []).append(added)
            else:
                if len(self._read) >= _MOST_READ:
                    notes.append(_TOO_COMMON)
            if by_session or len(self._read) >= _MOST_READ:
                break
        groups = tuple(
            HitGroup(
                session_row(self._catalog.db, session),
                tuple(map(self._hit, found[:_HITS_SHOWN])),
                len(found),
                searchable=self._subset.view.count(
                    self._subset.within(clauses.term("session", session))
                ),
            )
            for session, found in by_session.items()
        )
        matched = sum(group.matched for group in groups)
        return SearchAnswer(groups, matched, self._subset.size, notes=tuple(notes))

    def _queries(self) -> Iterator[Query]:
        terms = analysis.terms(self._request.written or "")[:_MOST_TERMS]
        if not terms:
            raise RecallError("invalid", "written must hold a word or a number")
        yield clauses.in_a_row("work", terms)
        # The text may start or end inside a word, and the index has a huge call's words unordered.
        if inner := terms[1:-1]:
            yield clauses.each(clauses.term("work", term) for term in dict.fromkeys(inner))

    def _additions(self, query: Query) -> Iterator[_Addition]:
        writers = [layout.tool_tag(tool) for tool, kind in TOOL_KINDS.items() if kind != "read"]
        calls = [clauses.one_of("tag", writers), clauses.term("tag", layout.role_tag("assistant"))]
        view, newest_first = self._subset.view, self._request.sort_by == "recency"
        found = view.by_time(self._subset.within(query, calls), _MOST_READ, newest_first)
        unread = (row for row in view.column("id", found) if row not in self._read)
        for row in islice(unread, _MOST_READ - len(self._read)):
            self._read.add(row)
            for message in self._original(row):
                yield from islice(self._additions_in(message), 1)

    def _original(self, row: int) -> list[MessageRow]:
        """The message, unless it is out of scope, or a fork's copy of one that this search sees."""
        db, sessions = self._catalog.db, self._subset.sessions
        origin = db.execute(
            "SELECT session FROM message WHERE id = (SELECT copy_of FROM message WHERE id = ?)",
            (row,),
        ).get
        if origin is not None and (sessions is None or origin in sessions):
            return []
        rows = map(MessageRow._make, db.execute(f"{MESSAGES} WHERE id = ?", (row,)))
        return [message for message in rows if self._ids.sees_message(message)]

    def _additions_in(self, message: MessageRow) -> Iterator[_Addition]:
        parts = self._catalog.parts(message.text_id, message.slot)
        calls = (Step.of(part, message.message_id) for part in parts if part.kind == "tool_call")
        if not any(self._adds(change) for step in calls for change in step.changes):
            return
        work = SessionWork(self._catalog, self._ids, message.session)
        for step in work.steps(message.position, message.position + 1):
            # A script may fail after it has written its file.
            if step.outcome in ("ok", "no result") or (step.outcome == "failed" and step.command):
                yield from (_Addition(message, step, c) for c in step.changes if self._adds(c))

    def _adds(self, change: Change) -> bool:
        if self._request.file and not path_matches(change.path, self._request.file):
            return False
        times = _squeezed(change.new).count(self._wanted)
        return times > 0 and times > _squeezed(change.old).count(self._wanted)

    def _hit(self, added: _Addition) -> Hit:
        message, text = added.message, added.change.new
        first_line = _squeezed((self._request.written or "").strip().splitlines()[0])
        lines = text.splitlines(keepends=True)
        at = next((n for n, line in enumerate(lines) if first_line in _squeezed(line)), 0)
        before = sum(map(len, lines[:at]))
        snippet = "".join(lines[at : at + 3])[:_SNIPPET_CHARS].rstrip()
        return Hit(
            message.message_id,
            message.role,
            message.timestamp,
            1.0,
            snippet,
            chars_before=before,
            chars_after=len(text) - before - len(snippet),
            labels=(f"{added.step.tool} {added.change.path}", *message.heading.labels),
            asides=tuple(self._causes(message)),
        )

    def _causes(self, edit: MessageRow) -> Iterator[Aside]:
        """The prompt that led to an edit, and what the agent last thought or said before it."""
        work = SessionWork(self._catalog, self._ids, edit.session, f"rewound <= {edit.rewound}")
        prompts = work.messages(0, edit.position, only=PROMPTS, backwards=True)
        if prompt := brief.latest(prompts, _ASIDE_CHARS):
            yield Aside("prompt", prompt.message_id, prompt.text)
        span = edit.position - _LOOK_BACK, edit.position + 1
        for message in work.messages(*span, backwards=True):
            said = speech(message.parts)
            if said and message.role == "user":
                return
            thought = " ".join(part.text for part in message.parts if part.kind == "reasoning")
            if why := f"{said} {thought}".strip():
                yield Aside(
                    "reasoning", *astuple(brief.quote(message.message_id, why, _ASIDE_CHARS))
                )
                return


def _squeezed(text: str) -> str:
    """A formatter changes a text's spaces and line ends, and it is still the same text."""
    return "".join(text.split())
