"""Turn one block's events into rows of the catalog."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

import apsw
import msgspec
from msgspec import Struct

from pondpool.contract.rows import Part
from pondpool.contract.scope import Sender
from pondpool.engine.archive.store import Generation
from pondpool.engine.catalog import texts
from pondpool.engine.catalog.dedupe import Deduper
from pondpool.engine.catalog.reader import id_key
from pondpool.engine.catalog.redact import RowRedactor, title
from pondpool.engine.catalog.rows import BufferedMessage, MessageBuffer, next_id
from pondpool.engine.catalog.sessions import SessionState
from pondpool.harnesses.events import (
    Cut,
    Event,
    Facts,
    Message,
    Place,
    Reset,
    Rewind,
    Spend,
    Total,
    Unused,
    Verdict,
)
from pondpool.work.commits import commits_in
from pondpool.work.prompts import is_slight, topic

_NO_BRANCH = "HEAD"
"""What git calls a detached head. It is never a session's commonest branch."""


class SessionContext(Struct):
    """What the message writers of one session share, from block to block."""

    db: apsw.Connection
    texts: texts.Texts
    redactor: RowRedactor
    row: int
    state: SessionState
    generations: dict[int, Generation]
    is_fork: Callable[[int], bool]
    twins: dict[tuple[int, str], list[int]] | None = None
    """The row ids of other generations' messages, by time and role. It is loaded on demand."""


