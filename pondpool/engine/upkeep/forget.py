"""Erase history for good.

`plan` only reads. `carry_out` commits the digests of what is to go, and the rest is an ordinary
derivation, which any process finishes if this one is killed.
"""

import os
from contextlib import closing
from functools import reduce

from msgspec import Struct, field

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.ids import ambiguous_short_id, short_id
from pondpool.engine import projects
from pondpool.engine.archive import erasures, forgotten, locks
from pondpool.engine.archive.database import explained
from pondpool.engine.archive.store import Archive, ArchivedSession, printable, unknown_session
from pondpool.engine.catalog.reader import Catalog, id_key
from pondpool.engine.catalog.redact import merge
from pondpool.engine.sync.writer import Writer
from pondpool.engine.upkeep.backup import known_backups
from pondpool.engine.upkeep.drafts import clear_abandoned
from pondpool.engine.upkeep.kin import Family
from pondpool.engine.upkeep.selection import ForgetRule, Needle, Probe, Selection, select
from pondpool.harnesses.events import Facts, Message
from pondpool.harnesses.prompt_history import UNATTRIBUTED
from pondpool.registry import CHATS

_REPEATS = "repeats the text; --matching erases those too"
_ELSEWHERE = "on another machine; its archive erases this when it imports a backup of this one"
_MESSAGES = """
    SELECT d.archived, m.message_id, m.timestamp, m.role, coalesce(m.copy_of, m.id)
    FROM message m JOIN derivation d ON d.session = m.session
"""


class ForgetRequest(Struct, frozen=True):
    """What to forget. `session` and `project` say where; at most one of the others says what."""

    session: str | None = None
    project: str | None = None
    before: int | None = None
    message: str | None = None
    matching: str | None = None


class Leftover(Struct, frozen=True):
    """Something that may still hold what was forgotten."""

    kind: str
    name: str
    note: str


class ForgetPlan(Struct):
    """What goes from each session, what no session may hold, and what stays."""

    selections: list[Selection] = field(default_factory=list)
    everywhere: set[bytes] = field(default_factory=set)
    remains: list[Leftover] = field(default_factory=list)


def plan(config: Config, request: ForgetRequest) -> ForgetPlan:
    with explained(config.places.data):
        archive = Archive.existing(config.places.archive)
        if archive is None:
            if request.session:
                raise unknown_session(request.session)
            return ForgetPlan()
        with closing(archive), archive.db, closing(Catalog(config)) as catalog, catalog.snapshot():
            sessions = _sessions(archive, catalog, request)
            if request.message:
                rules = _message_rules(archive, catalog, sessions, printable(request.message))
            else:
                rule = ForgetRule(
                    request.before, Needle(request.matching) if request.matching else None
                )
                rules = dict.fromkeys(sessions, rule)
            family = Family(archive, catalog, rules)
            if request.message:
                family.take_originals()
            family.take_copies()
            made = ForgetPlan([found for found in family.selections.values() if found.digests])
            for found in made.selections:
                made.everywhere |= family.gone(found) | found.marks
                found.messages -= found.prompts - _shown_prompts(catalog, found)
            if made.selections:
                made.remains = _remains(config, archive, made) + _quotations(family)
                is_everywhere = request.matching and not (request.session or request.project)
                if request.message:
                    made.remains += _quotations_elsewhere(archive, family)
                elif not is_everywhere:
                    made.remains += _relatives(family)
    return made


def carry_out(config: Config, made: ForgetPlan) -> list[Leftover]:
    """Erase what the plan selects. Return any leftovers beyond those that the plan lists."""
    data = config.places.data
    clear_abandoned(config.places)
    with explained(data), locks.syncing(data), closing(Writer(config)) as writer:
        with writer.batch() as batch:
            sessions = {selection.archived: selection.digests for selection in made.selections}
            erasures.record(config.places, batch.archive, sessions, made.everywhere)
            for selection in made.selections:
                _record(batch.archive, selection)
            forgotten.add(batch.archive, forgotten.EVERY_SESSION, made.everywhere)
            for archived in batch.archive.sessions("session_id GLOB ?", f"*{UNATTRIBUTED}"):
                batch.archive.redo(archived.id)  # their prompts may repeat any session's
            batch.archive.set_meta("erasure", "all")
        writer.settle()
        if batch.archive.meta("erasure"):
            note = "a reader is still in the databases' logs; the next sync empties them"
            return [Leftover("log", printable(data), note)]
    return []


def _shown_prompts(catalog: Catalog, found: Selection) -> set[str]:
    """Find the prompts that count as messages, since no transcript holds them."""
    sql = f"{_MESSAGES} WHERE d.archived = ?"
    rows = catalog.db.execute(sql, (found.archived.id,)) if found.prompts else ()
    return found.prompts.intersection(row[1] for row in rows)


