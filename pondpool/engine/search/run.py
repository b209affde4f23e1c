"""One search, from its plan to its answer."""

import heapq
from collections.abc import Callable, Mapping

import msgspec
from tantivy import Query

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import HitGroup, SearchAnswer
from pondpool.engine import weights
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.rows import session_row
from pondpool.engine.search import asking, clauses, ranking, showing, snippets
from pondpool.engine.search.dates import DAY_MS, named_span
from pondpool.engine.search.domain import Domain
from pondpool.engine.search.gathering import Gathering
from pondpool.engine.search.plan import make_plan
from pondpool.engine.search.query import parse
from pondpool.engine.search.ranking import Match, Stretch

_TOPICAL_WORDS = 8
_QUESTION_WORDS = 3
_MOST_REPLIES = 16
_SESSIONS = """
    SELECT id, spoken, stretches, source_agent, coalesce(repo, cwd) FROM session
    WHERE id IN (SELECT value FROM json_each(?))
"""


class Run:
    def __init__(
        self, catalog: Catalog, domain: Domain, request: SearchRequest, now: int, repo: str | None
    ) -> None:
        self._catalog = catalog
        self._domain = domain
        self._request = request
        self._now = now
        self._repo = repo
        self._wanted = parse(request.query)
        self._span = named_span(request.query, now)
        self._plan = make_plan(self._wanted, domain)
        self._gathering = Gathering(domain, self._plan)
        self._sessions: dict[int, tuple[int, int, str, str | None]] = {}

    def answer(self, meaning: Mapping[int, float] | None, notes: list[str]) -> SearchAnswer:
        """`meaning` has the nearest messages' scores, unless this is a search by words alone."""
        by_words = meaning is None or self._request.mode == "hybrid"
        matched = self._gathering.count() if by_words and self._plan.words else 0
        by_score = self._request.sort_by == "relevance"
        if matched:
            self._gather_best(matched) if by_score else self._gather_newest(matched)
        if meaning:
            self._gather_nearest(meaning, by_words)
        matches = ranking.without_copies(self._gathering.matches.values())
        echoes = asking.echoes(self._catalog, matches, self._wanted, self._now)
        for echo in echoes:
            echo.said, echo.work, echo.meaning = (
                weights.ECHO * score for score in (echo.said, echo.work, echo.meaning)
            )
        credit = ranking.lent_credit(matches)
        if by_score and matched > showing.most_hits(self._request.limit):
            matches = ranking.without_copies(matches + self._replies(credit))
        ranking.score_turns(matches, credit, self._span)
        ranked, rows = self._by_score(matches) if by_score else self._by_time(matches)
        if echoes and by_score:
            ranking.put_last(ranked, {echo.id for echo in echoes})
        chosen = showing.choose(ranked, self._request.limit, by_score=by_score)
        needles = snippets.needles((word.unit, word.weight) for word in self._plan.words)
        hits, marked = showing.hits(self._catalog, chosen, rows, needles)
        counts = self._gathering.count_in(list(hits)) if matched and hits else {}
        return SearchAnswer(
            groups=tuple(
                HitGroup(
                    session=session_row(self._catalog.db, layout.split_stretch_key(key)[0]),
                    hits=tuple(group),
                    matched=max(len(group), counts.get(key, 0)),
                    stretch=self._stretch_number(key),
                )
                for key, group in hits.items()
            ),
            matched=max(matched, len(meaning or ())),
            searchable=self._domain.size,
            terms=marked,
            notes=(*(self._plan.notes if by_words else ()), *notes),
        )

    def _gather_best(self, matched: int) -> None:
        gathering = self._gathering
        gathering.add_best()
        if len(gathering.matches) >= matched:
            return
        # The best by words alone may leave out those that other credit would lift.
        if span := self._span:
            start, end = span.start - weights.DAYS_BEFORE * DAY_MS, span.end
            gathering.add_best([layout.between("time", start, end + weights.DAYS_AFTER * DAY_MS)])
        if self._repo and (own := asking.sessions_of_repo(self._catalog, self._repo)):
            gathering.add_best([clauses.one_of("session", own)])
        best = list(dict.fromkeys(match.stretch for match in gathering.matches.values()))[:10]
        if 2 * sum(stretch.is_background for stretch in self._stretches(best).values()) > len(best):
            gathering.add_best(never=[clauses.term("tag", layout.BACKGROUND_TAG)])
        self._widen(matched, lambda seen: gathering.add_best(never=seen, every_word=True))

    def _gather_newest(self, matched: int) -> None:
        self._gathering.add_newest()
        self._widen(matched, self._gathering.add_newest)

    def _widen(self, matched: int, gather: Callable[[list[Query]], None]) -> None:
        """Look past the stretches seen so far, until there are enough: one may have filled all."""
        matches = self._gathering.matches
        while (before := len(matches)) < matched:
            distinct = ranking.without_copies(matches.values())
            if len({match.stretch for match in distinct}) >= self._request.limit:
                return
            seen = sorted({match.stretch for match in matches.values()})
            gather([clauses.one_of("stretch", seen)])
            if len(matches) == before:
                return

    def _gather_nearest(self, meaning: Mapping[int, float], by_words: bool) -> None:
        self._gathering.add_known("id", list(meaning))
        for row_id, match in self._gathering.matches.items():
            match.meaning = meaning.get(row_id, 0)
        if by_words:
            self._gathering.score(list(meaning))

    def _replies(self, credit: Mapping[int, float]) -> list[Match]:
        """Turns with none of a question's words, which their neighbours lift past weak matches."""
        if sum(word.admits for word in self._plan.words) < _QUESTION_WORDS:
            return []
        known = {match.turn for match in self._gathering.matches.values()}
        lifted = heapq.nlargest(_MOST_REPLIES, credit.keys() - known, key=credit.__getitem__)
        return self._gathering.add_known("turn", lifted)

    def _by_score(self, matches: list[Match]) -> tuple[list[Match], dict[int, showing.Row]]:
        limit = self._request.limit
        groups = ranking.by_stretch(matches)
        stretches = self._shortlist(list(groups), max(20, limit + limit // 2))
        if not stretches:
            return [], {}
        groups = {key: groups[key][: 2 * showing.most_hits(limit)] for key in stretches}
        kept = [match for group in groups.values() for match in group]
        ranking.score_in_context(kept, stretches, self._topicality(stretches))
        rows = showing.load_rows(self._catalog.db, kept)
        kept = [match for match in kept if match.id in rows]
        if rewound := {row.id for row in rows.values() if row.rewound}:
            roles = {row.id: row.role for row in rows.values()}
            for group in ranking.by_stretch(kept).values():
                ranking.demote_rewound(group, rewound, roles)
        if background := {key for key, stretch in stretches.items() if stretch.is_background}:
            ranking.thin_background(ranking.by_stretch(kept), background)
        return ranking.best_first(kept), rows

    def _by_time(self, matches: list[Match]) -> tuple[list[Match], dict[int, showing.Row]]:
        matches.sort(key=lambda match: (match.time, match.id), reverse=True)
        newest = showing.choose(matches, self._request.limit, by_score=False)
        rows = showing.load_rows(self._catalog.db, newest)
        newest = [match for match in newest if match.id in rows]
        if self._request.mode != "vector":
            self._gathering.score([match.id for match in newest])
        ranking.score_turns(newest, {}, self._span)
        self._stretches([match.stretch for match in newest])
        return newest, rows

    def _shortlist(self, keys: list[int], size: int) -> dict[int, Stretch]:
        """The best stretches, and as many again of those that a factor would lift."""
        best = self._stretches(keys[:size])
        if self._repo or any(stretch.is_background for stretch in best.values()):
            rest = self._stretches(keys[size:]).items()
            own = [(key, stretch) for key, stretch in rest if stretch.is_own_repo]
            spoken = [(key, stretch) for key, stretch in rest if not stretch.is_background]
            best.update(own[: size // 2] + spoken[: size // 2])
        return best

    def _topicality(self, stretches: dict[int, Stretch]) -> dict[int, float]:
        words = [word for word in self._plan.words if word.admits]
        if len(stretches) == 1 or self._request.mode == "vector":
            words = []
        words = sorted(words, key=lambda word: -word.weight)[:_TOPICAL_WORDS]
        counts = [(word.weight, self._gathering.count_in(list(stretches), word)) for word in words]
        return ranking.topicality(stretches, counts)

    def _stretches(self, keys: list[int]) -> dict[int, Stretch]:
        """Those whose session is gone from the catalog are left out."""
        session_of = {key: layout.split_stretch_key(key)[0] for key in keys}
        if unknown := set(session_of.values()) - self._sessions.keys():
            rows = self._catalog.db.execute(_SESSIONS, (msgspec.json.encode(unknown).decode(),))
            self._sessions.update((row[0], row[1:]) for row in rows)
        found = {}
        for key, session in session_of.items():
            if session in self._sessions:
                spoken, stretches, source_agent, place = self._sessions[session]
                is_own = self._repo is not None and place == self._repo
                found[key] = Stretch(
                    spoken // stretches, layout.is_background(source_agent), is_own
                )
        return found

    def _stretch_number(self, key: int) -> int | None:
        session, number = layout.split_stretch_key(key)
        return number if self._sessions[session][1] > 1 else None
