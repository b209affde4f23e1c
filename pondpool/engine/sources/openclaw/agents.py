"""An agent's folder: where its transcripts are, and the list that gives their keys."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pondpool.engine.sources.base import BrokenRecord, SourceError
from pondpool.engine.sources.databases import database_stamp, open_database
from pondpool.engine.sources.finding import stamp
from pondpool.engine.sources.openclaw.database import list_sessions
from pondpool.engine.sources.openclaw.keys import Listing
from pondpool.engine.sources.values import decode, encodable, mapping, name

DATABASE = Path("agent", "openclaw-agent.sqlite")
INDEX = Path("sessions", "sessions.json")
LEFT_BY_UPGRADE = "session-sqlite-import-archive"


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
    return encodable(stem + found)


def agent_listing(agent: Path) -> tuple[Listing, str | None]:
    """The agent's sessions in both layouts, and what is wrong with `sessions.json`, if anything."""
    return _listing(agent, stamp(agent / INDEX), database_stamp(agent / DATABASE))


@lru_cache(maxsize=16)
def _listing(agent: Path, *stamps: str) -> tuple[Listing, str | None]:
    listing, fault = index_listing(agent)
    with suppress(OSError, SourceError), open_database(agent / DATABASE) as database:
        list_sessions(database, listing)  # the database's own unit reports a failure
    return listing, fault


def index_listing(agent: Path) -> tuple[Listing, str | None]:
    listing = Listing(encodable(agent.name))
    try:
        index = decode((agent / INDEX).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return listing, None
    except (OSError, BrokenRecord) as error:
        return listing, str(error)
    for key, entry in index.items():
        if name(key):
            listing.add_entry(key, mapping(entry))
    return listing, None
