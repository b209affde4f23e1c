"""Search pond within one scope.

pond's own search is the fast way, but it filters by a substring of the project and by whole UTC
days. It is used where those select exactly what was asked for. Otherwise the ranking is done in
SQL, over a list of the sessions in scope.
"""

import os
import re
from collections.abc import Collection, Mapping
from datetime import datetime

import attrs
import msgspec
from msgspec import Struct

from pondpool.backends.pond import codec, hits
from pondpool.backends.pond.connection import Connection, text_of
from pondpool.backends.pond.directory import Directory, Entry
from pondpool.backends.pond.hits import Found, Group, Results
from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Hit, HitGroup, Role, SearchAnswer, SessionList
from pondpool.contract.scope import Scope
from pondpool.contract.times import as_iso
from pondpool.policy.redaction import Redactor
from pondpool.policy.scope import source_matches

_DAY = 86_400_000
_SNIPPET_CHARS = 600
_TITLE_CHARS = 100
_HITS_SHOWN = 5  # for each session
_LEFT_OUT = "Subagent, cron and hook sessions are left out; name one in source_agent or session_id."


class _Ranked(Struct):
    """A match, with the count of all matches."""

    session_id: str
    message_id: str
    role: Role
    timestamp: datetime
    score: float
    total: int


class _Text(Struct):
    """A message's speech."""

    session_id: str
    message_id: str
    search_text: str


class _Size(Struct):
    """How many messages a session has; with no id, all the sessions that are not shown."""

    session_id: str | None
    total: int


class _Span(Struct):
    """The extent of a listed session, with the count of all that pass."""

    session_id: str
    spoken: int
    started: datetime
    ended: datetime
    total: int