class MessageWriter:
    """Writes one block's events as message rows, or amends the rows that they refer to."""

    def __init__(
        self,
        context: SessionContext,
        generation: Generation,
        events: Sequence[Event],
        branch: str | None,
    ) -> None:
        """`branch` is the one that was checked out before these events."""
        self.branch = branch
        self._context = context
        self._generation = generation
        self._progress = progress = context.state.progress[generation.id]
        self._events = events
        self._rows = MessageBuffer(context.db)
        self._text = progress.text or next_id(context.db, "text")
        self._slots = context.texts.slots(progress.text) if progress.text else []
        self._parts: dict[int, tuple[Part, ...]] = {}
        """The parts that are not yet saved, by slot."""
        messages = [event for event in events if isinstance(event, Message)]
        self._keys = keys = {m.message_id: id_key(m.message_id) for m in messages}
        unique = [keys[m.message_id] for m in messages if m.message_id == m.fingerprint]
        local = [keys[m.message_id] for m in messages if m.message_id != m.fingerprint]
        namesakes = self._rows.named(unique)
        known = namesakes + self._rows.named(local, context.row)
        self._by_id = {row.message_id: row for row in known if row.session == context.row}
        self._deduper = Deduper(context.db, self._rows, events, namesakes, context.is_fork)

    def enter(self, block: int, raw: bytes) -> None:
        """Write the events. `raw` is all that the archive's block holds so far."""
        for event in self._events:
            self._apply(event)
        context = self._context
        if self._parts:
            self._progress.text = self._text
            origin = (self._text, context.row, self._generation.id, block, len(raw))
            context.db.execute(
                "REPLACE INTO text VALUES (?, ?, ?, ?, ?, ?)",
                (*origin, texts.pack(self._slots, raw)),
            )
        self._deduper.save()
        self._rows.save()

    def _apply(self, event: Event) -> None:
        if isinstance(event, Message):
            self._message(event)
        elif isinstance(event, Spend):
            self._spend(event)
        elif isinstance(event, Facts) and event.branch:
            self.branch = self._context.redactor.name(event.branch)
        elif isinstance(event, Total):
            self._total(event)
        elif isinstance(event, Rewind):
            self._rewind(event)
        elif isinstance(event, Place | Cut):
            self._move(event)
        elif isinstance(event, Verdict | Unused):
            self._amend(event)
        elif isinstance(event, Reset) and not self._progress.is_stretch_empty:
            self._progress.stretch += 1
            self._progress.is_stretch_empty = True

    def _message(self, message: Message) -> None:
        parts = self._context.redactor.parts(message.parts)
        row = self._earlier_form(message, parts)
        if row is None:
            row = self._add(message, parts, None)
        elif self._origin(row).rank <= self._generation.rank and self._parts_of(row) != parts:
            row = self._add(message, parts, row)
        self._progress.is_stretch_empty = False
        if message.role == "assistant" or not self._progress.latest_response:
            self._progress.latest_response = row.id
        if message.usage:
            self._deduper.count(row, message.usage)

    def _earlier_form(self, message: Message, parts: tuple[Part, ...]) -> BufferedMessage | None:
        """Find the row that this message already has, from this generation or another."""
        row = self._by_id.get(message.message_id)
        if len(self._context.generations) == 1:
            return row
        if row and self._is_same(row, message, parts):
            return row
        if row and (displaced := self._find(self._spare_id(message))):
            return displaced
        twin = self._twin(message, parts)
        if twin and not row and self._origin(twin).rank < self._generation.rank:
            self._by_id.pop(twin.message_id, None)
            twin.message_id = message.message_id  # later records will call it by this id
            twin.id_key = id_key(twin.message_id)
            self._by_id[twin.message_id] = twin
            self._rows.put(twin)
        return twin

    def _is_same(self, row: BufferedMessage, message: Message, parts: tuple[Part, ...]) -> bool:
        """Check an id's match: in a rewritten source, an id made from a position may shift."""
        origin = self._origin(row)
        if origin is self._generation or origin.format != self._generation.format:
            return True
        return row.role == message.role and (
            row.timestamp == message.timestamp or self._parts_of(row) == parts
        )

    def _twin(self, message: Message, parts: tuple[Part, ...]) -> BufferedMessage | None:
        """Find the same message in another generation, under another id."""
        context = self._context
        if context.state.last_time is None or message.timestamp > context.state.last_time:
            return None
        if context.twins is None:
            context.twins = {}
            for row_id, time, role in context.db.execute(
                "SELECT m.id, m.timestamp, m.role FROM message m JOIN text t ON t.id = m.text_id"
                " WHERE m.session = ? AND t.generation != ? ORDER BY m.position",
                (context.row, self._generation.id),
            ):
                context.twins.setdefault((time, role), []).append(row_id)
        candidates = context.twins.get((message.timestamp, message.role), [])
        for row_id in candidates:
            if (row := self._rows.get(row_id)) and self._parts_of(row) == parts:
                candidates.remove(row_id)
                return row
        return None

    def _add(
        self, message: Message, parts: tuple[Part, ...], old: BufferedMessage | None
    ) -> BufferedMessage:
        context, name = self._context, self._context.redactor.name
        is_taken = message.message_id in self._by_id
        row = BufferedMessage(
            self._rows.take_id(),
            context.row,
            context.state.messages,
            None,
            self._spare_id(message) if is_taken else message.message_id,
            message.timestamp,
            message.role,
            self._progress.stretch,
            message.sender and name(message.sender),
            model=message.model and name(message.model),
            text_id=self._text,
            slot=len(self._slots),
            branch=old.branch if old else self.branch,
        )
        self._slots.append(msgspec.Raw(texts.encode_parts(parts)))
        self._parts[row.slot] = parts
        self._rows.list_parts(row, parts)
        if old:
            row.message_id, row.position, row.turn = old.message_id, old.position, old.turn
            row.rewound, row.approved = old.rewound, old.approved
            self._rows.retire(old)
        else:
            context.state.messages += 1
        row.id_key = self._keys.get(row.message_id) or id_key(row.message_id)
        if made := commits_in(parts, context.state.committing):
            row.commits = msgspec.json.encode(made).decode()
        self._tally(row, parts, is_new=old is None)
        self._rows.put(row)
        self._by_id[row.message_id] = row
        if speaker := message.speaker:
            sender = speaker.sender or Sender("")
            context.db.execute(
                "INSERT OR IGNORE INTO speaker VALUES (?, ?, ?, ?, ?)",
                (context.row, row.stretch, sender.id, sender.channel, speaker.in_group),
            )
        if message.files:
            self._rows.files(row).update(self._uses(message))
        if message.fingerprint:
            self._deduper.link(row, message.fingerprint)
        return row

    def _tally(self, row: BufferedMessage, parts: tuple[Part, ...], *, is_new: bool) -> None:
        state = self._context.state
        said = [part for part in parts if part.kind in ("text", "file")]
        if is_new and said:
            row.turn = state.spoken
            state.spoken += 1
        elif bool(said) != (row.turn is not None):
            self._renumber_from(row, bool(said))
        if is_new and row.branch and row.branch != _NO_BRANCH:
            state.branches[row.branch] = state.branches.get(row.branch, 0) + 1
        if said and row.role == "user" and is_slight(state.prompt or ""):
            about = title(topic(parts)) or None
            if state.prompt is None or not is_slight(about or ""):
                state.prompt = about
        if state.last_time is None or row.timestamp > state.last_time:
            state.last_time = row.timestamp
        if state.first_time is None or row.timestamp < state.first_time:
            state.first_time = row.timestamp
        state.stretches = max(state.stretches, row.stretch)

    def _renumber_from(self, row: BufferedMessage, is_spoken: bool) -> None:
        """Close up the turns after a message whose new form has gained or lost its speech."""
        state = self._context.state
        after = self._rows.span(row.session, row.position + 1, state.messages)
        later = [each for each in after if each.turn is not None]
        state.spoken += 1 if is_spoken else -1
        first = state.spoken - len(later)
        row.turn = first - 1 if is_spoken else None
        for turn, each in enumerate(later, first):
            self._rows.renew(each, keep_references=True)
            each.turn = turn

    def _spend(self, spend: Spend) -> None:
        row = self._rows.get(self._progress.latest_response)
        if row is None:  # the row has been given a new id
            last = "message m WHERE session = ? ORDER BY position DESC LIMIT 1"
            row = next(iter(self._rows.select(last, self._context.row)), None)
        if row:
            if row.model is None and spend.usage.model:
                row.model = self._context.redactor.name(spend.usage.model)
            self._deduper.count(row, spend.usage)

    def _rewind(self, rewind: Rewind) -> None:
        if first := self._find(rewind.first):
            until = self._find(rewind.until) if rewind.until else None
            if until or not rewind.until:
                end = until.position if until else self._context.state.messages
                self._mark(first.position, end, rewound=rewind.rewound)

    def _move(self, event: Place | Cut) -> None:
        """Follow the turns of a log that spans streams. A rewritten stream repeats its events."""
        state, stream = self._context.state, self._generation.name
        if isinstance(event, Place):
            if not state.places or state.places[-1][0] < event.ordinal:
                state.places.append((event.ordinal, state.messages))
        elif stream not in state.cuts:
            state.cuts.add(stream)
            kept = bisect_left(state.places, (event.ordinal, 0))
            if kept < len(state.places):
                self._mark(state.places[kept][1], state.messages, rewound=True)
                del state.places[kept:]

    def _mark(self, start: int, end: int, *, rewound: bool) -> None:
        for row in self._rows.span(self._context.row, start, end):
            row.rewound = rewound
            self._rows.put(row)

    def _total(self, total: Total) -> None:
        usage, context = total.usage, self._context
        names = map(context.redactor.name, (usage.response, usage.model or ""))
        figures = (usage.input, usage.output, usage.cache_read, usage.cache_write)
        context.db.execute(
            "REPLACE INTO total VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (context.row, total.since, total.timestamp, *names, total.message_id, *figures),
        )

    def _amend(self, event: Verdict | Unused) -> None:
        if row := self._find(event.message_id):
            if isinstance(event, Unused):
                self._rows.files(row).difference_update(self._uses(event))
            else:
                row.approved = event.approved
                self._rows.put(row)

    def _uses(self, event: Message | Unused) -> set[tuple[str, str]]:
        return {(self._context.redactor.name(use.path), use.action) for use in event.files}

    def _find(self, message_id: str) -> BufferedMessage | None:
        if message_id not in self._by_id:
            for row in self._rows.named([id_key(message_id)], self._context.row):
                self._by_id.setdefault(row.message_id, row)
        return self._by_id.get(message_id)

    def _spare_id(self, message: Message) -> str:
        number = list(self._context.generations).index(self._generation.id) + 1
        return f"{message.message_id}~{number}"

    def _parts_of(self, row: BufferedMessage) -> tuple[Part, ...]:
        if row.text_id == self._text and row.slot in self._parts:
            return self._parts[row.slot]
        return self._context.texts.parts(row.text_id, row.slot)

    def _origin(self, row: BufferedMessage) -> Generation:
        if row.text_id == self._text:
            return self._generation
        sql = "SELECT generation FROM text WHERE id = ?"
        return self._context.generations[self._context.db.execute(sql, (row.text_id,)).get]
