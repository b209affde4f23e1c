"""Write a session back as its harness had it, with all that the harness needs to resume it."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path

from msgspec import Struct

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import side_files
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.erasures import require_applied
from pondpool.engine.archive.forgotten import load, without_husks
from pondpool.engine.archive.store import (
    Archive,
    ArchivedSession,
    Generation,
    current,
    printable,
    unknown_session,
)
from pondpool.engine.upkeep.drafts import new_file
from pondpool.engine.upkeep.needs import comes_along, needed_with
from pondpool.files import private_folder
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import Exporter, Rebuilder


class Restored(Struct, frozen=True):
    """What a restore wrote, and what is left to do before the harness can resume the session."""

    session_id: str
    files: tuple[str, ...]
    """The session's own transcript is first."""
    earlier_generations: int
    """The number of earlier versions that were left out."""
    harness: str
    kept: tuple[str, ...] = ()
    """Side files and relatives' transcripts that were there already, and were left as they are."""
    missing: tuple[str, ...] = ()
    """What belongs to the session but is not in the archive, and why."""
    commands: tuple[tuple[str, ...], ...] = ()
    """For a harness with a database: the commands that load the files, to run in the project."""


class _File(Struct, frozen=True):
    """A file to write. `data` reads the archive as it is iterated."""

    path: Path
    data: Iterable[bytes]
    is_transcript: bool = True
    load: tuple[str, ...] = ()
    """The harness's command that takes this file."""


def restore(
    config: Config, session: str, folder: Path, *, all_generations: bool = False
) -> Restored:
    """Write each file below `folder` where it was below its harness's root. None is overwritten.

    The session's own transcripts come last, so a harness never sees one without what it needs.
    """
    with explained(config.places.data):
        archive = Archive.existing(config.places.archive)
        if archive is None:
            raise unknown_session(session)
        with closing(archive), archive.db:
            require_applied(config.places, archive)
            archived = archive.find_session(session)
            if _is_forgotten(archive, archived):
                raise RecallError("not_found", f"session {archived.session_id} has been forgotten")
            restored = _restore(config, archive, archived, folder, all_generations)
    return restored


def _restore(
    config: Config, archive: Archive, archived: ArchivedSession, folder: Path, all_generations: bool
) -> Restored:
    relatives, missing = needed_with(config, archive, archived)
    family = [archived, *(each for each in relatives if not _is_forgotten(archive, each))]
    own, *others = (list(_files(archive, each, folder, all_generations)) for each in family)
    # A script may restore every session in turn, and so one that a relative has just brought.
    is_brought = any(os.path.lexists(file.path) for file in own) and comes_along(config, archived)
    own = list(map(_in_place, own)) if is_brought else own
    last = [file for file in own if file.is_transcript]
    if taken := next((file.path for file in last if os.path.lexists(file.path)), None):
        message = f"{printable(taken)} exists, so nothing was written; use another --to"
        raise RecallError("invalid", message)
    first = [file for file in own if not file.is_transcript] + list(chain(*others))
    first = list({file.path: file for file in first}.values())  # forks share outputs
    kept = {file.path for file in first if _is_there(file.path)}
    for file in first:
        if file.path not in kept:
            _write(config, [file])
    _write(config, last)
    every = last + first
    generations = archive.generations(archived.id)
    return Restored(
        archived.session_id,
        tuple(printable(file.path) for file in every if file.path not in kept),
        0 if all_generations else len(generations) - len(current(generations)),
        archived.harness,
        kept=tuple(map(printable, sorted(kept))),
        missing=(*missing, *(gap for each in family for gap in _lacks(archive, each))),
        commands=tuple(
            (*file.load, printable(file.path.absolute())) for file in every if file.load
        ),
    )


def _is_forgotten(archive: Archive, archived: ArchivedSession) -> bool:
    generations = (each for each in archive.generations(archived.id) if not each.is_side_file)
    contents = (data for generation in generations for data in archive.contents(generation.id))
    kept = without_husks(contents, keep_headers=False)
    return bool(load(archive, archived.id)) and not any(map(bytes.strip, kept))


