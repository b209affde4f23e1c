"""OpenClaw, in both its layouts: JSONL files listed in `sessions.json`, and SQLite."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from pondpool.contract.reports import Problem, Watch
from pondpool.harnesses.base import FileStream, Parser, RowStream, Unit
from pondpool.harnesses.databases import SIDE_FILES, database_stamp, open_database
from pondpool.harnesses.discovery import entries, head, stamp
from pondpool.harnesses.openclaw.agents import (
    Agent,
    agent_listing,
    find_agents,
    index_listing,
    owner_of,
    transcript_name,
)
from pondpool.harnesses.openclaw.database import database_streams, has_transcripts
from pondpool.harnesses.openclaw.parser import OpenClawParser, id_of
from pondpool.harnesses.values import instant, name


class OpenClaw:
    """Finds the sessions of each of OpenClaw's agents. A root is the host's state folder."""

    name = "openclaw"

    def watches(self, root: Path) -> list[Watch]:
        usual = root / "agents"
        folders = [usual]
        for agent in find_agents(root):
            sessions = agent.index.parent
            if sessions.is_relative_to(usual):  # a watch does not follow links by itself
                folders += filter(os.path.islink, (sessions.parent, sessions))
            elif sessions.is_dir():
                folders.append(sessions)
        return [Watch(str(folder)) for folder in folders]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        given = set(changed or ())
        for agent in find_agents(root):
            paths = set(agent.index.parents) if changed is None else given
            database = agent.database
            triggers = {*database.parents, *(Path(f"{database}{end}") for end in SIDE_FILES)}
            if paths & triggers and stamp(database):
                yield Unit(database, database_stamp(database))
            for folder in agent.folders:
                yield from _file_units(agent, folder, paths)

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream | RowStream | Problem]:
        agent = owner_of(root, unit.path)
        if unit.path == agent.database:
            yield from _row_streams(agent)
        elif unit.path != agent.index:
            yield from _file_streams(agent, unit.path)
        elif fault := agent_listing(agent)[1]:
            consequence = "New sessions have no key until it is mended: run `openclaw doctor`"
            yield Problem(self.name, str(unit.path), f"{fault}. {consequence}")

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return OpenClawParser(session_id, state)


HARNESS = OpenClaw()


def current_key(roots: Iterable[Path], session_id: str, agent_id: str | None) -> str | None:
    """The key under which the host lists a session at this moment."""
    for root in roots:
        for agent in find_agents(root):
            if agent_id in (None, agent.id) and (key := agent_listing(agent)[0].key(session_id)):
                return key
    return None


def _file_units(agent: Agent, folder: Path, changed: set[Path]) -> Iterator[Unit]:
    """The index is rewritten at every turn, so a file's stamp holds only its own part of it."""
    if changed.isdisjoint({agent.index, folder, *folder.parents}):
        files = sorted(path.name for path in changed if path.parent == folder and path.is_file())
    else:
        try:
            files = [entry.name for entry in entries(folder) if not entry.is_dir()]
        except OSError:
            yield Unit(agent.index, "unreadable")  # opening it says why
            return
    if agent.index.name in files:
        yield Unit(folder / agent.index.name, stamp(folder / agent.index.name))
    listing, prefix = None, f"{folder}/"
    for file in files:
        if (live := transcript_name(file)) and (written := stamp(prefix + file)):
            listing = listing or agent_listing(agent)[0]
            yield Unit(prefix + file, f"{written} {listing.version(id_of(live), live)}")


def _file_streams(agent: Agent, path: Path) -> Iterator[FileStream]:
    first = list(islice(head(path), 3))
    if not first:
        return  # the header, which names the session, is still to come
    header = next((entry for entry in first if entry.get("type") == "session"), {})
    live = transcript_name(path.name) or ""
    session_id = name(header.get("id")) or id_of(live)
    yield FileStream(
        session_id=session_id,
        # The header outlasts a rename, and differs when a reset starts a file with the same id.
        name=f"{live} {instant(header.get('timestamp')) or 0}",
        facts=agent_listing(agent)[0].facts(session_id, live, deleted=".deleted." in path.name),
        path=path,
    )


def _row_streams(agent: Agent) -> Iterator[RowStream]:
    listing, _ = index_listing(agent)
    with open_database(agent.database) as database:
        # Some releases keep transcripts in files, and only their other state in this database.
        if has_transcripts(database) or not stamp(agent.index):
            yield from database_streams(database, listing)