@attrs.frozen
class Search:
    """One search of pond."""

    pond: Connection
    directory: Directory
    redactor: Redactor
    scope: Scope
    request: SearchRequest

    async def answer(self) -> SearchAnswer | SessionList:
        await self.directory.refresh(self.pond)
        passing = _passing(self.request, self.directory.within(self.scope))
        if not self.request.query:
            return await self._listing(passing)
        # As pond has it, these are searched only when asked for.
        named = self.request.session_id or "/" in (self.request.source_agent or "")
        wanted = {name: e for name, e in passing.items() if named or "/" not in e.source_agent}
        notes = (_LEFT_OUT,) if len(wanted) < len(passing) else ()
        if not wanted:
            return SearchAnswer((), 0, 0, notes=notes)
        results = await self._by_pond(passing, wanted) or await self._by_sql(wanted)
        groups = await self._shown(results.groups)
        return SearchAnswer(groups, results.matched, results.searchable, notes=notes)

    async def _by_pond(
        self, passing: Mapping[str, Entry], wanted: Mapping[str, Entry]
    ) -> Results | None:
        request = self.request
        filters = self._filters_for(passing)
        # pond credits a hit in `parent/child` to `parent`.
        if filters is None or any("/" in name for name in wanted):
            return None
        arguments = {
            "query": request.query,
            "mode": request.mode or "fts",
            "sort_by": request.sort_by,
            "limit": request.limit,
            "from_date": None if request.since is None else as_iso(request.since)[:10],
            "to_date": None if request.until is None else as_iso(request.until - 1)[:10],
        }
        result = await self.pond.answered("pond_search", arguments | filters)
        return hits.parse(text_of(result), wanted)

    def _filters_for(self, passing: Mapping[str, Entry]) -> dict[str, str | None] | None:
        """Arguments with which pond selects those sessions and no others, if there are any."""
        request, known = self.request, self.directory.entries
        if request.role or any((time or 0) % _DAY for time in (request.since, request.until)):
            return None
        if request.session_id:
            return {"session_id": request.session_id}
        is_kind = "/" in (request.source_agent or "")
        if len(passing) == len(known) and not is_kind:
            return {}
        sources = {entry.source_agent for entry in passing.values()}
        families = sources if is_kind else {source.partition("/")[0] for source in sources}
        source = families.pop() if len(families) == 1 else None
        prefix = os.path.commonprefix([entry.project for entry in passing.values()])  # noqa: RUF071
        project = max(prefix, request.project or "", key=len)
        selected = sum(
            project in entry.project and source_matches([source or "*"], entry.source_agent)
            for entry in known.values()
        )
        if selected > len(passing) or (is_kind and source is None):
            return None
        return {"project": project or None, "source_agent": source}

    async def _by_sql(self, wanted: Mapping[str, Entry]) -> Results:
        request = self.request
        if request.mode == "vector":
            raise RecallError(
                "invalid",
                "pond cannot hold a search by meaning to this scope, role or span of time; "
                'use mode="fts", or name a session_id',
            )
        match = {"column": "search_text", "terms": " ".join(re.findall(r"\w+", request.query))}
        ranked = await self.pond.select(
            _Ranked,
            "SELECT session_id, message_id, role, timestamp, _score AS score,"
            " count(*) OVER () AS total"
            " FROM fts('messages', "
            f"{codec.literal(msgspec.json.encode({'match': match}).decode())})"
            f" WHERE {self._condition(wanted)} ORDER BY score DESC, session_id, message_id"
            f" LIMIT {max(50, 5 * request.limit)}",
        )
        groups = _grouped(ranked, wanted)[: request.limit]
        if request.sort_by == "recency":
            groups.sort(key=lambda group: -max(found.timestamp for found in group.found))
        shown = codec.one_of("session_id", (group.entry.session_id for group in groups))
        counted = await self.pond.select(
            _Size,
            "SELECT shown AS session_id, count(*) AS total FROM"
            f" (SELECT CASE WHEN {shown} THEN session_id END AS shown FROM messages"
            f" WHERE search_text IS NOT NULL AND {self._condition(wanted)}) AS m GROUP BY shown",
        )
        sizes = {row.session_id: row.total for row in counted}
        for group in groups:
            group.messages = sizes.get(group.entry.session_id, 0)
        return Results(groups, ranked[0].total if ranked else 0, sum(sizes.values()))

    def _condition(self, sessions: Collection[str]) -> str:
        request = self.request
        conditions = [codec.one_of("session_id", sessions)]
        if request.since is not None:
            conditions.append(f"timestamp >= {codec.moment(request.since)}")
        if request.until is not None:
            conditions.append(f"timestamp < {codec.moment(request.until)}")
        if request.role:
            conditions.append(f"role = {codec.literal(request.role)}")
        return " AND ".join(conditions)

    async def _shown(self, groups: list[Group]) -> tuple[HitGroup, ...]:
        by_time = self.request.sort_by == "recency"
        for group in groups:
            group.found.sort(key=lambda found: -(found.timestamp if by_time else found.score))
            del group.found[_HITS_SHOWN:]
        await self._fetch_texts(groups)
        return tuple(
            HitGroup(g.entry.as_row(g.messages), tuple(map(self._hit, g.found)), g.matched)
            for g in groups
        )

    async def _fetch_texts(self, groups: list[Group]) -> None:
        """A window may cut a secret in half, so that it is not redacted. Get those texts whole."""
        lacking = {
            (group.entry.session_id, found.message_id): found
            for group in groups
            for found in group.found
            if found.text is None
        }
        if not lacking:
            return
        sessions, messages = zip(*lacking, strict=True)
        for row in await self.pond.select(
            _Text,
            "SELECT session_id, message_id, search_text FROM messages WHERE search_text IS NOT NULL"
            f" AND {codec.one_of('session_id', sessions)}"
            f" AND {codec.one_of('message_id', messages)}",
        ):
            if found := lacking.get((row.session_id, row.message_id)):
                found.text = row.search_text

    def _hit(self, found: Found) -> Hit:
        text = self.redactor.redact(found.text or "")
        start = _snippet_start(text, self.request.query)
        snippet = text[start : start + _SNIPPET_CHARS]
        after = len(text) - start - len(snippet)
        return Hit(
            found.message_id, found.role, found.timestamp, found.score, snippet, start, after
        )

    async def _listing(self, sessions: Mapping[str, Entry]) -> SessionList:
        spans = await self.pond.select(
            _Span,
            "SELECT session_id, count(*) AS spoken, min(timestamp) AS started,"
            " max(timestamp) AS ended, count(*) OVER () AS total FROM messages"
            f" WHERE search_text IS NOT NULL AND {self._condition(sessions)}"
            f" GROUP BY session_id ORDER BY ended DESC, session_id LIMIT {self.request.limit}",
        )
        spans.sort(key=lambda span: (-span.ended.timestamp(), span.session_id))
        prompts = await self.pond.select(
            _Text,
            "SELECT * FROM (SELECT session_id, message_id, search_text, row_number() OVER"
            " (PARTITION BY session_id ORDER BY timestamp, message_id) AS place FROM messages"
            " WHERE role = 'user' AND search_text IS NOT NULL"
            f" AND {codec.one_of('session_id', (s.session_id for s in spans))})"
            " AS m WHERE place = 1",
        )
        titles = {p.session_id: self.redactor.redact(p.search_text)[:_TITLE_CHARS] for p in prompts}
        listed = (
            msgspec.structs.replace(
                sessions[span.session_id].as_row(span.spoken),
                title=titles.get(span.session_id),
                started=codec.milliseconds(span.started),
                ended=codec.milliseconds(span.ended),
            )
            for span in spans
        )
        return SessionList(tuple(listed), spans[0].total if spans else 0)


def _passing(request: SearchRequest, sessions: Mapping[str, Entry]) -> Mapping[str, Entry]:
    if not (request.project or request.session_id or request.source_agent):
        return sessions
    sources = [(request.source_agent or "*").rstrip("/")]
    return {
        name: entry
        for name, entry in sessions.items()
        if request.session_id in (None, name)
        and (request.project or "") in entry.project
        and source_matches(sources, entry.source_agent)
    }


def _grouped(ranked: list[_Ranked], sessions: Mapping[str, Entry]) -> list[Group]:
    best = max((row.score for row in ranked), default=0) or 1
    groups: dict[str, Group] = {}
    for row in sorted(ranked, key=lambda row: (-row.score, row.session_id, row.message_id)):
        group = groups.setdefault(row.session_id, Group(sessions[row.session_id], [], 0))
        when = codec.milliseconds(row.timestamp)
        group.found.append(Found(row.message_id, row.role, when, row.score / best))
        group.matched += 1
    return list(groups.values())


def _snippet_start(text: str, query: str) -> int:
    """Where a window starts that shows the longest of the query's words."""
    if len(text) <= _SNIPPET_CHARS:
        return 0
    words = sorted(re.findall(r"\w+", query), key=len, reverse=True)
    places = (re.search(re.escape(word), text, re.IGNORECASE) for word in words)
    place = next((found.start() for found in places if found), 0)
    return max(0, min(place - _SNIPPET_CHARS // 3, len(text) - _SNIPPET_CHARS))
