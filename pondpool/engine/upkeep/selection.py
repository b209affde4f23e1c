"""Work out which of a session's records `forget` erases. Nothing is written here."""

import json
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, field

from pondpool.engine.archive import forgotten, side_files
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation
from pondpool.engine.catalog.records import Record, all_records
from pondpool.engine.catalog.side_files import as_message
from pondpool.harnesses.copies import copied_text
from pondpool.harnesses.events import Event, Facts, Message
from pondpool.registry import SPLIT_WORDS

_PROBE_CHARS = 60
_MOST_PROBES = 20
_SHORTEST_IN_WORD = 8
_SHORTEST_IN_NOISE = 10
_EDGE_BYTES = 16_384
_JSON_ESCAPES = re.compile(r'(?:\\["\\/nrt]|\\u[0-9a-fA-F]{4})+')
_ESCAPED_LETTER = re.compile(rb"\\u00(?:3[0-9]|[4-7])")
_NOISE = re.compile(r"[A-Za-z0-9+/=_-]{200,}")
"""This matches images and signatures in base64, where any short text turns up by chance."""


class Needle:
    """Text to find in records, in any case and spacing, and however JSON spells it."""

    def __init__(self, text: str) -> None:
        self._text = _folded(text)
        plain = " ".join(filter(str.isascii, text.lower().split()))
        self._clues: list[bytes] = re.findall(b"[a-z0-9]+", plain.encode())

    def may_be_in(self, data: bytes) -> bool:
        lower = data.lower()
        is_spelled_out = b'"base64":' not in lower and not _ESCAPED_LETTER.search(lower)
        return not is_spelled_out or all(clue in lower for clue in self._clues)

    def is_in(self, text: str) -> bool:
        return self._text in _folded(text) and (
            len(self._text) >= _SHORTEST_IN_NOISE or self._text in _folded(_NOISE.sub("\0", text))
        )

    def is_in_record(self, record: bytes) -> bool:
        if not self.may_be_in(record):
            return False
        is_long = len(self._text) >= _SHORTEST_IN_NOISE  # a short number is in any count or time
        is_no_field = is_long and forgotten.is_telling(self._text)
        texts = forgotten.texts(record, with_numbers=is_long, with_keys=is_no_field)
        return any(map(self.is_in, texts))

    def is_in_file(self, data: bytes) -> bool:
        if not self.may_be_in(data):
            return False
        text = data.decode(errors="replace")
        return self.is_in(text) or self.is_in(_JSON_ESCAPES.sub(_unescaped, text))


def _unescaped(escapes: re.Match[str]) -> str:
    return str(json.loads(f'"{escapes[0]}"'))


