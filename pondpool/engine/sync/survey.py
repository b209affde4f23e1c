"""Find out what has changed, with nothing but `stat`s and no lock."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from zlib import crc32

import msgspec
from msgspec import Struct, field

from pondpool.config import Config
from pondpool.contract.health import Problem, Watch
from pondpool.engine.archive.store import Archive, printable
from pondpool.engine.sources import HARNESSES
from pondpool.engine.sources.base import Harness, Unit

Known = dict[bytes, tuple[str, float | None, str | None]]
"""Units by path: the stamp, when to try again after a failure, and its problems."""


class Job(Struct, frozen=True):
    harness: Harness
    root: Path
    unit: Unit
    size: int


class Survey(Struct):
    jobs: list[Job] = field(default_factory=list)
    vanished: list[tuple[str, bytes]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def harnesses(config: Config) -> list[str]:
    named = {entry.partition("/")[0] for entry in config.sources}
    return [name for name in HARNESSES if name in named or "*" in named]


def roots(config: Config, harness: str) -> list[Path]:
    """Where a harness keeps its history, whether or not the folders exist."""
    found = [*HARNESSES[harness].roots(config.environment), *_extra_roots(config, harness)]
    return list({os.path.realpath(root): root for root in reversed(found)}.values())[::-1]


def watches(config: Config) -> list[Watch]:
    found = (
        watch
        for name in harnesses(config)
        for root in roots(config, name)
        for watch in HARNESSES[name].watches(root)
    )
    return list(dict.fromkeys(found))


def excluding(config: Config, stamp: str) -> str:
    """The stamp of a unit that was read in part. It is good only under the same exclusions."""
    return f"{stamp} without {crc32(msgspec.json.encode(config.archive.exclude_projects)):x}"


def survey(config: Config, archive: Archive | None, changed: Sequence[str] | None) -> Survey:
    found = Survey()
    paths = None if changed is None else [Path(path) for path in changed]
    for name in harnesses(config):
        known = _known(archive, name, paths is None)
        seen: set[bytes] = set()
        for root in roots(config, name):
            for unit in _units(HARNESSES[name], root, paths, found):
                if (path := os.fsencode(unit.path)) not in seen:
                    seen.add(path)
                    last = known.get(path) if paths is None else last_read(archive, name, path)
                    _consider(config, Job(HARNESSES[name], root, unit, 0), last, found)
        suspects = known.keys() - seen
        if paths is not None:
            suspects = {p for p in map(os.fsencode, paths) if last_read(archive, name, p)} - seen
        found.vanished += [(name, path) for path in suspects if _is_gone(path)]
        found.problems += [
            Problem(name, printable(root), "no such folder; correct archive.extra_roots")
            for root in _extra_roots(config, name)
            if paths is None and not root.exists()
        ]
    return found


def last_read(archive: Archive | None, harness: str, path: bytes) -> Any:
    sql = "SELECT stamp, retry_at, problems FROM unit WHERE format = ? AND path = ?"
    return archive and archive.db.execute(sql, (harness, path)).get


def is_due(config: Config, unit: Unit, last: tuple[str, float | None, str | None] | None) -> bool:
    if last is None:
        return True
    stamp, retry_at, _ = last
    is_same = stamp == unit.stamp or stamp == excluding(config, unit.stamp)
    return not is_same or (retry_at is not None and retry_at <= time.time())


def decode_problems(text: str | None) -> list[Problem]:
    return msgspec.json.decode(text, type=list[Problem]) if text else []


def job(harness: Harness, root: Path, unit: Unit) -> Job:
    size = 0
    with suppress(OSError):
        size = unit.path.stat().st_size
    return Job(harness, root, unit, size)


def _consider(config: Config, candidate: Job, last: Any, found: Survey) -> None:
    if is_due(config, candidate.unit, last):
        found.jobs.append(job(candidate.harness, candidate.root, candidate.unit))
    elif last[2]:
        found.problems += decode_problems(last[2])


def _known(archive: Archive | None, harness: str, is_wanted: bool) -> Known:
    if archive is None or not is_wanted:
        return {}
    sql = "SELECT path, stamp, retry_at, problems FROM unit WHERE format = ?"
    return {row[0]: row[1:] for row in archive.db.execute(sql, (harness,))}


def _units(harness: Harness, root: Path, paths: list[Path] | None, found: Survey) -> Iterator[Unit]:
    try:
        yield from harness.units(root, paths)
    except OSError as error:
        message = f"cannot be listed ({error.strerror}); check its permissions"
        found.problems.append(Problem(harness.name, printable(error.filename or root), message))


def _extra_roots(config: Config, harness: str) -> tuple[Path, ...]:
    return cast(dict[str, tuple[Path, ...]], config.archive.extra_roots).get(harness, ())


def _is_gone(path: bytes) -> bool:
    """A pondpool with other roots does not list a unit either, so only the system can tell."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False
