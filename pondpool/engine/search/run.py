"""One search: gather matches, rank them, and show the best."""

import heapq
from collections.abc import Callable, Iterable, Mapping, Sequence

import apsw
from tantivy import Query

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Hit, HitGroup, SearchAnswer
from pondpool.engine.catalog.reader import Catalog, as_list
from pondpool.engine.index import layout
from pondpool.engine.read.rows import session_rows
from pondpool.engine.search import clauses, hits, own_turn, ranking, snippets, weights
from pondpool.engine.search.candidates import MOST_SCORED, Candidates
from pondpool.engine.search.dates import DAY_MS, named_span
from pondpool.engine.search.plan import make_plan
from pondpool.engine.search.query import parse
from pondpool.engine.search.ranking import MessageMatch, StretchFacts
from pondpool.engine.search.subset import Repo, Subset

_SESSIONS = """
    SELECT id, spoken, stretches, source_agent FROM session
    WHERE id IN (SELECT value FROM json_each(?))
"""


class Stretches:
    """Loads the facts of the stretches that hold matches, and keeps them for one search."""

    def __init__(self, db: apsw.Connection, own_repo: frozenset[int]) -> None:
        self._db = db
        self._own_repo = own_repo
        self._sessions: dict[int, StretchFacts] = {}

    def of(self, keys: Iterable[int]) -> dict[int, StretchFacts]:
        """Look stretches up by key. Those whose session has left the catalog are left out."""
        sessions = {key: layout.split_stretch_key(key)[0] for key in keys}
        if unknown := set(sessions.values()) - self._sessions.keys():
            rows = self._db.execute(_SESSIONS, (as_list(unknown),))
            for session, spoken, count, source_agent in rows:
                self._sessions[session] = StretchFacts(
                    length=spoken // count,
                    is_one_of_several=count > 1,
                    is_background=layout.is_background(source_agent),
                    is_own_repo=session in self._own_repo,
                )
        known = self._sessions
        return {key: known[session] for key, session in sessions.items() if session in known}

    def shortlist(self, keys: Sequence[int], size: int) -> dict[int, StretchFacts]:
        """Take the top `size` stretches, and lower ones that a boost may promote."""
        first = self.of(keys[:size])
        later = keys[size:]
        lifted = {}
        if self._own_repo:
            own = [key for key in later if layout.split_stretch_key(key)[0] in self._own_repo]
            lifted = self.of(own[:size])
        if any(stretch.is_background for stretch in first.values()):
            spoken = [item for item in self.of(later).items() if not item[1].is_background]
            lifted.update(spoken[: size // 2])
        return first | lifted


_SHORTLIST = 12  # stretches that are judged as a whole
_TOPICAL_WORDS = 4
_QUESTION_WORDS = 3
_MOST_REPLIES = 16

WithRows = tuple[list[MessageMatch], dict[int, hits.HitRow]]


class SearchRun:
    """One search, from its parsed query to its answer."""

    def __init__(
        self, catalog: Catalog, subset: Subset, request: SearchRequest, now: int, repo: Repo | None
    ) -> None:
        self._catalog = catalog
        self._subset = subset
        self._request = request
        self._now = now
        self._repo = repo
        self._by_words = request.mode != "vector"
        self._by_score = request.sort_by == "relevance"
        self._parsed = parse(request.query)
        self._span = named_span(request.query, now)
        self._plan = make_plan(self._parsed, subset)
        self._candidates = Candidates(subset, self._plan, now)
        self._stretches = Stretches(catalog.db, repo.sessions if repo else frozenset())

    def answer(self, meaning: Mapping[int, float], notes: list[str]) -> SearchAnswer:
        """Run the search. `meaning` has the scores of the messages nearest in meaning."""
        if self._by_words and self._by_score:
            self._gather_best()
        elif self._matched:
            self._candidates.add_newest()
            self._widen(self._candidates.add_newest)
        if meaning:
            for match in self._candidates.add_ids(list(meaning), "said", scored=self._by_words):
                match.meaning = meaning[match.id]
        matches = ranking.without_copies(list(self._candidates.matches.values()))
        chosen, rows = self._rank(matches) if self._by_score else self._newest(matches)
        highlights = snippets.highlights((word.keyword, word.weight) for word in self._plan.words)
        found, marked = hits.hits(self._catalog, chosen, rows, highlights)
        remarks = self._plan.remarks(marked) if self._by_words else []
        return SearchAnswer(
            groups=self._groups(found),
            matched=max(self._matched, len(meaning)),
            searchable=self._subset.size,
            terms=marked,
            notes=(*remarks, *self._candidates.notes, *notes),
        )

    @property
    def _matched(self) -> int:
        return self._candidates.total if self._by_words else 0

    def _gather_best(self) -> None:
        candidates = self._candidates
        candidates.add_best()
        if len(candidates.matches) >= self._matched:
            return
        leaders = list(dict.fromkeys(match.stretch for match in candidates.matches.values()))
        first = self._stretches.of(leaders[:_SHORTLIST]).values()
        # The best by words alone may leave out those that other credit would lift.
        if span := self._span:
            start, end = span.start - weights.DAYS_BEFORE * DAY_MS, span.end
            candidates.add_best([layout.between("time", start, end + weights.DAYS_AFTER * DAY_MS)])
        if self._repo and not all(stretch.is_own_repo for stretch in first):
            candidates.add_best([self._repo.query])
        if 2 * sum(stretch.is_background for stretch in first) > len(first):
            candidates.add_best(never=[clauses.term("tag", layout.BACKGROUND_TAG)])
        self._widen(candidates.add_any)

    def _widen(self, gather: Callable[[list[Query]], None]) -> None:
        """Fetch from further stretches until there are enough, since one may hold all the best."""
        matches = self._candidates.matches
        while (before := len(matches)) < self._matched:
            distinct = ranking.without_copies(list(matches.values()))
            if len({match.stretch for match in distinct}) >= self._request.limit:
                return
            seen = sorted({match.stretch for match in matches.values()})
            gather([clauses.one_of("stretch", seen)])
            if len(matches) == before:
                return

    def _rank(self, matches: list[MessageMatch]) -> WithRows:
        echoes = []
        if not self._subset.hides_a_turn:
            echoes = own_turn.echoes(self._catalog, matches, self._parsed, self._now)
            ranking.mute(echoes)
        # Neighbours' credit finds words that are spread over turns, so one word needs none.
        credit = ranking.lent_credit(matches) if len(self._plan.words) > 1 else {}
        matches = ranking.without_copies(matches + self._replies(credit))
        if self._request.mode == "hybrid":
            ranking.share_meaning(matches)
        ranking.score_turns(matches, credit, self._span)
        ranked, rows = self._rank_in_context(matches)
        if echoes:
            ranking.put_last(ranked, {echo.id for echo in echoes})
        ranked = ranking.best_first(ranked)
        if len(self._plan.words) == 1 and self._request.mode == "fts":
            return hits.spread(ranked, self._request.limit), rows  # one word asks for every place
        return hits.choose(ranked, self._request.limit, drop_weak=True), rows

    def _replies(self, credit: Mapping[int, float]) -> list[MessageMatch]:
        """Fetch turns with none of a question's words, which their neighbours' credit lifts."""
        is_question = sum(word.admits for word in self._plan.words) >= _QUESTION_WORDS
        if not is_question or self._matched <= hits.most_hits(self._request.limit):
            return []
        known = {match.turn for match in self._candidates.matches.values()}
        lifted = heapq.nlargest(_MOST_REPLIES, sorted(credit.keys() - known), credit.__getitem__)
        return self._candidates.add_turns(lifted)

    def _rank_in_context(self, matches: list[MessageMatch]) -> WithRows:
        limit = self._request.limit
        groups = ranking.by_stretch(matches)
        stretches = self._stretches.shortlist(list(groups), max(_SHORTLIST, limit + limit // 5))
        if not stretches:
            return [], {}
        kept = [match for key in stretches for match in groups[key][: 2 * hits.most_hits(limit)]]
        ranking.score_in_context(kept, stretches, self._topicality(stretches))
        rows = hits.load_rows(self._catalog.db, kept, self._subset.sessions)
        kept = [match for match in kept if match.id in rows]
        if rewound := {row.id for row in rows.values() if row.rewound}:
            roles = {row.id: row.role for row in rows.values()}
            for group in ranking.by_stretch(kept).values():
                ranking.demote_rewound(group, rewound, roles)
        if background := {key for key, stretch in stretches.items() if stretch.is_background}:
            ranking.thin_background(ranking.by_stretch(kept), background)
        return kept, rows

    def _topicality(self, stretches: dict[int, StretchFacts]) -> dict[int, float]:
        telling = [word for word in self._plan.words if word.admits and self._by_words]
        if len(telling) > 1:  # a lone word's spread is counted anyway, for the groups' headings
            telling = [word for word in telling if word.total <= MOST_SCORED]
        telling.sort(key=lambda word: -word.weight)
        words = telling[:_TOPICAL_WORDS] if len(stretches) > 1 else []
        spread = self._candidates.spread(list(stretches), words)
        return ranking.topicality(stretches, [word.weight for word in words], spread)

    def _newest(self, matches: list[MessageMatch]) -> WithRows:
        matches.sort(key=lambda match: (match.time, match.id), reverse=True)
        newest = hits.choose(matches, self._request.limit, drop_weak=False)
        rows = hits.load_rows(self._catalog.db, newest, self._subset.sessions)
        newest = [match for match in newest if match.id in rows]
        for field in layout.TEXT_FIELDS:
            self._candidates.add_ids([match.id for match in newest], field, scored=self._by_words)
        ranking.score_turns(newest, {}, self._span)
        return newest, rows

    def _groups(self, found: dict[int, list[Hit]]) -> tuple[HitGroup, ...]:
        counts = self._candidates.count_in(list(found)) if self._matched else {}
        sessions = session_rows(self._catalog.db, {layout.split_stretch_key(k)[0] for k in found})
        groups = []
        for key, stretch in self._stretches.of(found).items():
            session, number = layout.split_stretch_key(key)
            groups.append(
                HitGroup(
                    session=sessions[session],
                    hits=tuple(found[key]),
                    matched=counts.get(key) or len(found[key]),
                    stretch=number if stretch.is_one_of_several else None,
                )
            )
        return tuple(groups)
