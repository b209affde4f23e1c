"""What `doctor` looks at."""

import os
import shlex
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec import Struct

from pondpool import __version__
from pondpool.backends.choice import choose
from pondpool.backends.pond import binary, sync
from pondpool.config import Config, ConfigError
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted
from pondpool.contract.requests import SqlRequest
from pondpool.engine.archive import locks
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.writer import is_behind
from pondpool.engine.sync.scan import harnesses, roots, survey
from pondpool.engine.upkeep.stats import stats
from pondpool.engine.vectors import download
from pondpool.health.figures import ago, archive_summary, size
from pondpool.oneshot import measure_once, run_once
from pondpool.openclaw import checkup
from pondpool.policy.redaction import Redactor
from pondpool.service.status import all_running

_MOST_SHOWN = 5


class Finding(Struct, frozen=True):
    """What one check found, and the command or step that mends it."""

    level: Literal["ok", "warning", "fault"]
    message: str
    fix: str | None = None


Check = Callable[[Config], Iterator[Finding]]


def examine(config: Config) -> Iterator[tuple[str, Finding]]:
    """A check that cannot be made is a finding too, and the others still run."""
    for name, check in _checks_for(config).items():
        try:
            for finding in check(config):
                yield name, finding
        except (RecallError, ConfigError, OSError) as error:
            yield name, Finding("fault", str(error), _FALLBACK_FIXES.get(name))


def _checks_for(config: Config) -> dict[str, Check]:
    try:
        builtin = choose(config).mode == "builtin"
    except (ConfigError, OSError):
        return {"config": _config, "permissions": _permissions}
    own: dict[str, Check] = {"sources": _sources, "archive": _archive, "index": _index}
    return {
        "config": _config,
        **(own | {"model": _model} if builtin else {"pond": _pond}),
        "permissions": _permissions,
        "disk": _disk,
        "openclaw": _openclaw,
        "running": _running,
    }


_FALLBACK_FIXES = {"archive": "pondpool verify", "index": "pondpool verify"}


def _config(config: Config) -> Iterator[Finding]:
    Redactor(config.redaction.patterns)
    choice = choose(config)
    yield Finding("ok", f"the backend is {choice.mode}: {choice.reason}")


def _sources(config: Config) -> Iterator[Finding]:
    found = survey(config, None, None)
    for name in harnesses(config):
        if jobs := [job for job in found.jobs if job.harness.name == name]:
            places = ", ".join(sorted({str(job.root) for job in jobs}))
            yield Finding("ok", f"{name}: {counted(len(jobs), 'file')} in {places}")
    unreadable = [job.unit.path for job in found.jobs if not os.access(job.unit.path, os.R_OK)]
    for path in unreadable[:_MOST_SHOWN]:
        yield Finding("fault", f"{path} cannot be read", _shell("chmod", "u+r", path))
    for problem in found.problems[:_MOST_SHOWN]:
        yield Finding("fault", str(problem))
    if not found.jobs:
        looked = ", ".join(str(root) for name in harnesses(config) for root in roots(config, name))
        fix = f"if it is elsewhere, set archive.extra_roots in {config.places.config_file}"
        yield Finding("warning", f"no history in {looked or 'the configured sources'}", fix)


def _archive(config: Config) -> Iterator[Finding]:
    if holder := locks.stopped_holder(config.places.data):
        yield Finding("fault", holder.complaint, f"kill -CONT {holder.pid}")
    if not config.places.archive.exists():
        yield Finding("warning", "nothing has been imported yet", "pondpool sync")
        return
    archive = stats(config)
    yield Finding("ok", archive_summary(archive))
    for source in archive.sources:
        if source.skipped_records:
            unread = f"{counted(source.skipped_records, 'record')} kept but not understood"
            yield Finding("warning", f"{source.source}: {unread}")
    problems = [problem for problem in archive.problems if not problem.stops_all]
    for problem in problems[:_MOST_SHOWN]:
        yield Finding("warning", str(problem))
    if more := problems[_MOST_SHOWN:]:
        yield Finding("warning", f"{len(more)} more of these", "pondpool status")
    if archive.last_backup is not None:
        yield Finding("ok", f"backed up {ago(archive.last_backup)}")
    elif any(source.sessions for source in archive.sources):
        message = "no backup yet, and hosts delete old sessions: this may be the only copy"
        yield Finding("warning", message, "pondpool backup FILE")


