"""The messages that one search may see: its scope, less what its filters take away.

Every count, weight and correction is taken inside the subset, and so tells nothing of the rest.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import apsw
from msgspec import Struct
from tantivy import Query

from pondpool.config.repos import presumed_repo, repo_on_disk
from pondpool.contract.requests import SearchRequest
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.index.reader import IndexView
from pondpool.engine.search import clauses
from pondpool.engine.search.filters import Sessions, filtered_sessions, message_filters
from pondpool.engine.search.query import Keyword

_MOST_SUBSETS = 16
_MOST_KEYWORDS = 1024
_COMMON = 2_000  # messages
_MOST_LISTED = 400


class OpenTurn(Struct, frozen=True):
    """A session's messages from one row id on."""

    session: int
    first: int


class Postings(Struct, frozen=True):
    """The messages that hold a keyword in one text field."""

    count: int
    query: Query


class StretchSize(Struct, frozen=True):
    """How much of a stretch is in a subset."""

    messages: int = 0
    said_chars: int = 0


class Repo(Struct, frozen=True):
    """The sessions of the caller's own repository, and the query that matches their messages."""

    sessions: frozenset[int]
    query: Query


class Subset:
    """The messages that one search may see, with counts that are taken among them alone."""

    def __init__(
        self,
        view: IndexView,
        catalog: Catalog,
        sessions: Sessions,
        must: list[Query],
        never: list[Query],
        *,
        whole: bool,
    ) -> None:
        self.view = view
        self.sessions = sessions
        self.whole_sessions = whole
        """Whether no filter tells one message of a session from another."""
        self.hides_a_turn = bool(never)
        self._catalog = catalog
        self._must = must
        self._never = never
        self._is_everything = not must and not never
        self._held: dict[Keyword, tuple[Postings, Postings]] = {}
        self._often: dict[str, Postings] = {}
        self._sizes: dict[int, StretchSize] = {}
        self.size = view.searcher.num_docs if self._is_everything else view.count(self.within(None))

    def within(
        self, query: Query | None, must: Iterable[Query] = (), never: Iterable[Query] = ()
    ) -> Query:
        return clauses.narrowed(query, [*self._must, *must], [*self._never, *never])

    @cached_property
    def spoken_size(self) -> int:
        return self._of_term("tag", layout.SPOKEN_TAG).count

    def spoken(self, after: int = 0) -> Query:
        """The messages that hold speech, past a row id."""
        return self.within(layout.between("id", after + 1), [layout.between("turn", 0)])

    def held(self, keyword: Keyword) -> tuple[Postings, Postings]:
        """One for each text field."""
        if (known := self._held.get(keyword)) is None:
            if len(self._held) >= _MOST_KEYWORDS:
                self._held.clear()
                self._often.clear()
            known = self._held[keyword] = (
                self._look_up(keyword, "said"),
                self._look_up(keyword, "work"),
            )
        return known

    def often(self, term: str) -> Postings:
        """The messages whose speech repeats a term."""
        if term not in self._often:
            self._often[term] = self._of_term("often", term)
        return self._often[term]

    def sizes(self, stretches: Collection[int]) -> dict[int, StretchSize]:
        if unknown := [key for key in stretches if key not in self._sizes]:
            query = self.within(clauses.one_of("stretch", unknown))
            found = self.view.sums_per_stretch(query, "said_chars", len(unknown))
            self._sizes |= {key: StretchSize(*found.get(key, ())) for key in unknown}
        return {key: self._sizes[key] for key in stretches}

    def count(self, keyword: Keyword) -> int:
        said, work = self.held(keyword)
        return said.count + work.count

    def sent_by(self, name: str) -> int:
        """How many messages have that word in their sender's name."""
        return self._of_term("sender", name).count

    def newest(self, share: float) -> Query:
        """About that share of the messages, from the newest back."""
        starts, totals = self._ages
        reached = min(bisect_left(totals, share * totals[-1]), len(starts) - 1)
        return layout.from_week_of(starts[reached])

    @cached_property
    def _ages(self) -> tuple[list[int], list[int]]:
        """Sessions' starts, newest first, and how many messages there are from each on."""
        sql = "SELECT id, created_at, messages FROM session ORDER BY created_at DESC"
        rows: list[Any] = self._catalog.db.execute(sql).fetchall()
        rows = [row for row in rows if self.sessions is None or row[0] in self.sessions] or [
            (0,) * 3
        ]
        return [row[1] for row in rows], list(accumulate(row[2] for row in rows))

    def _of_term(self, field: str, term: str) -> Postings:
        query = clauses.term(field, term)
        anywhere = self.view.doc_freq(field, term)
        # That figure takes in retired messages, so a small one may be all wrong.
        if not anywhere or (self._is_everything and anywhere > 8):
            return Postings(anywhere, query)
        return Postings(self.view.count(self.within(query)), query)

    def _look_up(self, keyword: Keyword, field: layout.TextField) -> Postings:
        if keyword.is_one_term:
            return self._of_term(field, keyword.terms[0])
        query = clauses.holding(keyword, [field])
        frequency = partial(self.view.doc_freq, field)
        if len(keyword.terms) > 1 and all(frequency(term) > _COMMON for term in keyword.terms):
            # Common words in a row are slow to find, so a search finds them only once.
            count, ids = self.view.count_with_ids(self.within(query), _MOST_LISTED)
            return Postings(count, clauses.one_of("id", ids) if count == len(ids) else query)
        return Postings(self.view.count(self.within(query)), query)


