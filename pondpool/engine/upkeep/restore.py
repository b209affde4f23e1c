"""Write a session back as its harness had it."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.erasures import require_applied
from pondpool.engine.archive.forgotten import load, without_husks
from pondpool.engine.archive.store import (
    Archive,
    ArchivedSession,
    Generation,
    printable,
    unknown_session,
)
from pondpool.engine.upkeep.drafts import new_file
from pondpool.files import private_folder
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import Rebuilder


class Restored(Struct, frozen=True):
    """The files that a restore wrote."""

    session_id: str
    files: tuple[str, ...]
    earlier_generations: int
    """The number of earlier versions that were left out."""


def restore(config: Config, session: str, folder: Path, *, all_generations: bool) -> Restored:
    """Write each file where it was below its harness's root. No file is ever overwritten."""
    with explained(config.places.data):
        archive = Archive.existing(config.places.archive)
        if archive is None:
            raise unknown_session(session)
        with closing(archive), archive.db:
            require_applied(config.places, archive)
            archived = archive.find_session(session)
            generations = archive.generations(archived.id)
            if _is_forgotten(archive, archived, generations):
                raise RecallError("not_found", f"session {archived.session_id} has been forgotten")
            latest = {generation.stream: generation for generation in generations}
            chosen = sorted(latest.values(), key=lambda generation: generation.rank, reverse=True)
            if all_generations:
                chosen += [generation for generation in generations if generation not in chosen]
            targets = {folder / path: data for path, data in _files(archive, archived, chosen)}
            if taken := next(filter(os.path.lexists, targets), None):
                raise RecallError(
                    "invalid",
                    f"{printable(taken)} exists, so nothing was written; use another --to",
                )
            _write(config, targets)
    files = tuple(map(printable, targets))
    return Restored(archived.session_id, files, len(generations) - len(chosen))


def _is_forgotten(
    archive: Archive, archived: ArchivedSession, generations: Iterable[Generation]
) -> bool:
    contents = (data for generation in generations for data in archive.contents(generation.id))
    kept = without_husks(contents, keep_headers=False)
    return bool(load(archive, archived.id)) and not any(map(bytes.strip, kept))


def _files(
    archive: Archive, archived: ArchivedSession, generations: Iterable[Generation]
) -> Iterator[tuple[Path, Iterable[bytes]]]:
    taken: set[Path] = set()
    for generation in generations:
        path = Path(os.fsdecode(generation.origin or b"").removesuffix(".zst"))
        # No harness opens a transcript that lacks its header.
        data: Iterable[bytes] = without_husks(archive.contents(generation.id), keep_headers=True)
        harness = load_harness(generation.format)
        if generation.origin is None and isinstance(harness, Rebuilder):
            data = list(data)
            if (file := harness.rebuild(b"".join(data).split(b"\n"))) is not None:
                path, data = Path(generation.name), [file]
        if not path.name or path.is_absolute() or ".." in path.parts:
            path = Path(
                re.sub(r"[^\w-]", "_", archived.session_id, flags=re.ASCII)[:200] + ".jsonl"
            )
        if path in taken:  # with an ending that no harness takes for a transcript
            path = path.with_name(f"{path.name}.generation-{generation.id}")
        taken.add(path)
        yield path, data


def _write(config: Config, targets: dict[Path, Iterable[bytes]]) -> None:
    """Write the files, naming none until all are whole: half a session would pass for all."""
    target = Path()
    try:
        with ExitStack() as drafts:
            for target, data in targets.items():
                private_folder(target.parent)
                file = drafts.enter_context(new_file(config.places, target))
                file.writelines(data)
                file.flush()
    except OSError as error:
        message = f"cannot write {printable(target)}: {error.strerror}; use another --to"
        raise RecallError("unavailable", message) from error
