"""Aider: one Markdown file in each project, to which every run adds its chat."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path

from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses import plain_text, snapshots
from pondpool.harnesses.base import RowStream, Unit
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Spend
from pondpool.harnesses.patterns import PatternHarness
from pondpool.harnesses.turns import TurnParser, usage_of
from pondpool.harnesses.values import Json, digest, string
from pondpool.harnesses.wrappers import piece
from pondpool.registry.records import AIDER_FILE

_OPENING = "# aider chat started at "
_RUN = re.compile(rf"^\ufeff?{_OPENING}(\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d)", re.MULTILINE)
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_COMMAND_WITH_PROSE = re.compile(r"/(?:ask|code|architect|context|help|ok)\s+(?=\S)")
_THINKING = re.compile(r"<(thinking-content-\w+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_TOKENS = re.compile(r"([\d.,]+)(k?) (sent|received|cache hit|cache write)")
_COST = re.compile(r"Cost: \$([\d.]+) (?:message|request)")


def _blocks(run: str) -> Iterator[plain_text.Block]:
    """Cut a run where the writer changes, and lose no character.

    Aider ends its own lines and the user's with two spaces, as the model's headings and quotes do
    not. Of a long notice, only the first line has the mark and only the last has the spaces.
    """

    def writers() -> Iterator[tuple[str, str]]:
        writer, is_open = "aider", False
        for line in _LINES.findall(run):
            is_closed = line.rstrip("\r\n").endswith("  ")
            if line.startswith("#### ") and is_closed:
                writer, is_open = "user", False
            elif line.startswith(">") and (is_closed or writer != "model"):
                writer, is_open = "aider", not is_closed
            elif is_open:
                is_open = not is_closed
            elif line.strip() and _OPENING not in line[:30]:
                writer = "model"
            yield writer, line

    for writer, lines in groupby(writers(), lambda pair: pair[0]):
        yield writer, "".join(line for _, line in lines)


def _records(run: str, started: float | None, cwd: str) -> Iterator[snapshots.Keyed]:
    yield snapshots.head({"started": started, "cwd": cwd})
    yield from plain_text.records(_blocks(run))


class AiderParser(TurnParser):
    """Reads the blocks of one run. Only the run has a time."""

    def head(self, head: Json) -> None:
        self.clock(head.get("started"))
        self.work_in(head.get("cwd"))

    def item(self, key: str, item: Json) -> None:
        text = string(item.get("text")).replace("\r\n", "\n")
        if item.get("writer") == "user":
            lines = (line.removeprefix("####").strip(" ") for line in text.split("\n"))
            self.say(key, "user", self.typed("\n".join(lines).strip()))
        elif item.get("writer") == "model":
            thoughts = "\n".join(thought for _, thought in _THINKING.findall(text))
            parts = piece("reasoning", thoughts) + piece("text", _THINKING.sub("", text))
            self.say(key, "assistant", parts, model=self.seen.model)
        else:
            self._notices(key, text)

    def typed(self, text: str) -> list[Part]:
        if command := _COMMAND_WITH_PROSE.match(text):
            return piece("text", text[command.end() :])
        is_command = text == "<blank>" or re.match(r"/[a-z-]+(?:\s|$)|!", text)
        return piece("injected" if is_command else "text", text)

    def _notices(self, key: str, text: str) -> None:
        parts = piece("injected", text)
        for number, line in enumerate(each[2:].strip() for each in text.split("\n")):
            if model := re.match(r"(?:Main m|M)odels?: (\S+)", line):
                self.seen.model = model[1]
            elif line.startswith("Applied edit to "):
                parts.append(self.use(key, None, "edit", {"path": line.partition(" to ")[2]}))
            elif line.startswith("Tokens: "):
                self._spend(digest(self.session_id, key, number), line)
        self.say(key, "system", parts)

    def _spend(self, response: str, line: str) -> None:
        counts: dict[str, float] = {}
        for number, thousands, kind in _TOKENS.findall(line):
            with suppress(ValueError):
                counts[kind] = round(float(number.replace(",", "")) * (1000 if thousands else 1))
        given = map(counts.get, ("sent", "received", "cache hit", "cache write"))
        cost = _COST.search(line)
        if usage := usage_of(response, self.seen.model, given, cost and cost[1]):
            self.events.append(Spend(usage))


class Aider(PatternHarness):
    """Finds Aider's chats. A root is a project, or a folder of projects."""

    name = "aider"
    patterns = (AIDER_FILE, f"*/{AIDER_FILE}", f"*/*/{AIDER_FILE}")
    parser_type = AiderParser
    is_among_checkouts = True

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream]:
        text = plain_text.read_exactly(unit.path)
        cwd, openings = well_formed(str(unit.path.parent)), list(_RUN.finditer(text))
        starts = [0, *(opening.start() for opening in openings[1:])]
        times = [opening[1] for opening in openings] or ["undated"]
        facts = place(cwd)
        for time, start, end in zip(
            snapshots.distinct(times), starts, [*starts[1:], None], strict=True
        ):
            run = text[start:end]
            session_id = f"{re.sub('[-:]', '', time).replace(' ', '-')}-{digest(cwd)[:6]}"
            load = partial(_records, run, _local_time(time[:19]), cwd)
            stamp = digest(well_formed(run))
            yield snapshots.snapshot_stream(session_id, AIDER_FILE, facts, unit.path, stamp, load)


def _local_time(written: str) -> float | None:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(written).timestamp()
    return None


HARNESS = Aider()
