"""Derive a session's side files, and erase those that were forgotten.

A saved output takes the place of its preview, in the message that tells of it. Any other text
becomes a message of its own.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from pondpool.contract.rows import Part
from pondpool.engine.archive import forgotten, side_files
from pondpool.engine.archive.database import Damaged
from pondpool.engine.archive.side_files import SideFile
from pondpool.engine.archive.store import Archive, ArchivedSession, Generation
from pondpool.engine.catalog.scrub import Scrubber
from pondpool.engine.catalog.sessions import EnteredFile, SessionState
from pondpool.harnesses.events import Event, Message
from pondpool.harnesses.side_files import output_in
from pondpool.harnesses.values import digest
from pondpool.registry import SIDE_FILES

SEARCHED_BYTES = 16 * 1024 * 1024

_SNIFFED_CHARS = 8192
_MOST_CUT_LINES = 8
_NOT_SEARCHED = "so it is archived but not searchable"


class NamedLate(Exception):
    """A message tells of an output that already has a message of its own."""


class SideFiles:
    """The side files of one session, as it is derived."""

    def __init__(
        self, archive: Archive, archived: ArchivedSession, state: SessionState, scrubber: Scrubber
    ) -> None:
        self._archive = archive
        self._archived = archived
        self._state = state
        self._declared = SIDE_FILES.get(archived.harness)
        self._files = []
        for file in side_files.of(archive, archived.id):
            if scrubber.has_erased(file):
                side_files.erase(archive, file)
            else:
                self._files.append(file)
        self._outputs = {file.base_name: file for file in self._files if file.is_output}
        self.faults: list[tuple[str, str]] = []
        """Each file that was just found to be unsearchable, and why."""

    def are_as_entered(self) -> bool:
        """Whether the rows derived so far can stay."""
        entered = self._state.files
        return entered.keys() <= {file.name for file in self._files} and not any(
            self._is_named(file) or (file.name in entered and entered[file.name].was_reported)
            for file in self._files
            if self._has_changed(file)
        )

    def completed(self, events: Sequence[Event]) -> Iterator[tuple[Sequence[Event], int]]:
        """Cut events into runs. A message that gains an output is alone, with the size of that."""
        start = 0
        for number, event in enumerate(events) if self._declared else ():
            if isinstance(event, Message) and (whole := self._with_outputs(event)):
                if start < number:
                    yield events[start:number], 0
                yield [whole], sum(len(part.text) for part in whole.parts)
                start = number + 1
        if start < len(events):
            yield events[start:], 0

    def erase_unnamed(self) -> bool:
        """Once records are forgotten, keep only the outputs that the remaining ones tell of.

        Any other file may repeat what is gone. Return whether the rows derived so far can stay.
        """
        unnamed = [file for file in self._files if file.kind == "file" and not self._is_named(file)]
        if not (unnamed and self._archive.has_husks(self._archived.id)):
            return True
        for file in unnamed:
            side_files.erase(self._archive, file)
        forgotten.add(self._archive, self._archived.id, {file.digest for file in unnamed})
        self._files = [file for file in self._files if file.kind != "file" or self._is_named(file)]
        return self.are_as_entered()

    def unnamed(self) -> Iterator[tuple[Generation, Message]]:
        """Make a message of each new or changed text that no other message has taken in."""
        state = self._state
        for file in filter(self._has_changed, self._files) if state.last_time is not None else ():
            time = state.files[file.name].time if file.name in state.files else None
            # A label repeats the title, and a log of JSON lines repeats the transcript.
            is_repeat = file.kind == "label" or (".jsonl" in file.name and not file.is_output)
            if (text := self._take(file, is_wanted=not is_repeat)) and (latest := file.latest):
                time = state.files[file.name].time = time or state.last_time or 0
                yield latest, as_message(self._archived, file, text, time)

    def _is_named(self, file: SideFile) -> bool:
        return file.is_output and file.base_name in self._state.outputs

    def _has_changed(self, file: SideFile) -> bool:
        entered = self._state.files.get(file.name)
        return entered is None or entered.version != _version(file)

    def _with_outputs(self, message: Message) -> Message | None:
        parts = None
        for number, part in enumerate(message.parts):
            if part.kind == "tool_result" and (output := self._output_of(message, part)):
                parts = parts or list(message.parts)
                parts[number] = replace(part, text=with_output(part.text, output))
        return replace(message, parts=tuple(parts)) if parts else None

    def _output_of(self, message: Message, result: Part) -> str | None:
        """Only the first message to tell of an output gets it. Later ones merely quote that."""
        state = self._state
        name = self._declared and output_in(self._declared, result.text)
        if not name or state.outputs.setdefault(name, message.message_id) != message.message_id:
            return None
        if not (file := self._outputs.get(name)):
            return None
        if file.name in state.files and state.files[file.name].time is not None:
            raise NamedLate
        return self._take(file)

    def _take(self, file: SideFile, *, is_wanted: bool = True) -> str | None:
        """Note a file as entered, and give its text if it has any."""
        is_new = self._has_changed(file)
        text, fault = None, file.lack
        if is_wanted and (latest := file.latest):
            text, flaw = self._read(latest)
            fault = fault or flaw
        self._state.files[file.name] = EnteredFile(_version(file), was_reported=bool(fault))
        if fault and is_new:
            self.faults.append((file.latest.where if file.latest else file.name, fault))
        return text

    def _read(self, generation: Generation) -> tuple[str | None, str | None]:
        if generation.size > SEARCHED_BYTES:
            return None, f"is larger than {SEARCHED_BYTES >> 20} MiB, {_NOT_SEARCHED}"
        try:
            data = b"".join(self._archive.contents(generation.id))
        except Damaged:
            return None, "the archive's copy is damaged; run `pondpool verify`"
        text = data.decode("utf-8-sig", errors="replace")
        start = text[:_SNIFFED_CHARS]  # a command's output may well have a few odd bytes
        if start.count("\0") + start.count("\ufffd") > len(start) // 5:
            return None, f"is not UTF-8 text, {_NOT_SEARCHED}"
        return text, None


def _version(file: SideFile) -> tuple[int, int, str | None]:
    latest = file.latest
    return (latest.id, latest.size, file.lack) if latest else (0, 0, file.lack)


def as_message(archived: ArchivedSession, file: SideFile, text: str, time: int) -> Message:
    part = Part("tool_result", text, file.base_name)
    return Message(digest(archived.session_id, file.name), "tool", time, (part,))


def with_output(result: str, output: str) -> str:
    """Put an output in the place of its preview. The result's other lines, its notice too, stay."""
    known = set(output.splitlines())
    lines = result.splitlines()
    shown = {number for number, line in enumerate(lines) if line.strip() and line in known}
    others = [number for number, line in enumerate(lines) if line.strip() and number not in shown]
    # A preview may start or end in the middle of a line.
    edges = others[:_MOST_CUT_LINES] + others[-_MOST_CUT_LINES:]
    shown.update(number for number in edges if lines[number] in output)
    start = min(shown, default=len(lines))
    after = (lines[number] for number in others if number > start and number not in shown)
    return "\n".join((*lines[:start], output.rstrip("\n"), *after))
