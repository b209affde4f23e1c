"""Side files in the archive. Each is a stream whose generations are the file's versions."""

from collections import defaultdict
from collections.abc import Container

from msgspec import Struct

from pondpool.engine.archive import forgotten
from pondpool.engine.archive.store import Archive, Generation, current
from pondpool.harnesses.base import StreamKind
from pondpool.registry import SIDE_FILES

_DROP = """
    DELETE FROM block WHERE id IN (
        SELECT block FROM piece WHERE generation IN (SELECT id FROM generation WHERE stream = :it)
    );
    DELETE FROM piece WHERE generation IN (SELECT id FROM generation WHERE stream = :it);
    DELETE FROM generation WHERE stream = :it;
    DELETE FROM stream WHERE id = :it
"""


class SideFile(Struct, frozen=True):
    """A file that belongs to a session, and is no transcript."""

    stream: int
    format: str
    name: str
    kind: StreamKind
    lack: str | None = None
    """Why it is not archived, or not as it now is."""
    generations: tuple[Generation, ...] = ()

    @property
    def latest(self) -> Generation | None:
        return current(self.generations).get(self.stream)

    @property
    def base_name(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def is_output(self) -> bool:
        """Whether it lies where its harness saves large tool output."""
        declared = SIDE_FILES.get(self.format)
        if declared is None:
            return False
        return self.name.split("/")[: -1 - declared.depth][-1:] == [declared.outputs]

    def is_among(self, digests: Container[bytes]) -> bool:
        """Whether a session's erasures take this file."""
        is_untitled = self.kind == "label" and forgotten.UNTITLED in digests
        return is_untitled or forgotten.WHOLE in digests or self.digest in digests

    @property
    def digest(self) -> bytes:
        return forgotten.file_digest(self.name)


def of(archive: Archive, session: int) -> list[SideFile]:
    rows = archive.rows(
        "SELECT id, format, name, kind, lack FROM stream"
        " WHERE session = ? AND kind IN ('file', 'label') ORDER BY name",
        session,
    )
    versions = defaultdict(list)
    for generation in archive.generations(session) if rows else ():
        versions[generation.stream].append(generation)
    return [
        SideFile(stream, format, name, kind, lack, tuple(versions[stream]))
        for stream, format, name, kind, lack in rows
    ]


def set_lack(archive: Archive, session: int, stream: int, lack: str | None) -> None:
    archive.db.execute(
        "UPDATE stream SET lack = ?1 WHERE id = ?2 AND lack IS NOT ?1", (lack, stream)
    )
    if archive.db.changes():
        archive.touch(session)


def erase(archive: Archive, file: SideFile) -> None:
    archive.db.execute(_DROP, {"it": file.stream})
    archive.note_residue()
