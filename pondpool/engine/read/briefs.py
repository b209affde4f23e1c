"""Make briefs: of one session, or of each day's share of many.

Files and commits are in the catalog's own columns, and steps are read from the end. So a brief
loads little more than the prompts, however long the session is.
"""

from collections.abc import Iterator
from datetime import date
from itertools import groupby
from typing import Any

import apsw
from msgspec.structs import replace

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import (
    Brief,
    ChangedFile,
    Commit,
    Quote,
    Report,
    Session,
    SessionList,
    speech,
)
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import session_row
from pondpool.engine.read.work import END, PROMPTS, SessionWork
from pondpool.work import brief as rules
from pondpool.work.calls import as_call
from pondpool.work.steps import steps_backwards

_ANSWERS = "turn IS NOT NULL AND role = 'assistant'"
_ANSWER_CHARS = 400
_MOST_ERRORS = 3


class Briefs:
    """Lives for one call, inside one snapshot. What is out of scope does not exist for it."""

    def __init__(self, catalog: Catalog, ids: Ids) -> None:
        self._catalog = catalog
        self._db = catalog.db
        self._ids = ids

    def whole(self, given: str) -> Brief:
        row, _ = self._ids.session_or_message(given)
        work = SessionWork(self._catalog, self._ids, row, "NOT rewound")
        brief = self._short(session_row(self._db, row), work)
        asked = list(work.messages(only=PROMPTS, backwards=True))
        latest = rules.latest(asked)
        if latest and brief.goal and latest.message_id == brief.goal.message_id:
            latest = None
        shown = " ".join(each.text for each in (brief.goal, latest) if each)
        return replace(brief, latest=latest, rules=tuple(rules.rules(asked, shown)))

    def short(self, row: int) -> Brief:
        """A brief without rules or the latest prompt, for which every prompt would be read."""
        work = SessionWork(self._catalog, self._ids, row, "NOT rewound")
        return self._short(session_row(self._db, row), work)

    def report(self, request: SearchRequest, listing: SessionList) -> Report:
        """Cover the newest of the listed sessions. A subagent's work is told by its parent."""
        is_named = request.session_id or "/" in (request.source_agent or "")
        found = [
            (row, session)
            for session in listing.sessions
            for row in self._rows_of(session, subagents=bool(is_named))
        ]
        briefs = [
            brief
            for row, session in found[: request.limit]
            for brief in self._days(row, session, request)
        ]
        briefs.sort(key=lambda brief: brief.ended or 0, reverse=True)
        return Report(tuple(briefs), max(len(found) - request.limit, 0), notes=listing.notes)

    def _rows_of(self, session: Session, *, subagents: bool) -> list[int]:
        rows = self._db.execute(
            "SELECT id FROM session WHERE (session_id, source_agent, project) = (?, ?, ?)"
            " AND (? OR source_agent NOT LIKE '%/subagent')",
            (session.session_id, session.source_agent, session.project, subagents),
        )
        return [row for (row,) in rows if self._ids.sees(row)]

    def _days(self, row: int, session: Session, request: SearchRequest) -> Iterator[Brief]:
        own = "NOT rewound AND copy_of IS NULL"
        if request.branch:
            own += f" AND branch = {apsw.format_sql_value(request.branch)}"
        within = SessionWork(self._catalog, self._ids, row, own).where
        times: list[Any] = self._db.execute(
            f"SELECT timestamp FROM message WHERE {within} AND timestamp >= ? AND timestamp < ?"
            " ORDER BY timestamp",
            (request.since or 0, request.until or END),
        ).fetchall()
        for day, members in groupby(times, lambda each: date.fromtimestamp(each[0] // 1000)):
            spell = [time for (time,) in members]
            on_day = f"{own} AND timestamp BETWEEN {spell[0]} AND {spell[-1]}"
            brief = self._short(session, SessionWork(self._catalog, self._ids, row, on_day))
            if brief.goal or brief.answer or brief.files or brief.commits or brief.check:
                yield replace(brief, day=day.isoformat())

    def _short(self, session: Session, work: SessionWork) -> Brief:
        started, ended, prompts, first, last = self._db.execute(
            f"SELECT min(timestamp), max(timestamp), count(*) FILTER (WHERE {PROMPTS}),"
            f" min(position), max(position) FROM message WHERE {work.where}"
        ).get
        span = (first or 0, (last or 0) + 1)
        check, errors = rules.standing(steps_backwards(work.messages(*span, backwards=True)))
        return Brief(
            session=session,
            started=started,
            ended=ended,
            branch=self._branch(work),
            prompts=prompts,
            goal=rules.goal(work.messages(*span, only=PROMPTS)),
            files=self._files(work, session.cwd),
            commits=self._commits(work),
            check=as_call(check) if check else None,
            errors=tuple(map(as_call, errors[:_MOST_ERRORS])),
            answer=next(self._answers(work, *span), None),
        )

    def _branch(self, work: SessionWork) -> str | None:
        commonest: str | None = self._db.execute(
            f"SELECT branch FROM message WHERE {work.where} AND branch IS NOT NULL"
            " GROUP BY 1 ORDER BY branch = 'HEAD', count(*) DESC LIMIT 1"
        ).get
        return commonest

    def _answers(self, work: SessionWork, start: int, end: int) -> Iterator[Quote]:
        for message in work.messages(start, end, only=_ANSWERS, backwards=True):
            yield rules.quote(message.message_id, speech(message.parts), _ANSWER_CHARS)

    def _files(self, work: SessionWork, folder: str | None) -> tuple[ChangedFile, ...]:
        """The project's own files come first, and among them those that were changed most."""
        rows = self._db.execute(
            "SELECT message_id, path, count(*), max(position) FROM message"
            f" CROSS JOIN file ON file.message = message.id WHERE {work.where} AND action != 'read'"
            " GROUP BY path ORDER BY instr(path, ?) != 1, 3 DESC, 4 DESC",
            (folder or "",),
        )
        return tuple(
            ChangedFile(message_id, path.removeprefix(f"{folder}/"), edits)
            for message_id, path, edits, _ in rows
        )

    def _commits(self, work: SessionWork) -> tuple[Commit, ...]:
        rows = self._db.execute(
            "SELECT message_id, value ->> 0, value ->> 1, value ->> 2"
            f" FROM message CROSS JOIN json_each(commits) WHERE {work.where}"
            " AND commits IS NOT NULL ORDER BY position, key"
        )
        # A commit that was amended or rebased is printed again, with another hash.
        by_subject: dict[str, Commit] = {}
        for commit in (Commit(*row) for row in rows):
            by_subject.pop(commit.subject, None)
            by_subject[commit.subject] = commit
        return tuple(by_subject.values())
