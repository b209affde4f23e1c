"""Copy the side files of a unit's sessions into the archive. A bad one costs only itself."""

import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from pondpool.contract.reports import Problem
from pondpool.engine.archive import forgotten, side_files
from pondpool.engine.archive.database import Damaged
from pondpool.engine.archive.side_files import SideFile
from pondpool.engine.archive.store import Archive, Generation, printable
from pondpool.engine.sync.copy import StreamCopier, file_cursor
from pondpool.engine.sync.scan import ImportJob
from pondpool.harnesses import side_files as on_disk
from pondpool.harnesses.base import FileStream, SourceError, StreamKind
from pondpool.harnesses.events import Facts
from pondpool.registry import SIDE_FILES

MOST_BYTES = 256 * 1024 * 1024

_MISSING = "this output is missing, so only the transcript's part of it is archived"
_UNFOLLOWED = """
    SELECT DISTINCT v.session FROM sighting v CROSS JOIN stream t ON t.session = v.session
    CROSS JOIN generation g ON g.stream = t.id
    WHERE v.unit = ? AND t.kind = 'transcript' AND g.followed < g.size
"""
_SUBAGENTS_FILES = """
    SELECT t.name FROM session s CROSS JOIN stream t ON t.session = s.id
    WHERE s.session_id > ?1 || '/' AND s.session_id < ?1 || '0' AND t.kind = 'file'
"""


class SideFileImport:
    """Copies the outputs that a unit's records tell of, and then the rest of a session's folder."""

    def __init__(
        self, archive: Archive, job: ImportJob, note: Callable[[Problem, SourceError], None]
    ) -> None:
        self._archive = archive
        self._job = job
        self._declared = SIDE_FILES[job.harness.name]
        self._root = job.root.parent if job.root == job.unit.path else job.root
        self._note = note

    def run(self, unit: int, listed: set[int], changed: set[int]) -> Iterator[int]:
        """Yield the count of bytes just stored, wherever a batch may end.

        Of the `listed` sessions, only those are looked at that have `changed` or are new to this.
        """
        unfollowed = {session for (session,) in self._archive.rows(_UNFOLLOWED, unit)}
        for session in sorted(changed | (listed & unfollowed)):
            yield from self._copy_session(session)

    def _copy_session(self, session: int) -> Iterator[int]:
        archive = self._archive
        known = {file.name: file for file in side_files.of(archive, session)}
        transcripts = [each for each in archive.generations(session) if each.kind == "transcript"]
        named = [name for each in transcripts for name in self._outputs_named(each)]
        named += (name for name, file in known.items() if file.is_output)
        wanted = {name: self._output(name) for name in dict.fromkeys(named)}
        wanted |= self._beside(session)
        erased = forgotten.load(archive, session) if wanted else set()
        is_followed = True
        for name, (kind, start, path) in wanted.items():
            file = known.get(name) or SideFile(0, self._job.harness.name, name, kind)
            try:
                if not file.is_among(erased):
                    yield from self._copy(session, file, start, path)
            except SourceError as error:
                is_followed = False
                self._note(Problem(file.format, printable(path), str(error)), error)
        for each in transcripts:
            if is_followed and each.followed != each.size:
                archive.follow(each.id, each.followed, each.size)

    def _outputs_named(self, generation: Generation) -> Iterator[str]:
        for block in self._archive.unfollowed(generation):
            with suppress(Damaged):  # deriving reports it
                yield from on_disk.outputs_named(self._declared, self._archive.read(block.id))

    def _output(self, name: str) -> tuple[StreamKind, Path, Path]:
        return "file", *on_disk.find_output(name, self._job.unit.path, self._root)

    def _beside(self, session: int) -> dict[str, tuple[StreamKind, Path, Path]]:
        transcript = self._job.unit.path
        start = transcript.parent
        found: dict[Path, StreamKind] = dict.fromkeys(
            map(Path, on_disk.in_folder(self._declared, transcript)), "file"
        )
        if found and self._archive.has_husks(session):
            found.clear()  # any of them may repeat what was forgotten
        if label := on_disk.label(self._declared, transcript):
            found[label] = "label"
        if not found:
            return {}
        # A subagent's outputs lie in its parent's folder.
        rows = self._archive.rows(_SUBAGENTS_FILES, self._archive.session(session).session_id)
        taken = {name for (name,) in rows}
        return {
            name: (kind, start, path)
            for path, kind in found.items()
            if (name := printable(path.relative_to(start))) not in taken
        }

    def _copy(self, session: int, file: SideFile, start: Path, path: Path) -> Iterator[int]:
        archive = self._archive
        lack, cursor = _look_at(start, path)
        if file.generations and lack == _MISSING:
            return  # the harness has pruned it, which is what the archive is for
        if lack == file.lack and (lack or cursor in (each.cursor for each in file.generations)):
            return
        row = archive.put_stream(session, file.format, file.name, 0, Facts(), file.kind)
        side_files.set_lack(archive, session, row, lack)
        if not lack:
            stream = FileStream(session_id="", name=file.name, facts=Facts(), path=path)
            copier = StreamCopier(archive, session, row, is_side_file=True)
            yield from copier.copy_file(stream, self._root)
            if _look_at(start, path)[1] not in (cursor, None):
                raise SourceError("is still being written; the next sync archives the rest")


def _look_at(start: Path, path: Path) -> tuple[str | None, str | None]:
    """Say why a file cannot be archived, or else give its cursor."""
    try:
        if any(step.is_symlink() for step in (path, *path.parents) if start in step.parents):
            return "is left out of the archive, since a link leads to it", None
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return _MISSING, None
    except OSError as error:
        raise SourceError(f"cannot be read ({error.strerror}); check the file") from error
    if not stat.S_ISREG(status.st_mode):
        return "is left out of the archive, since it cannot be read as a file", None
    if status.st_size > MOST_BYTES:
        return f"is left out of the archive, since it is larger than {MOST_BYTES >> 20} MiB", None
    return None, file_cursor(status)