def _record(archive: Archive, selection: Selection) -> None:
    session = selection.archived.id
    forgotten.add(archive, session, selection.digests)
    for generation in selection.unfinished:
        archive.set_unfinished(generation, b"")
    for block in selection.damaged:
        archive.scrub_block(block, b"")
    archive.redo(session)


def _sessions(archive: Archive, catalog: Catalog, request: ForgetRequest) -> list[ArchivedSession]:
    sessions = archive.sessions()
    if request.session:
        named = archive.find_session(request.session)
        parts = archive.starting_with(f"{named.session_id}/")  # Claude Code's subagents
        sessions = [named, *(archived for archived in parts if archived.harness == named.harness)]
    if request.project:
        derived = projects.places(catalog.db)
        rows = dict(catalog.db.execute("SELECT archived, session FROM derivation"))
        known = {
            archived.id: derived.get(rows.get(archived.id, 0))
            or projects.Place.of(reduce(merge, archive.stream_facts(archived.id), Facts()))
            for archived in archive.sessions()
        }
        within = projects.in_folder(request.project, known)
        sessions = [archived for archived in sessions if archived.id in within]
    return sessions


def _message_rules(
    archive: Archive, catalog: Catalog, sessions: list[ArchivedSession], message_id: str
) -> dict[ArchivedSession, ForgetRule]:
    """Make the rules that pick a message, and its copies in forks."""
    within = {archived.id: archived for archived in sessions}
    rows = catalog.db.execute(f"{_MESSAGES} WHERE m.id_key = ?", (id_key(message_id),))
    named = [row for row in rows if row[0] in within and message_id in (row[1], short_id(row[1]))]
    if not named:
        raise RecallError(
            "not_found", f"message not found: {message_id}; give the id that search shows"
        )
    if len(spellings := sorted({row[1] for row in named})) > 1:
        raise ambiguous_short_id(message_id, spellings)
    if len({row[4] for row in named}) > 1:
        names = ", ".join(within[row[0]].qualified for row in named[:20])
        raise RecallError(
            "invalid", f"several sessions have a message {message_id}; name one of {names} too"
        )

    def rule(known_as: str, timestamp: int, role: str) -> ForgetRule:
        ids = (known_as, known_as.rpartition("~")[0])  # a rewrite's message may have a spare id

        def picks(message: Message) -> bool:
            is_then = message.timestamp == timestamp or not ids[1]
            return message.message_id in ids and message.role == role and is_then

        return ForgetRule(picks=picks)

    family = catalog.db.execute(f"{_MESSAGES} WHERE m.id = ?1 OR m.copy_of = ?1", (named[0][4],))
    return {archive.session(row[0]): rule(*row[1:4]) for row in family}


def _remains(config: Config, archive: Archive, made: ForgetPlan) -> list[Leftover]:
    locations = dict.fromkeys(
        (generation.where, generation.machine, generation.location)
        for selection in made.selections
        for generation in archive.generations(selection.archived.id)
    )
    remains = [
        Leftover("source", where, _ELSEWHERE if machine else "the harness's own copy")
        for where, machine, location in locations
        if machine or os.path.lexists(location)
    ]
    remains += [
        Leftover("source", where, "the file that you imported, and the service's own copy")
        for where, machine, _ in locations
        if where in CHATS and not machine  # an export is known by its harness's name alone
    ]
    remains += [
        Leftover("backup", printable(path), "made before now" if path.exists() else "since moved")
        for path in known_backups(config)
    ]
    remains += [
        Leftover("damaged archive", printable(path), "was set aside by verify; delete it")
        for path in sorted(config.places.data.glob("archive.damaged-*"))
    ]
    return remains


def _quotations(family: Family) -> list[Leftover]:
    remains: list[Leftover] = []
    for found in family.selections.values():
        quoting = sorted(found.quoting - found.messages)
        remains += (Leftover("message", name, _REPEATS) for name in quoting)
        for place in dict.fromkeys(found.mentions):
            name = f"{found.archived.session_id}, {place}"
            remains.append(Leftover("record", name, _REPEATS))
    return remains


def _quotations_elsewhere(archive: Archive, family: Family) -> list[Leftover]:
    """Find unrelated sessions that had the message pasted into them, or recalled it."""
    starts = {start for found in family.selections.values() for start in found.probes}
    rules = [ForgetRule(needle=probe) for probe in map(Probe, starts) if probe.is_telling]
    strangers = (archived for archived in archive.sessions() if archived not in family.selections)
    quoting = (select(archive, archived, rule).messages for archived in strangers for rule in rules)
    return [Leftover("message", name, _REPEATS) for name in sorted(set[str]().union(*quoting))]


def _relatives(family: Family) -> list[Leftover]:
    whole = {archived for archived, found in family.selections.items() if found.is_whole}
    notes = {
        archived.session_id: note
        for archived, note in family.notes.items()
        if archived not in whole
    }
    return [Leftover("session", *note) for note in sorted(notes.items())]