def _erased(archive: Archive, archived: ArchivedSession) -> list[Generation]:
    """Find the transcripts of which `forget` has left nothing, such as a log of changes."""
    every = archive.generations(archived.id) if load(archive, archived.id) else []
    return [
        each
        for each in current(every).values()
        if each.kind == "transcript"
        and not any(map(bytes.strip, without_husks(archive.contents(each.id), keep_headers=True)))
    ]


def _in_place(file: _File) -> _File:
    """A transcript that is there already, to the byte, is kept like any other file."""
    data = b"".join(file.data)
    is_same = (
        os.access(file.path, os.R_OK) and file.path.is_file() and file.path.read_bytes() == data
    )
    return _File(file.path, [data], file.is_transcript and not is_same, file.load)


def _is_there(path: Path) -> bool:
    return os.path.lexists(path) or os.path.lexists(f"{path}.zst")


def _lacks(archive: Archive, archived: ArchivedSession) -> Iterator[str]:
    kinds = {generation.kind for generation in archive.generations(archived.id)}
    if kinds == {"prompts"}:
        yield f"{archived.session_id}: only its prompts are archived, so it cannot be resumed"
    yield from (f"{each.name}: erased by `forget`" for each in _erased(archive, archived))
    files = side_files.of(archive, archived.id)
    yield from (f"{file.name}: {file.lack}" for file in files if file.lack)


def _chosen(generations: list[Generation], all_generations: bool) -> list[Generation]:
    """Choose the generations to write, best first. Prompts serve only if nothing else is left."""
    if any(generation.kind == "transcript" for generation in generations) and not all_generations:
        generations = [generation for generation in generations if generation.kind != "prompts"]
    latest = sorted(current(generations).values(), key=lambda each: each.rank, reverse=True)
    return latest + [each for each in generations if all_generations and each not in latest]


def _files(
    archive: Archive, archived: ArchivedSession, folder: Path, all_generations: bool
) -> Iterator[_File]:
    stem = re.sub(r"[^\w-]", "_", archived.session_id, flags=re.ASCII)[:200]
    taken: set[Path] = set()
    chosen = _chosen(archive.generations(archived.id), all_generations)
    erased = _erased(archive, archived)
    for generation in (each for each in chosen if each not in erased):
        for file in _forms(archive, generation, stem):
            path = file.path
            if not path.name or path.is_absolute() or ".." in path.parts or "\0" in str(path):
                path = Path(f"{stem}.jsonl")
            if path in taken and file.load:
                continue
            if path in taken:  # with an ending that no harness takes for a transcript
                path = path.with_name(f"{path.name}.generation-{generation.id}")
            taken.add(path)
            yield _File(folder / path, file.data, file.is_transcript, file.load)


def _forms(archive: Archive, generation: Generation, stem: str) -> Iterator[_File]:
    """Give a generation as a file below the root, and as its harness loads it, if that differs."""
    origin = os.fsdecode(generation.origin or b"")
    if generation.is_side_file:
        yield _File(Path(origin), archive.contents(generation.id), is_transcript=False)
        return
    # No harness opens a transcript that lacks its header.
    data: Iterable[bytes] = without_husks(archive.contents(generation.id), keep_headers=True)
    if generation.kind == "prompts":
        yield _File(Path(f"{stem}.prompts"), data)
        return
    harness = load_harness(generation.format)
    if origin or not isinstance(harness, Rebuilder | Exporter):
        yield _File(Path(origin.removesuffix(".zst")), data)
        return
    log = b"".join(data)
    if isinstance(harness, Rebuilder) and (file := harness.rebuild(log.split(b"\n"))) is not None:
        yield _File(Path(generation.name), [file])
        return
    yield _File(Path(), [log])
    if isinstance(harness, Exporter) and (export := harness.export(log.split(b"\n"))):
        yield _File(Path(f"{stem}.json"), [export.data], load=export.command)


def _write(config: Config, files: Sequence[_File]) -> None:
    """Write the files, naming none until all are whole: half a session would pass for all."""
    target = Path()
    try:
        with ExitStack() as drafts:
            for file in files:
                private_folder((target := file.path).parent)
                draft = drafts.enter_context(new_file(config.places, target))
                draft.writelines(file.data)
                draft.flush()
    except OSError as error:
        message = f"cannot write {printable(target)}: {error.strerror}; use another --to"
        raise RecallError("unavailable", message) from error