class Probe(Needle):
    """The start of an erased text, by which quotations of it are found."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.is_telling = forgotten.is_telling(text)
        """Whether text that holds it can only be a quotation."""

    def is_in(self, text: str) -> bool:
        return super().is_in(text) and (
            len(self._text) >= _SHORTEST_IN_WORD
            or bool(re.search(rf"(?<!\w){re.escape(self._text)}(?!\w)", _folded(text), re.ASCII))
        )


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


class Traces(Struct, frozen=True):
    """The signs of what is erased from the sessions that this one drew on, to find its echoes."""

    marks: frozenset[bytes] = frozenset()
    probes: frozenset[str] = frozenset()

    def __or__(self, other: "Traces") -> "Traces":
        return Traces(self.marks | other.marks, self.probes | other.probes)


class ForgetRule(Struct, frozen=True):
    """What to forget within a session. With nothing set, all of it goes."""

    before: int | None = None
    needle: Needle | None = None
    picks: Callable[[Message], bool] | None = None
    copies: frozenset[bytes] | None = None
    inherited: Traces = Traces()

    @property
    def takes_all(self) -> bool:
        return all(what is None for what in (self.before, self.needle, self.picks, self.copies))


class Selection(Struct):
    """What goes from one session, and what is known to stay."""

    archived: ArchivedSession
    is_whole: bool = False
    digests: set[bytes] = field(default_factory=set)
    marks: set[bytes] = field(default_factory=set)
    """The digests by which echoes are known."""
    probes: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_PROBES))
    copies: set[bytes] = field(default_factory=set)
    """Digests that name these messages in any fork."""
    kept_copies: set[bytes] = field(default_factory=set)
    """The same digests for the messages that stay."""
    origins: set[str] = field(default_factory=set)
    """The ids that these messages have in the session from which they were copied."""
    messages: set[str] = field(default_factory=set)
    prompts: set[str] = field(default_factory=set)
    """Those of `messages` that are lines of a prompt history, and may repeat others."""
    records: int = 0
    unfinished: list[int] = field(default_factory=list)
    """Generations whose unfinished last line goes."""
    damaged: list[int] = field(default_factory=list)
    """Blocks that cannot be read, and go with the whole session."""
    quoting: set[str] = field(default_factory=set)
    """Messages that stay, though they repeat the text of one that goes."""
    mentions: list[str] = field(default_factory=list)
    """Other places that stay, as they may hold a common word by chance."""


def select(archive: Archive, archived: ArchivedSession, rule: ForgetRule) -> Selection:
    return _Selector(archive, archived, rule).run()


class _Selector:
    """Reads a session twice: for what the rule picks, then for the echoes of that."""

    def __init__(self, archive: Archive, archived: ArchivedSession, rule: ForgetRule) -> None:
        self._archive = archive
        self._archived = archived
        self._rule = rule
        self._generations = [g for g in archive.generations(archived.id) if not g.is_side_file]
        self._found = Selection(archived, is_whole=rule.takes_all)
        self._telling: list[Needle] = [rule.needle] if rule.needle else []
        self._common: list[Needle] = []
        self._keeps_any = False

    def run(self) -> Selection:
        rule, found = self._rule, self._found
        if not rule.needle or rule.copies or any(map(self._may_hold_needle, self._generations)):
            for generation in self._generations:
                self._pick(generation)
        self._pick_files()
        if rule.before is not None and found.messages and not self._keeps_any:
            return select(self._archive, self._archived, ForgetRule())
        if not rule.takes_all and (found.digests or rule.inherited.marks):
            for probe in map(Probe, {*found.probes, *rule.inherited.probes}):
                (self._telling if probe.is_telling else self._common).append(probe)
            self._sweep()
        for generation in self._generations:
            self._pick_unparsed(generation)
        for facts in filter(self._loses_title, self._archive.stream_facts(self._archived.id)):
            found.digests.add(forgotten.UNTITLED)
            self._mark_titles([facts])
        if found.digests:
            found.digests |= {forgotten.REPEATS, *found.marks}
        return found

    def _pick_unparsed(self, generation: Generation) -> None:
        takes_all, found = self._rule.takes_all, self._found
        if takes_all:
            found.damaged += [b.id for b in self._archive.blocks(generation.id) if b.is_damaged]
        line = self._archive.unfinished(generation.id)
        if line and (takes_all or _any_in(self._telling + self._common, line)):
            found.unfinished.append(generation.id)
            found.digests.add(forgotten.record_digest(line))
            found.records += 1

    def _may_hold_needle(self, generation: Generation) -> bool:
        if generation.format in SPLIT_WORDS:
            return True
        needle, edge = self._rule.needle, b""
        for data in map(self._archive.salvage, self._archive.blocks(generation.id)):
            if needle and needle.may_be_in(edge + data):
                return True
            edge = data[-4096:]
        return False

    def _records(self, generation: Generation) -> Iterator[tuple[Record, list[Message]]]:
        for record in all_records(self._archive, self._archived, generation):
            if record.data.strip() and not record.data.startswith(forgotten.HUSK):
                yield record, [event for event in record.events if isinstance(event, Message)]

    def _pick(self, generation: Generation) -> None:
        rule = self._rule
        is_early = rule.before is not None
        previous = Record(0, b"")
        waiting: list[bytes] = []  # records with no time of their own go with the next message
        for record, messages in self._records(generation):
            if rule.takes_all or self._is_picked(record, messages):
                self._take(record, messages)
                if generation.kind == "prompts":
                    self._found.prompts.update(message.message_id for message in messages)
                self._found.digests.update(waiting)
                waiting.clear()
            elif messages:
                self._keeps_any, is_early = True, False
                waiting.clear()
            elif is_early and not any(isinstance(event, Facts) for event in record.events):
                waiting.append(forgotten.record_digest(record.data))
            if record.line == previous.line:
                self._pick_across(previous, record)
            previous = record

    def _pick_files(self) -> None:
        """Pick side files for their own sake. Others go with the records, as those are derived."""
        for file in side_files.of(self._archive, self._archived.id):
            self._pick_file(file)

    def _pick_file(self, file: side_files.SideFile) -> None:
        rule, found = self._rule, self._found
        digest, message = file.digest, as_message(self._archived, file, "", 0)
        is_hit = any(map(self._holds_needle, file.generations)) or bool(
            rule.picks and rule.picks(message)
        )
        if is_hit or rule.takes_all or digest in (rule.copies or ()):
            found.digests.add(digest)
            found.records += 1
        if is_hit and file.kind == "file":
            found.messages.add(message.message_id)
        if is_hit and file.is_output:  # a fork has a copy
            found.copies.add(digest)

    def _holds_needle(self, file: Generation) -> bool:
        """Look in a side file, which may be plain text or JSON."""
        needle, edge = self._rule.needle, b""
        for block in self._archive.blocks(file.id) if needle else ():
            data = edge + self._archive.salvage(block)
            if needle and needle.is_in_file(data):
                return True
            edge = data[-_EDGE_BYTES:]
        return False

    def _pick_across(self, first: Record, second: Record) -> None:
        """Pick both fragments of a long line if the text straddles them."""
        needle = self._rule.needle
        if needle and needle.is_in_record(first.data[-4096:] + second.data[:4096]):
            self._take(first, [])
            self._take(second, [])

    def _is_picked(self, record: Record, messages: list[Message]) -> bool:
        rule = self._rule
        if rule.copies and forgotten.is_copy(rule.copies, messages):
            return True
        if needle := rule.needle:
            texts = (part.text for message in messages for part in message.parts)
            return any(map(needle.is_in, texts)) or needle.is_in_record(record.data)
        if rule.before is not None:
            return any(message.timestamp < rule.before for message in messages)
        return bool(rule.picks and any(map(rule.picks, messages)))

    def _take(self, record: Record, messages: list[Message]) -> None:
        found = self._found
        found.digests.add(forgotten.record_digest(record.data))
        found.records += self._rule.takes_all  # otherwise `_sweep` counts it
        found.copies.update(forgotten.copy_digests(messages))
        self._mark_titles(record.events)
        for message in messages:
            found.messages.add(message.message_id)
            found.digests.update(forgotten.message_digests(message))
            if message.copied_from:
                found.origins.add(message.copied_from)
            if copied_text(message.parts) is not None:  # its client repeats it, as if it were said
                found.marks.update(
                    *(forgotten.marks(p.text, is_speech=True) for p in message.parts)
                )
            for part in message.parts:
                if part.kind not in ("injected", "file"):
                    self._mark(part.text, is_speech=part.kind == "text")
                if part.kind == "tool_call":  # an echo spells the arguments in its own way
                    for value in forgotten.texts(part.text.encode(errors="replace")):
                        if forgotten.is_telling(value) and not value.startswith("/"):
                            self._mark(value, is_speech=False)

    def _mark(self, text: str, *, is_speech: bool) -> None:
        start = text.strip()[:_PROBE_CHARS]
        is_telling = len(start) >= _SHORTEST_IN_WORD and forgotten.is_telling(start)
        self._found.marks |= forgotten.marks(text, is_speech=is_speech)
        if start and (is_speech or is_telling) and not self._rule.needle:
            self._found.probes.append(start)

    def _mark_titles(self, events: Iterable[Event]) -> None:
        """Mark the titles in these events, since a fork is named after its parent."""
        for event in events:
            if isinstance(event, Facts) and event.title:
                self._found.marks |= forgotten.marks(event.title, is_speech=True)

    def _sweep(self) -> None:
        """Select the events, titles and summaries in which a harness repeats an erased message."""
        found = self._found
        known = found.digests | found.marks | self._rule.inherited.marks
        if found.digests:
            known.add(forgotten.REPEATS)
        for generation in self._generations:
            for record, messages in self._records(generation):
                ids = {message.message_id for message in messages}
                is_harness = all(
                    each.is_relayed or p.kind == "injected" for each in messages for p in each.parts
                )
                if is_prompt := generation.kind == "prompts":
                    found.prompts |= ids
                if forgotten.holds(known, record.data, record.events) or (
                    (is_harness or is_prompt) and _any_in(self._telling, record.data)
                ):
                    found.digests.add(forgotten.record_digest(record.data))
                    found.copies.update(forgotten.copy_digests(messages))
                    self._mark_titles(record.events)
                    found.messages |= ids
                    found.records += 1
                    continue
                found.kept_copies.update(forgotten.copy_digests(messages))
                if not is_prompt and _any_in(self._telling + self._common, record.data):
                    found.quoting |= ids
                    if not messages:
                        found.mentions.append(f"line {record.line}")

    def _loses_title(self, facts: Facts) -> bool:
        found, title = self._found, facts.title or ""
        if self._rule.takes_all:
            return bool(found.digests or found.damaged or facts.title or facts.options)
        if title and forgotten.is_marked(found.marks | self._rule.inherited.marks, title):
            return True
        said = f"{title} {list((facts.options or {}).values())}"
        if any(probe.is_in(said) for probe in self._telling):
            return True
        if any(probe.is_in(title) for probe in self._common):
            found.mentions.append("title")
        return False


def _any_in(needles: Iterable[Needle], record: bytes) -> bool:
    return any(needle.is_in_record(record) for needle in needles)
