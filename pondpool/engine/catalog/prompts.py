"""Derive a session's lines of the prompt history: those that no transcript holds.

A harness writes a prompt to its history a moment before its transcript. So these messages come
last in a session, and are withdrawn and judged again whenever the transcript grows.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from pondpool.contract.rows import speech
from pondpool.engine.archive import forgotten
from pondpool.engine.archive.blocks import Block
from pondpool.engine.archive.database import Damaged, Database
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation
from pondpool.engine.catalog.records import Bookmark, Record, RecordReader
from pondpool.engine.catalog.redact import RowRedactor, merge
from pondpool.engine.catalog.scrub import Scrubber
from pondpool.engine.catalog.sessions import GenerationProgress, SessionState
from pondpool.engine.catalog.texts import Texts
from pondpool.harnesses.events import Facts, Message
from pondpool.harnesses.prompt_history import UNATTRIBUTED, gist, without_command
from pondpool.harnesses.values import embedded, instant

Run = tuple[Generation, list[Message], Block, bytes]
"""Prompts, with the block that holds them."""

_COMMAND_MS = 30_000
"""A transcript may hold a command in any role, but only this near to when it was typed."""
_SAME_MOMENT_MS = range(-1000, 3000)

_WITHDRAW = """
    INSERT INTO retired (message) SELECT id FROM message WHERE session = :row AND position >= :at;
    DELETE FROM text
    WHERE id IN (SELECT text_id FROM message WHERE session = :row AND position >= :at);
    DELETE FROM part
    WHERE message IN (SELECT id FROM message WHERE session = :row AND position >= :at);
    DELETE FROM message WHERE session = :row AND position >= :at
"""
_OWN = """
    SELECT role, timestamp, text_id, slot FROM message
    WHERE session = ? AND position >= ? ORDER BY position DESC
"""
_OF_THE_PROJECT = """
    SELECT m.role, m.timestamp, m.text_id, m.slot
    FROM session s CROSS JOIN message m ON m.session = s.id
    WHERE s.project = ?1 AND s.harness = ?2 AND s.updated_at >= ?3 AND s.created_at <= ?4
      AND m.timestamp BETWEEN ?3 AND ?4
