"""An agent's folder: where its transcripts are, and the list that gives their keys."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from pondpool.files import well_formed
from pondpool.harnesses.base import BrokenRecord, SourceError
from pondpool.harnesses.databases import database_stamp, open_database
from pondpool.harnesses.discovery import entries, stamp
from pondpool.harnesses.openclaw.database import list_sessions
from pondpool.harnesses.openclaw.keys import Listing, decode_index
from pondpool.harnesses.values import name

_STORE_SETTING = r"""\bstore["']?\s*:\s*["']([^"'\n]*)\{agentId\}([^"'\n]*/[^"'\n]+)["']"""


class Agent(Struct, frozen=True):
    """One of the host's agents, and the places that hold its sessions."""

    id: str
    index: Path
    """`sessions.json`, which the transcripts are beside."""

    @property
    def database(self) -> Path:
        return self.index.parents[1] / "agent" / "openclaw-agent.sqlite"

    @property
    def folders(self) -> tuple[Path, Path]:
        return self.index.parent, self.index.parents[1] / "session-sqlite-import-archive"


def find_agents(root: Path) -> list[Agent]:
    """An agent whose store was moved comes twice, as it may have history in both places."""
    usual = (_agent_in(Path(entry.path)) for entry in entries(root / "agents"))
    return list({agent.index.parent: agent for agent in (*usual, *_moved(root))}.values())


def owner_of(root: Path, path: Path) -> Agent:
    moved = (one for one in _moved(root) if path == one.database or path.parent in one.folders)
    return next(moved, None) or _agent_in(path.parents[1])


def _agent_in(folder: Path) -> Agent:
    return Agent(well_formed(folder.name), folder / "sessions" / "sessions.json")


def _moved(root: Path) -> Iterator[Agent]:
    """Follow `session.store`, the one setting whose value holds `{agentId}` in a folder's name."""
    with suppress(OSError, RuntimeError, ValueError):
        settings = (root / "openclaw.json").read_text(encoding="utf-8", errors="replace")
        for before, after in re.findall(_STORE_SETTING, settings):
            above, _, prefix = before.rpartition("/")
            suffix, _, rest = after.partition("/")
            for entry in entries(root / Path(above).expanduser()):
                if named := re.fullmatch(f"{re.escape(prefix)}(.+){re.escape(suffix)}", entry.name):
                    yield Agent(well_formed(named[1]), Path(entry.path, rest))


def transcript_name(file: str) -> str | None:
    """The name that a transcript had while it was live, or None for any other file."""
    if file.startswith("archive-tier."):  # set aside by an upgrade, and in no database
        file = file.removeprefix("archive-tier.").rpartition(".imported-")[0]
    stem, found, suffix = file.partition(".jsonl")
    if not found or ".checkpoint." in stem or stem.endswith(".trajectory"):
        return None
    if suffix and not re.fullmatch(
        r"\.zst|\.(?:reset|deleted)\.(?!.*\.(?:bak|tmp|lock)).+", suffix
    ):
        return None
    return well_formed(stem + found)


def agent_listing(agent: Agent) -> tuple[Listing, str | None]:
    """The agent's sessions in both layouts, and what is wrong with `sessions.json`, if anything."""
    return _listing(agent, stamp(agent.index), database_stamp(agent.database))


@lru_cache(maxsize=16)
def _listing(agent: Agent, *stamps: str) -> tuple[Listing, str | None]:
    listing, fault = index_listing(agent)
    with suppress(OSError, SourceError), open_database(agent.database) as database:
        list_sessions(database, listing)  # the database's own unit reports a failure
    return listing, fault


def index_listing(agent: Agent) -> tuple[Listing, str | None]:
    listing = Listing(agent.id)
    try:
        index = decode_index(agent.index.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return listing, None
    except (OSError, BrokenRecord) as error:
        return listing, str(error)
    for key, entry in index.items():
        if name(key):
            listing.add_entry(key, entry)
    return listing, None