def _index(config: Config) -> Iterator[Finding]:
    if not config.places.archive.exists() or locks.stopped_holder(config.places.data):
        return  # the archive's check has named the cause
    with closing(Catalog(config)) as catalog:
        behind = is_behind(config, catalog) or not config.places.catalog.exists()
    if not behind:
        yield Finding("ok", "level with the archive")
    elif all_running(config):
        yield Finding("warning", "behind the archive, or damaged", "if it lasts: pondpool verify")
    else:
        yield Finding("fault", "behind the archive, missing or damaged", "pondpool verify")


def _model(config: Config) -> Iterator[Finding]:
    if not config.vector.enabled:
        yield Finding("ok", download.offer())
        return
    download.load(config)
    yield Finding("ok", f"{download.model_name(config)} loads")


def _pond(config: Config) -> Iterator[Finding]:
    if is_managed := choose(config).mode == "managed":
        yield Finding("ok", f"found {binary.locate(config)}")
    run_once(config, lambda pipeline: pipeline.rows(SqlRequest("SELECT count(*) FROM sessions")))
    yield Finding("ok", "it answers")
    if is_managed:
        measure_once(config)
        yield from (Finding("warning", warning) for warning in sync.warnings(config))


def _permissions(config: Config) -> Iterator[Finding]:
    places = config.places
    secrets = [token.file for token in config.serve.tokens.values() if token.file]
    secrets += [places.config_file] if config.pond.headers else []
    findings = [_writable(places.data), _writable(places.state)]
    findings += map(_private, [places.data, places.state, *secrets])
    yield from [*filter(None, findings)] or [Finding("ok", "private to this user, and writable")]


def _writable(folder: Path) -> Finding | None:
    folder = _nearest_existing(folder)
    if not folder.is_dir():
        return Finding("fault", f"{folder} is no folder", "move it away, or set PONDPOOL_HOME")
    if os.access(folder, os.W_OK | os.X_OK):
        return None
    return Finding("fault", f"cannot write to {folder}", _shell("chmod", "u+rwx", folder))


def _private(path: Path) -> Finding | None:
    if not os.access(path, os.F_OK) or not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        return None
    return Finding("fault", f"{path} is open to other users", _shell("chmod", "-R", "go=", path))


def _disk(config: Config) -> Iterator[Finding]:
    folder = _nearest_existing(config.places.data)
    free, floor = shutil.disk_usage(folder).free, config.archive.min_free_mib << 20
    fix = f"free some space on the disk of {folder}, or lower archive.min_free_mib"
    if free < floor:
        yield Finding("fault", f"{size(free)} free: sync pauses below {size(floor)}", fix)
    elif free < 2 * floor:
        yield Finding("warning", f"{size(free)} free: sync will pause at {size(floor)}", fix)
    else:
        yield Finding("ok", f"{size(free)} free")


def _openclaw(config: Config) -> Iterator[Finding]:
    faults = checkup.faults(os.environ)
    if faults == []:
        yield Finding("ok", "the plugin is installed, and its tools are allowed")
    for problem, fix, fatal in faults or ():
        yield Finding("fault" if fatal else "warning", problem, fix)


def _running(config: Config) -> Iterator[Finding]:
    for process in all_running(config):
        name = f"{process.kind} (pid {process.pid})"
        if not process.responding:
            yield Finding("fault", f"{name} does not respond", f"kill -9 {process.pid}")
        elif process.version != __version__:
            yield Finding("warning", f"{name} still runs version {process.version}", "restart it")
        elif not process.faults:
            yield Finding("ok", f"{name} is healthy")
        for fault in process.faults:
            yield Finding("fault", f"{name}: {fault}", f"mend that, then: kill -HUP {process.pid}")


def _nearest_existing(path: Path) -> Path:
    return next(part for part in (path, *path.parents) if os.access(part, os.F_OK))


def _shell(*words: object) -> str:
    return shlex.join(map(str, words))
