"""Work out which of a session's records `forget` erases. Nothing is written here."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, Generation, Source
from pondpool.engine.catalog.parsing import Record, all_records
from pondpool.engine.model import Facts, Message

_SHORTEST_ECHO = 8
"""Shorter text, such as `yes`, turns up by chance in records that have nothing to do with it."""
_SHORTEST_PROBE = 24
"""Shorter words, such as `continue`, turn up by chance inside longer text."""
_PROBE_CHARS = 60
_MOST_PROBES = 20
_SHORTEST_IN_NOISE = 10
_NOISE = re.compile(r"[A-Za-z0-9+/=_-]{200,}")
"""Images and signatures in base64, where any short text stands by chance."""


class Needle:
    """Text to find in records, in any case and spacing, and however JSON spells it."""

    def __init__(self, text: str) -> None:
        self._text = _folded(text)
        runs = re.findall("[a-z0-9]+", text.lower()) if text.isascii() else []
        self._clue: bytes = max(runs, key=len, default="").encode()

    def may_be_in(self, data: bytes) -> bool:
        return self._clue in data.lower() or b"\\u00" in data

    def is_in(self, text: str) -> bool:
        return self._text in _folded(text) and (
            len(self._text) >= _SHORTEST_IN_NOISE or self._text in _folded(_NOISE.sub("\0", text))
        )

    def is_in_record(self, record: bytes) -> bool:
        if not self.may_be_in(record):
            return False
        is_long = len(self._text) >= _SHORTEST_IN_NOISE  # a short number is in any count or time
        return any(map(self.is_in, forgotten.texts(record, with_numbers=is_long)))


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _is_telling(text: str) -> bool:
    return len(text) >= _SHORTEST_PROBE or any(map(str.isdigit, text))


class Rule(Struct, frozen=True):
    """What to forget within a session. With nothing set, all of it."""

    before: int | None = None
    needle: Needle | None = None
    picks: Callable[[Message], bool] | None = None

    @property
    def takes_all(self) -> bool:
        return self.before is None and self.needle is None and self.picks is None


class Selection(Struct):
    source: Source
    digests: set[bytes] = field(default_factory=set)
    copies: set[bytes] = field(default_factory=set)
    """Digests that name these messages in any fork."""
    kept_copies: set[bytes] = field(default_factory=set)
    """Those of the messages that stay."""
    messages: set[str] = field(default_factory=set)
    records: int = 0
    unfinished: list[int] = field(default_factory=list)
    """Generations whose unfinished last line goes."""
    damaged: list[int] = field(default_factory=list)
    """Blocks that cannot be read, and go with the whole session."""
    quoting: set[str] = field(default_factory=set)
    """Messages that stay, though they repeat the text of one that goes."""


def select(archive: Archive, source: Source, rule: Rule) -> Selection:
    return _Selector(archive, source, rule).run()


class _Selector:
    def __init__(self, archive: Archive, source: Source, rule: Rule) -> None:
        self._archive = archive
        self._source = source
        self._rule = rule
        self._generations = archive.generations(source.id)
        self._found = Selection(source)
        self._probes = deque([rule.needle] if rule.needle else [], _MOST_PROBES)
        self._keeps_any = False

    def run(self) -> Selection:
        rule, found = self._rule, self._found
        if not rule.needle or any(map(self._may_hold_needle, self._generations)):
            for generation in self._generations:
                self._pick(generation)
        if rule.before is not None and found.messages and not self._keeps_any:
            return select(self._archive, self._source, Rule())
        if found.digests and not rule.takes_all:
            self._sweep()
        for generation in self._generations:
            if rule.takes_all:
                found.damaged += [b.id for b in self._archive.blocks(generation.id) if b.is_damaged]
            line = self._archive.unfinished(generation.id)
            if line and (rule.takes_all or self._echoes(line)):
                found.unfinished.append(generation.id)
                found.digests.add(forgotten.record_digest(line))
                found.records += 1
        if any(map(self._loses_title, self._archive.stream_facts(self._source.id))):
            found.digests.add(forgotten.UNTITLED)
        return found

    def _may_hold_needle(self, generation: Generation) -> bool:
        needle, edge = self._rule.needle, b""
        for data in map(self._archive.salvage, self._archive.blocks(generation.id)):
            if needle and needle.may_be_in(edge + data):
                return True
            edge = data[-1024:]
        return False

    def _records(self, generation: Generation) -> Iterator[tuple[Record, list[Message]]]:
        for record in all_records(self._archive, self._source, generation):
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

    def _pick_across(self, first: Record, second: Record) -> None:
        """The text may straddle two fragments of one long line."""
        needle = self._rule.needle
        if needle and needle.is_in_record(first.data[-4096:] + second.data[:4096]):
            self._take(first, [])
            self._take(second, [])

    def _is_picked(self, record: Record, messages: list[Message]) -> bool:
        rule = self._rule
        if needle := rule.needle:
            texts = (part.text for message in messages for part in message.parts)
            return any(map(needle.is_in, texts)) or needle.is_in_record(record.data)
        if rule.before is not None:
            return any(message.timestamp < rule.before for message in messages)
        return bool(rule.picks and any(map(rule.picks, messages)))

    def _take(self, record: Record, messages: list[Message]) -> None:
        found = self._found
        found.digests.add(forgotten.record_digest(record.data))
        found.records += self._rule.takes_all
        texts = [event.title for event in record.events if isinstance(event, Facts) and event.title]
        found.copies.update(forgotten.copy_digests(messages))
        for message in messages:
            found.messages.add(message.message_id)
            found.digests.update(forgotten.message_digests(message))
            texts += (part.text for part in message.parts if part.kind != "injected")
            if message.role == "user":
                prompts = (part.text for part in message.parts if part.kind == "text")
                texts += map(forgotten.opening, prompts)
        for text in filter(lambda text: len(text.strip()) >= _SHORTEST_ECHO, texts):
            found.digests.add(forgotten.text_digest(text))
            if _is_telling(text) and not (self._rule.needle or self._rule.takes_all):
                self._probes.append(Needle(text.strip()[:_PROBE_CHARS]))

    def _sweep(self) -> None:
        """Harnesses repeat a message in events, titles and summaries. Those go with it."""
        found = self._found
        for generation in self._generations:
            for record, messages in self._records(generation):
                ids = {message.message_id for message in messages}
                if forgotten.holds(found.digests, record.data, record.events):
                    found.messages |= ids
                    found.records += 1
                    continue
                found.kept_copies.update(forgotten.copy_digests(messages))
                if self._echoes(record.data):
                    found.quoting |= ids
                    if not messages:
                        found.digests.add(forgotten.record_digest(record.data))
                        found.records += 1

    def _echoes(self, record: bytes) -> bool:
        return any(probe.is_in_record(record) for probe in self._probes)

    def _loses_title(self, facts: Facts) -> bool:
        if self._rule.takes_all:
            return bool(self._found.digests or self._found.damaged or facts.title or facts.options)
        if facts.title and forgotten.text_digest(facts.title) in self._found.digests:
            return True
        said = f"{facts.title or ''} {list((facts.options or {}).values())}"
        return any(probe.is_in(said) for probe in self._probes)
