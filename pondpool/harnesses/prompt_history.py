"""A harness's list of every prompt, which outlasts the transcripts that it prunes.

Each session's lines become a stream of that session, so that they are erased with it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from hashlib import blake2b
from pathlib import Path

from pondpool.config.repos import presumed_repo
from pondpool.contract.reports import Problem
from pondpool.contract.rows import Part
from pondpool.files import well_formed
from pondpool.harnesses.base import BrokenRecord, Rows, RowStream, Unit
from pondpool.harnesses.discovery import place, stamp
from pondpool.harnesses.events import Event, Facts, Message
from pondpool.harnesses.values import BLANK, Json, decode, digest, instant, mapping, name, string
from pondpool.registry import PROMPT_HISTORIES
from pondpool.registry.records import PromptHistory

UNATTRIBUTED = "-prompts"
"""The end of the id given to a day's prompts in one folder, where lines name no session."""
SENDER = "prompt history"

_PRECEDENCE = -2  # below all else that is known of a session
_CR_ALONE = "its lines end in CR alone; convert them to LF to have it read"
_DAY_MS = 86_400_000
_PLACEHOLDER = re.compile(r"\[(?:Pasted text|Image|\.\.\.Truncated text) #(\d+)[^\[\]]{0,40}\]")
_COMMAND = re.compile(r"\s*(?:/[\w:.-]+(?!\S)|[!#])")
_SETTING = re.compile(r"\s*/(?:model|effort|config|theme|resume|add-dir|mcp|plugin|login)(?!\S)")
_GIST_CHARS = 400


def file(harness: str, root: Path) -> Path | None:
    declared = PROMPT_HISTORIES.get(harness)
    return root / declared.file if declared else None


def units(harness: str, root: Path) -> Iterator[Unit]:
    if (path := file(harness, root)) and (now := stamp(path)) and path.is_file():
        yield Unit(path, now)


def streams(harness: str, path: Path) -> Iterator[RowStream | Problem]:
    declared = PROMPT_HISTORIES[harness]
    lines: dict[str, list[bytes]] = defaultdict(list)
    folders: dict[str, str | None] = {}
    with path.open("rb") as history:
        for number, line in enumerate(history, 1):
            try:
                entry = decode(line)
            except BrokenRecord as error:
                fault = _CR_ALONE if b"}\r{" in line else f"{error}; this prompt is left out"
                if fault == _CR_ALONE or (line.endswith(b"\n") and line.strip(BLANK)):
                    yield Problem(harness, well_formed(str(path)), fault, number)
                continue
            session_id = _session_id(declared, entry)
            lines[session_id].append(line.removesuffix(b"\n"))
            folders.setdefault(session_id, name(entry.get(declared.folder or "")))
    placed = cache(place)
    for session_id, own in lines.items():
        yield RowStream(
            session_id=session_id,
            name=declared.file,
            facts=placed(folders[session_id]),
            precedence=_PRECEDENCE,
            kind="prompts",
            location=str(path),
            read=partial(_unarchived, own),
        )


def _session_id(declared: PromptHistory, entry: Json) -> str:
    if given := name(entry.get(declared.session)):
        return given
    day = (instant(entry.get(declared.time)) or 0) // _DAY_MS
    return digest(name(entry.get(declared.folder or "")), day) + UNATTRIBUTED


def _unarchived(lines: list[bytes], cursor: str | None) -> Rows:
    """The cursor lists a digest of each archived line, since harnesses trim this file's start."""
    known = (cursor or "").split()
    new = {blake2b(line.strip(BLANK), digest_size=6).hexdigest(): line for line in lines}
    for archived in known:
        new.pop(archived, None)
    return Rows(new.values(), " ".join((*known, *new)))


class PromptParser:
    """A `Parser` of one session's prompts. A command that says nothing gives no message."""

    def __init__(self, harness: str, session_id: str) -> None:
        self._declared = PROMPT_HISTORIES[harness]
        self._session_id = session_id

    def state(self) -> bytes:
        return b""

    def feed(self, record: bytes) -> Sequence[Event]:
        declared, entry = self._declared, decode(record)
        typed, time = string(entry.get(declared.text)), instant(entry.get(declared.time)) or 0
        if _SETTING.match(typed) or not without_command(typed):
            return ()
        pastes = mapping(entry.get(declared.pastes or ""))
        text = _PLACEHOLDER.sub(lambda spot: _pasted(pastes, spot[1]) or spot[0], typed)
        message_id = digest(self._session_id, time, typed)
        message = Message(message_id, "user", time, (Part("text", text.strip()),), SENDER)
        cwd = name(entry.get(declared.folder or ""))
        return (Facts(repo=presumed_repo(cwd)), message) if cwd else (message,)


def _pasted(pastes: Json, number: str) -> str:
    content = string(mapping(pastes.get(number)).get("content"))
    return content and f"\n{content}\n"


def without_command(text: str) -> str:
    """Drop a leading `/command` or `!`, which a transcript keeps apart from what follows."""
    command = _COMMAND.match(text)
    return text[command.end() if command else 0 :].strip()


def gist(text: str) -> str:
    """Give a piece of a prompt that a transcript would hold, however it wraps what was pasted."""
    pieces = _PLACEHOLDER.split(without_command(text))[::2]
    lines = (line for piece in pieces for line in piece.split("\n"))
    return max((" ".join(line.split()) for line in lines), key=len)[:_GIST_CHARS].strip()
