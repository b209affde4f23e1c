"""One search: gather matches, rank them, and show the best."""

from collections.abc import Callable, Mapping

from tantivy import Query

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import Hit, HitGroup, SearchAnswer
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.read.rows import session_rows
from pondpool.engine.search import clauses, hits, own_turn, ranking, selection, snippets, weights
from pondpool.engine.search.candidates import MOST_SCORED, Candidates
from pondpool.engine.search.dates import DAY_MS, named_span
from pondpool.engine.search.plan import make_plan
from pondpool.engine.search.query import parse
from pondpool.engine.search.ranking import MessageMatch, StretchEvidence
from pondpool.engine.search.selection import Shown
from pondpool.engine.search.stretches import Stretches, title_share
from pondpool.engine.search.subset import Repo, Subset
from pondpool.engine.search.typed_flags import typed_flags

_SHORTLIST = 16  # stretches that are judged as a whole
_TOPICAL_WORDS = 7
_QUESTION_WORDS = 3
_MOST_REPLIES = 16

Rows = dict[int, hits.HitRow]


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
        if self._parsed.excluded:
            self._parsed = parse(request.query, typed_flags(request.query, catalog, subset, now))
        self._context = weights.PASTED_CONTEXT if self._parsed.pasted else 1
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

    def _rank(self, matches: list[MessageMatch]) -> tuple[list[Shown], Rows]:
        echoes = []
        if not self._subset.hides_a_turn:
            echoes = own_turn.echoes(self._catalog, matches, self._parsed, self._now)
            ranking.mute(echoes)
        # Neighbours' credit finds words that are spread over turns, so one word needs none.
        credit = ranking.lent_credit(matches) if len(self._plan.words) > 1 else {}
        matches = ranking.without_copies(matches + self._replies(credit))
        if self._request.mode == "hybrid":
            ranking.share_meaning(matches)
        ranking.score_turns(matches, credit, self._span, self._context)
        ranked, rows = self._rank_in_context(matches, {echo.stretch for echo in echoes})
        if echoes:
            ranking.put_last(ranked, {echo.id for echo in echoes})
        headings = None if self._request.whole else self._headings(ranked, rows)
        is_one_word = len(self._plan.words) == 1 and self._request.mode == "fts"
        choose = selection.by_place if is_one_word else selection.by_worth
        return choose(ranking.best_first(ranked), self._request.limit, headings), rows

    def _headings(self, ranked: list[MessageMatch], rows: Rows) -> selection.Headings:
        stretches = self._stretches.of({match.stretch for match in ranked})
        return selection.Headings(
            {key: facts.name_chars for key, facts in stretches.items()},
            {row.id: len(row.message_id) for row in rows.values()},
        )

    def _replies(self, credit: Mapping[int, float]) -> list[MessageMatch]:
        """Fetch turns with none of a question's words, which their neighbours' credit lifts."""
        is_question = sum(word.admits for word in self._plan.words) >= _QUESTION_WORDS
        if not is_question or self._matched <= selection.most_hits(self._request.limit):
            return []
        known = {match.turn for match in self._candidates.matches.values()}
        lifted = sorted(sorted(credit.keys() - known), key=credit.__getitem__, reverse=True)
        return self._candidates.add_turns(lifted[:_MOST_REPLIES])

    def _rank_in_context(
        self, matches: list[MessageMatch], asking: set[int]
    ) -> tuple[list[MessageMatch], Rows]:
        limit = self._request.limit
        groups = ranking.by_stretch(matches)
        stretches = self._stretches.shortlist(list(groups), max(_SHORTLIST, limit + limit // 5))
        if not stretches:
            return [], {}
        titles = {key: "" if key in asking else facts.title for key, facts in stretches.items()}
        top = max(match.score for match in matches) or 1
        kept: list[MessageMatch] = []
        for key, evidence in self._evidence(titles).items():
            aptness = ranking.aptness(groups[key], evidence, top) ** self._context
            factor = aptness * ranking.preference(stretches[key])
            for match in groups[key][: 2 * selection.most_hits(limit)]:
                match.score *= factor
                kept.append(match)
        rows = hits.load_rows(self._catalog.db, kept, self._subset.sessions)
        kept = [match for match in kept if match.id in rows]
        if rewound := {row.id for row in rows.values() if row.rewound}:
            roles = {row.id: row.role for row in rows.values()}
            for group in ranking.by_stretch(kept).values():
                ranking.demote_rewound(group, rewound, roles)
        if background := {key for key, stretch in stretches.items() if stretch.is_background}:
            ranking.thin_background(ranking.by_stretch(kept), background)
        return kept, rows

    def _evidence(self, titles: Mapping[int, str]) -> dict[int, StretchEvidence]:
        """Judge these stretches as wholes. One that asks the question has only that as a title."""
        words = [word for word in self._plan.words if word.admits and self._by_words]
        telling = [
            word for word in words if len(words) == 1 or word.count(word.main_field) <= MOST_SCORED
        ]
        telling.sort(key=lambda word: -word.weight)
        del telling[_TOPICAL_WORDS if len(titles) > 1 else 0 :]
        lengths = {key: size.said_chars for key, size in self._subset.sizes(titles).items()}
        spread = self._candidates.spread(list(titles), telling)
        topics = ranking.topicality(lengths, [word.weight for word in telling], spread)
        return {
            key: StretchEvidence(topics[key], title_share(title, words), lengths[key])
            for key, title in titles.items()
        }

    def _newest(self, matches: list[MessageMatch]) -> tuple[list[Shown], Rows]:
        matches.sort(key=lambda match: (match.time, match.id), reverse=True)
        chosen = selection.in_turn(matches, self._request.limit)
        rows = hits.load_rows(self._catalog.db, (s.match for s in chosen), self._subset.sessions)
        chosen = [shown for shown in chosen if shown.match.id in rows]
        newest = [shown.match for shown in chosen]
        for field in layout.TEXT_FIELDS:
            self._candidates.add_ids([match.id for match in newest], field, scored=self._by_words)
        ranking.score_turns(newest, {}, self._span)
        return chosen, rows

    def _groups(self, found: dict[int, list[Hit]]) -> tuple[HitGroup, ...]:
        counts = self._candidates.count_in(list(found)) if self._matched else {}
        sessions = session_rows(self._catalog.db, {layout.split_stretch_key(k)[0] for k in found})
        sizes = self._subset.sizes(found)
        groups = []
        for key, stretch in self._stretches.of(found).items():
            session, number = layout.split_stretch_key(key)
            groups.append(
                HitGroup(
                    session=sessions[session],
                    hits=tuple(found[key]),
                    matched=counts.get(key) or len(found[key]),
                    stretch=number if stretch.is_one_of_several else None,
                    searchable=sizes[key].messages,
                )
            )
        return tuple(groups)
