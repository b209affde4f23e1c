"""Find out what has changed, with nothing but `stat`s and no lock."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from zlib import crc32

import msgspec
from msgspec import Struct, field

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Problem, Watch
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import Archive, printable
from pondpool.harnesses import load_harness, prompt_history, side_files
from pondpool.harnesses.base import Harness, Unit
from pondpool.policy.scope import source_matches
from pondpool.registry import HARNESSES
from pondpool.registry.roots import named_folder


class LastRead(Struct, frozen=True, gc=False):
    """How the last reading of a unit went."""

    stamp: str
    retry_at: float | None
    """Set after a failure."""
    problems: str | None


class ImportJob(Struct, frozen=True):
    """A unit that is due to be read, with the harness that reads it."""

    harness: Harness
    root: Path
    unit: Unit

    @property
    def size(self) -> int:
        try:
            return self.unit.path.stat().st_size
        except OSError:
            return 0


class Scan(Struct):
    """What a sync has to do: the units to read, and those that are gone."""

    jobs: list[ImportJob] = field(default_factory=list)
    vanished: list[tuple[str, bytes]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    archive: str | None = None
    """The identity of the archive that the sources were compared with."""


def harnesses(config: Config) -> list[str]:
    return [name for name in HARNESSES if any(_names(entry, name) for entry in config.sources)]


def roots(config: Config, harness: str) -> list[Path]:
    """Where a harness keeps its history, whether or not the folders exist."""
    found = HARNESSES[harness].roots.find(config.environment)
    found += config.archive.extra_roots.get(harness, ())
    return list({os.path.realpath(root): root for root in reversed(found)}.values())[::-1]


def _projects(archive: Archive | None, harness: str, changed: list[Path] | None) -> list[Path]:
    """Find the known repositories that hold a harness's file, where it keeps no list of them."""
    file = HARNESSES[harness].project_file
    if not (archive and file) or (changed is not None and all(p.name != file for p in changed)):
        return []
    return [Path(repo) for repo in archive.repos() if os.access(f"{repo}/{file}", os.F_OK)]


def watches(config: Config) -> list[Watch]:
    """A missing root is awaited. Its harness says what to watch in it once it is there."""
    projects = {}
    with suppress(RecallError), explained(config.places.data):  # the sync says what is wrong
        if archive := Archive.existing(config.places.archive, migrate=False):
            with closing(archive):
                projects = {name: _projects(archive, name, None) for name in harnesses(config)}
    found = []
    for name in harnesses(config):
        for root in (*roots(config, name), *projects.get(name, ())):
            found += [Watch(str(root))] if _is_gone(root) else load_harness(name).watches(root)
    return list(dict.fromkeys(found))


def excluding(config: Config, stamp: str) -> str:
    """The stamp of a unit that was read in part. It is good only under the same exclusions."""
    return f"{stamp} without {crc32(msgspec.json.encode(config.archive.exclude_projects)):x}"


def survey(config: Config, archive: Archive | None, changed: Sequence[str] | None) -> Scan:
    found = Scan(problems=_unknown_sources(config) if changed is None else [])
    found.archive = archive.meta("identity") if archive else None
    paths = None if changed is None else [Path(path) for path in changed]
    for name in harnesses(config):
        listed = {
            os.fsencode(unit.location): (root, unit)
            for root in (*roots(config, name), *_projects(archive, name, paths))
            if not _is_gone(root)
            for unit in _units(load_harness(name), root, paths, found)
        }
        wanted = None if paths is None else {*listed, *map(os.fsencode, paths)}
        known = last_reads(archive, name, wanted) if archive else {}
        for path, (root, unit) in listed.items():
            if is_due(config, unit, last := known.pop(path, None)):
                found.jobs.append(ImportJob(load_harness(name), root, unit))
            elif last and last.problems:
                found.problems += decode_problems(last.problems)
        found.vanished += [(name, path) for path in known if _is_gone(path)]
        if paths is None:
            found.problems += misdirected(name, config.environment)
            found.problems += [
                Problem(name, printable(root), "no such folder; correct archive.extra_roots")
                for root in config.archive.extra_roots.get(name, ())
                if not root.exists()
            ]
    return found


def misdirected(harness: str, environment: Mapping[str, str]) -> Iterator[Problem]:
    """A harness that is not installed is no fault, but a variable that leads nowhere is one."""
    places = HARNESSES[harness].roots
    for variable in filter(environment.get, places.variables):
        without = places.find({**environment, variable: ""})
        named = named_folder(environment, variable)
        for root in places.find(environment):
            if (
                root not in without
                and not os.access(root, os.F_OK)
                and not (named and named.is_dir())
            ):
                advice = f"it does not exist; correct or unset {variable}"
                yield Problem(harness, printable(root), advice)


def last_reads(
    archive: Archive, harness: str, paths: Iterable[bytes] | None
) -> dict[bytes, LastRead]:
    """Of the units at `paths`, or of all."""
    sql = "SELECT path, stamp, retry_at, problems FROM unit WHERE format = ?"
    if paths is None:
        rows = archive.rows(sql, harness)
    else:
        rows = [row for path in paths for row in archive.rows(f"{sql} AND path = ?", harness, path)]
    return {path: LastRead(stamp, retry_at, problems) for path, stamp, retry_at, problems in rows}


def is_due(config: Config, unit: Unit, last: LastRead | None) -> bool:
    if last is None or (last.retry_at is not None and last.retry_at <= time.time()):
        return True
    return last.stamp != unit.stamp and last.stamp != excluding(config, unit.stamp)


def decode_problems(text: str) -> list[Problem]:
    return msgspec.json.decode(text, type=list[Problem])


def _names(entry: str, harness: str) -> bool:
    """A harness is archived whole, even where only a kind of its sessions is in scope."""
    return source_matches([entry.partition("/")[0]], harness)


def _unknown_sources(config: Config) -> list[Problem]:
    advice = f"pondpool syncs no such harness; it syncs {', '.join(HARNESSES)}"
    return [
        Problem("config", f"sources: {printable(entry)}", advice)
        for entry in config.sources
        if not any(_names(entry, name) for name in HARNESSES)
    ]


def _units(harness: Harness, root: Path, paths: list[Path] | None, found: Scan) -> Iterator[Unit]:
    is_active = paths is None
    try:
        for unit in side_files.stamped(harness.name, harness.units(root, paths)):
            is_active = True
            yield unit
    except OSError as error:
        message = f"cannot be listed ({error.strerror}); check its permissions"
        found.problems.append(Problem(harness.name, printable(error.filename or root), message))
    # The history is not watched. It is read along with a transcript, which holds the same prompt.
    if is_active:
        yield from prompt_history.units(harness.name, root)


def _is_gone(path: bytes | Path) -> bool:
    """A pondpool with other roots does not list a unit either, so only the system can tell."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def low_disk(config: Config) -> Problem | None:
    data, floor = config.places.data, config.archive.min_free_mib
    if not data.is_dir() or (free := shutil.disk_usage(data).free >> 20) >= floor:
        return None
    return Problem(
        "archive",
        printable(data),
        f"sync is paused: {free} MiB are free, and archive.min_free_mib is {floor}; nothing is"
        " lost while the sources last, and it carries on once there is room",
    )