class SubsetCache:
    """Makes subsets, and keeps the latest for as long as nothing changes."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._stamp: object = None
        self._made: dict[object, Subset] = {}
        self._repos: dict[str, Repo | None] = {}
        self._groups = _Groups("")

    def get(
        self,
        view: IndexView,
        visible: Sessions,
        request: SearchRequest,
        hidden: OpenTurn | None = None,
        stretches: frozenset[int] = frozenset(),
    ) -> Subset:
        """`stretches` has the keys of those in scope, of sessions that are only partly so."""
        self._follow(view)
        key = (visible, tuple(request.filters.items()), hidden, stretches)
        if key not in self._made:
            if len(self._made) >= _MOST_SUBSETS:
                del self._made[next(iter(self._made))]
            sessions = filtered_sessions(self._catalog.db, visible, request)
            must, never = message_filters(request), []
            if visible and stretches:
                entire = visible - {layout.split_stretch_key(key)[0] for key in stretches}
                by_stretch = clauses.one_of("stretch", sorted(stretches))
                must.append(clauses.either([clauses.one_of("session", sorted(entire)), by_stretch]))
            whole = not must
            if sessions is not None:
                must.append(self._covering(view, sessions))
            if hidden:
                in_turn = layout.between("id", hidden.first)
                never.append(clauses.narrowed(clauses.term("session", hidden.session), [in_turn]))
            self._made[key] = Subset(view, self._catalog, sessions, must, never, whole=whole)
        return self._made[key]

    def repo_of(self, view: IndexView, folder: str) -> Repo | None:
        """The sessions of the repository that a folder belongs to, if it has any."""
        self._follow(view)
        if folder not in self._repos:
            place = repo_on_disk(folder) or presumed_repo(folder)
            sql = "SELECT id FROM session WHERE repo = ?1 OR cwd = ?1"
            own = frozenset(row_id for (row_id,) in self._catalog.db.execute(sql, (place,)))
            self._repos[folder] = Repo(own, self._covering(view, own)) if own else None
        return self._repos[folder]

    def _follow(self, view: IndexView) -> None:
        stamp = (view, self._catalog.version)
        if self._stamp != stamp or len(self._repos) > _MOST_SUBSETS:
            self._stamp = stamp
            self._made.clear()
            self._repos.clear()

    def _covering(self, view: IndexView, sessions: frozenset[int]) -> Query:
        """Match just these sessions, by as few terms as can be."""
        last, retired = layout.high_water(self._catalog.db)
        ahead = clauses.narrowed(layout.between("id", last + 1))
        if len(sessions) < 8 or view.state.retired != retired or view.count(ahead):
            # The index may hold sessions that this snapshot lacks, and a tag would take them in.
            return clauses.one_of("session", sorted(sessions))
        if self._groups.build != (build := f"{self._catalog.build} {retired}"):
            self._groups = _Groups(build)
        self._groups.catch_up(self._catalog.db)
        return self._groups.covering(sessions)


class _Groups:
    """The sessions under each owner tag."""

    def __init__(self, build: str) -> None:
        self.build = build
        self._highest = 0
        self._agents: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))

    def catch_up(self, db: apsw.Connection) -> None:
        sql = "SELECT id, source_agent, agent_id, project FROM session WHERE id > ? ORDER BY id"
        for row_id, *owner in db.execute(sql, (self._highest,)):
            agent, project = layout.owner_tags(*owner)
            self._agents[agent][project].add(row_id)
            self._highest = row_id

    def covering(self, sessions: frozenset[int]) -> Query:
        tags: list[str] = []
        singly: list[int] = []
        for agent, projects in self._agents.items():
            partly = {tag for tag, members in projects.items() if not members <= sessions}
            tags += projects.keys() - partly if partly else [agent]
            singly += (row_id for tag in partly for row_id in projects[tag] & sessions)
        by_field = [clauses.one_of("tag", tags)] if tags else []
        return clauses.either(by_field + ([clauses.one_of("session", singly)] if singly else []))
