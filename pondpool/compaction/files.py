"""Keep each session's summary in a file, and a record of where, so that `forget` finds it."""

import hashlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pondpool.compaction.cuts import Cut
from pondpool.compaction.messages import ChatMessage
from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.files import write_atomically

_FORMAT = 1
_STAMP = re.compile(rb"<!-- pondpool (\d{1,9}) (.*) -->")


class _Mark(Struct, frozen=True):
    """The cut that a summary file records in its last line."""

    cut: Cut
    after: int | None
    """The time of the last summarised message. Hosts trim and repair history, so indexes drift."""


class SummaryFile:
    """A session's saved summary. It is in `summary_dir` if that is set, else in `folder`."""

    def __init__(self, config: Config, session_id: str, folder: Path | None) -> None:
        self._record = _record_of(config, session_id)
        folder = config.compaction.summary_dir or folder or self._record.parent
        name = re.sub(r"[^A-Za-z0-9._-]", "-", session_id)[:200]
        self.path = folder.absolute() / f"{name}.clawmind.md"
        try:
            self._saved = self.path.read_bytes()
        except OSError:  # if it matters, saving will say so
            self._saved = b""

    def cut_in(self, messages: Sequence[ChatMessage]) -> Cut:
        """Find the saved cut in this conversation. The saved text itself is never trusted."""
        mark = self._mark()
        if mark is None:
            return Cut()
        cut = mark.cut
        ends = [at for at, each in enumerate(messages, 1) if each.timestamp == mark.after]
        if not ends or (mark.after is None and cut.index not in ends):
            return Cut()
        index = min(ends, key=lambda end: abs(end - cut.index))
        prompts = [at for at in range(index) if messages[at].role == "user"]
        prompt = prompts[-1] if prompts and cut.prompt is not None else None
        return replace(cut, index=index, prompt=prompt)

    def save(self, summary: str, cut: Cut, after: int | None) -> None:
        mark = msgspec.json.encode(_Mark(cut, after)).decode()
        content = f"{summary}\n\n<!-- pondpool {_FORMAT} {mark} -->\n".encode()
        if content == self._saved:
            return
        known = _recorded(self._record)
        if self.path not in known:  # first, so that a crash leaves no file unrecorded
            write_atomically(self._record, b"\0".join(map(bytes, [*known, self.path])))
        write_atomically(self.path, content)

    def _mark(self) -> _Mark | None:
        stamp = _STAMP.fullmatch(self._saved.rstrip().rpartition(b"\n")[2])
        if stamp is None:
            return None
        if int(stamp[1]) > _FORMAT:
            problem = f"{self.path} was written by a newer pondpool; upgrade, or delete the file"
            raise RecallError("unavailable", problem)
        try:
            return msgspec.json.decode(stamp[2], type=_Mark)
        except ValueError:
            return None


def erase(config: Config, session_ids: Collection[str]) -> int:
    """Delete every summary file written for these sessions, and return how many there were."""
    erased = 0
    for session_id in session_ids:
        record = _record_of(config, session_id)
        for path in _recorded(record):
            erased += path.exists()
            _remove(path)
        record.unlink(missing_ok=True)
    return erased


def erase_matching(config: Config, holds: Callable[[str], bool], *, dry_run: bool) -> int:
    """Delete summary files by their text, as their session may not be archived."""
    records = _records_folder(config).glob("*.paths")
    paths = {path for record in records for path in _recorded(record) if path.is_file()}
    found = [path for path in paths if holds(path.read_bytes().decode(errors="replace"))]
    if not dry_run:
        for path in found:
            _remove(path)
    return len(found)


def _remove(path: Path) -> None:
    for file in (path, *path.parent.glob(f"{path.name}.*.tmp")):
        file.unlink(missing_ok=True)


def _records_folder(config: Config) -> Path:
    return config.places.data / "summaries"


def _record_of(config: Config, session_id: str) -> Path:
    name = hashlib.sha256(session_id.encode(errors="replace")).hexdigest()[:32]
    return _records_folder(config) / f"{name}.paths"


def _recorded(record: Path) -> list[Path]:
    try:
        return [Path(os.fsdecode(path)) for path in record.read_bytes().split(b"\0") if path]
    except FileNotFoundError:
        return []