"""


class Prompts:
    """The prompt history of one session, as it is derived."""

    def __init__(
        self,
        archive: Archive,
        catalog: Database,
        texts: Texts,
        redactor: RowRedactor,
        archived: ArchivedSession,
        generations: list[Generation],
        state: SessionState,
        scrubber: Scrubber,
    ) -> None:
        self._archive = archive
        self._catalog = catalog
        self._texts = texts
        self._redactor = redactor
        self._archived = archived
        self._generations = generations
        self._state = state
        self._scrubber = scrubber
        self._is_unattributed = archived.session_id.endswith(UNATTRIBUTED)

    def withdraw(self, row: int | None) -> bool:
        """Drop the prompts' messages. False if the session has no others, and must start over."""
        state, tail = self._state, self._state.tail
        if not tail.rows:
            return True
        if tail.rows == state.messages:
            return False
        state.messages -= tail.rows
        state.spoken -= tail.rows
        state.first_time, state.last_time, state.prompt = tail.before
        self._catalog.db.execute(_WITHDRAW, {"row": row, "at": state.messages})
        tail.rows = 0
        return True

    def unheld(self, row: int | None) -> Iterator[Run]:
        """Yield the prompts to add at the session's end, each once."""
        state, tail = self._state, self._state.tail
        runs = [
            run for each in self._generations if each.kind == "prompts" for run in self._read(each)
        ]
        prompts = {message.message_id: message for run in runs for message in run[1]}
        if not prompts:
            return
        start = tail.compared if prompts.keys() <= tail.held.keys() else 0
        open_ = [message for key, message in prompts.items() if not tail.held.get(key)]
        waiting = self._not_in_transcript(open_, row, start)
        tail.held = {key: key not in waiting for key in prompts}
        tail.compared, tail.rows = state.messages, len(waiting)
        tail.before = state.first_time, state.last_time, state.prompt
        for generation, messages, block, data in runs:
            if fresh := [each for each in messages if waiting.pop(each.message_id, None)]:
                yield generation, fresh, block, data

    def _read(self, generation: Generation) -> Iterator[Run]:
        progress = self._state.progress.setdefault(generation.id, GenerationProgress())
        for block in self._archive.blocks(generation.id):
            with suppress(Damaged):  # `verify` names it
                data = self._archive.read(block.id)
                records = self._records(generation, block, data)
                if self._scrubber and (
                    scrubbed := self._scrubber.scrub(data, Bookmark(), records, self._is_echo)
                ):
                    self._archive.scrub_block(block.id, data := scrubbed)
                    records = self._records(generation, block, data)
                events = [event for record in records for event in record.events]
                if not progress.facts.repo and events and isinstance(events[0], Facts):
                    progress.facts = merge(progress.facts, events[0])
                yield generation, [e for e in events if isinstance(e, Message)], block, data

    def _records(self, generation: Generation, block: Block, data: bytes) -> list[Record]:
        return RecordReader(self._archived, generation, Bookmark()).records(block, data)

    def _not_in_transcript(
        self, prompts: list[Message], row: int | None, start: int
    ) -> dict[str, Message]:
        clean = self._redactor.text
        waiting = {each.message_id: each for each in prompts}
        sought = {each.message_id: gist(clean(speech(each.parts))) for each in prompts}
        commands = [each.timestamp for each in prompts if speech(each.parts)[:1] in "/!"]
        for role, time, text_id, slot in self._candidates(prompts, row, start):
            if role == "user" or any(abs(time - typed) < _COMMAND_MS for typed in commands):
                parts = self._texts.parts(text_id, slot)
                said = " ".join(word for part in parts for word in part.text.split())
                waiting = {key: each for key, each in waiting.items() if sought[key] not in said}
                if not waiting:
                    break
        return waiting

    def _candidates(
        self, prompts: list[Message], row: int | None, start: int
    ) -> Iterable[tuple[str, int, int, int]]:
        catalog = self._catalog
        if not prompts:
            return ()
        if not self._is_unattributed:
            return catalog.rows(_OWN, row, start)
        times = [each.timestamp for each in prompts]
        project = next((f.project for f in self._archive.stream_facts(self._archived.id)), None)
        span = min(times) - _COMMAND_MS, max(times) + 120 * _COMMAND_MS  # it may have been queued
        return catalog.rows(_OF_THE_PROJECT, project, self._archived.harness, *span)

    def _is_echo(self, record: Record) -> bool:
        """Whether a line repeats a forgotten message, which may have gone before the line came."""
        prompt = next((each for each in record.events if isinstance(each, Message)), None)
        if prompt is None or prompt.message_id in self._state.tail.held:
            return False
        if not (self._is_unattributed or self._husk_times):
            return False
        text, time = speech(prompt.parts), prompt.timestamp
        forms = {text, without_command(text), gist(text)}
        if any(self._scrubber.is_marked(form, anywhere=self._is_unattributed) for form in forms):
            return True
        first_kept = self._state.first_time
        is_before_all_kept = first_kept is None or time < first_kept - _COMMAND_MS
        return any(
            husk - time in _SAME_MOMENT_MS or (is_before_all_kept and husk >= time)
            for husk in self._husk_times
        )

    @cached_property
    def _husk_times(self) -> list[int]:
        lines = (
            line
            for generation in self._generations
            if generation.kind == "transcript"
            for block in self._archive.blocks(generation.id)
            if block.is_scrubbed
            for line in self._archive.salvage(block).split(b"\n")
            if line.startswith(forgotten.HUSK)
        )
        return [instant(embedded(line).get("timestamp")) or 0 for line in lines]
