"""What a managed pond has failed to take in, kept in the state folder for every pondpool to show.

pond calls a sync "ok" even where it skipped a source or could not read some files. It says so in
the JSON of `pond sync`, or in the log of `pond serve`. Of some sessions it says nothing, so its ids
are also compared with OpenClaw's own.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from pondpool.backends.pond import adapters
from pondpool.config import Config
from pondpool.contract.layouts.escape import counted
from pondpool.contract.notes import partial_note
from pondpool.contract.reports import Problem
from pondpool.files import private_folder, write_atomically
from pondpool.policy.redaction import Redactor
from pondpool.policy.scope import source_matches
from pondpool.registry import ALIASES, HARNESSES

NOTE = partial_note("pond has not taken in some sessions; `pondpool doctor` says which")

_WAY_OUT = (
    'run `pondpool import pond` and set pond.mode = "builtin": the built-in archive reads them, '
    "and keeps what only pond still holds"
)
_SESSIONS = "sessions.json"
_NAMED = 3
_LOGGED = re.compile(r"WARN pond::sync: (?:import: )?(.+) adapter=([\w-]+) (?:path|skipped_files)=")


class Adapter(msgspec.Struct, frozen=True):
    """An entry of `failed_adapters` or `degraded_adapters`."""

    name: str
    error: str | None = None
    skipped_files: int = 0
    unreadable_events: int = 0
    dropped_sessions: int = 0
    first_skip_reason: str | None = None
    first_unreadable_reason: str | None = None

    def __str__(self) -> str:
        counts = {
            "file": self.skipped_files,
            "record": self.unreadable_events,
            "session": self.dropped_sessions,
        }
        lost = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
        cause = self.error or self.first_skip_reason or self.first_unreadable_reason
        return ": ".join(filter(None, (f"could not read {lost or 'its source'}", cause)))


def note_adapters(config: Config, troubled: Iterable[Adapter]) -> list[Problem]:
    return [_note_adapter(config, adapter.name, str(adapter)) for adapter in troubled]


def note_log_line(config: Config, line: str) -> None:
    if found := _LOGGED.search(line):
        _note_adapter(config, found[2], found[1].removeprefix(found[2]).strip())


def note_sessions(config: Config, missing: Sequence[str]) -> None:
    """Replace the list of OpenClaw's sessions that pond lacks."""
    named = ", ".join([*missing[:_NAMED], *(["…"] if missing[_NAMED:] else [])])
    message = f"lacks {counted(len(missing), 'session')} of OpenClaw ({named}); {_WAY_OUT}"
    _save(config, _SESSIONS, [Problem("openclaw", "pond", message)] if missing else [])


def known(config: Config, since: float) -> list[Problem]:
    """The losses that stand. An adapter's is over once a sync that began `since` has none."""
    found = []
    for path in sorted(_folder(config).glob("*.json")):
        with suppress(OSError, msgspec.DecodeError):
            if path.name == _SESSIONS or path.stat().st_mtime >= since:
                found += msgspec.json.decode(path.read_bytes(), type=list[Problem])
    return found


def unread_harnesses(config: Config) -> list[str]:
    """Warn of history that pond is not set up to read. `sources` says that this is meant."""
    wanted = (name for name in HARNESSES if source_matches(config.sources, name))
    if not (names := adapters.unread(config, wanted)):
        return []
    return [
        f"pond does not read your sessions of {', '.join(names)}, so they cannot be found;"
        f" enable them with `pond adapters enable`, or {_WAY_OUT}"
    ]


def _note_adapter(config: Config, name: str, trouble: str) -> Problem:
    # pond's reason may quote the file.
    said = Redactor(config.redaction.patterns).redact(trouble)[:500]
    problem = Problem(ALIASES.get(name, name), f"pond's {name} adapter", f"{said}; see `pond sync`")
    _save(config, f"adapter-{re.sub('[^a-z-]', '', name)}.json", [problem])
    return problem


def _save(config: Config, file: str, problems: list[Problem]) -> None:
    with suppress(OSError):  # `doctor` reports a state folder that cannot be written
        write_atomically(private_folder(_folder(config)) / file, msgspec.json.encode(problems))


def _folder(config: Config) -> Path:
    return config.places.state / "pond-losses"
