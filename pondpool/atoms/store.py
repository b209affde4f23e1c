"""The atom store: what it holds, and who may see it."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import cached_property, lru_cache
from hashlib import sha256
from itertools import filterfalse, islice
from pathlib import Path

import apsw
import msgspec
from msgspec import Struct

from pondpool.atoms import database
from pondpool.atoms.index import Index
from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.ids import is_short_for
from pondpool.contract.scope import Owner, Scope
from pondpool.policy.redaction import Redactor
from pondpool.policy.scope import admits, may_admit


class Atom(Struct, frozen=True, omit_defaults=True):
    """One piece of advice, with the session and the message that it came from."""

    id: int
    text: str
    score: float
    created: str
    session_id: str
    message_id: str | None
    project: str | None
    """The session's project, or None for an atom with no known owner."""
    overlap: float | None = None


class _View:
    """The sets of slots that searches need, cached for one version of the store."""

    def __init__(self, db: apsw.Connection, index: Index) -> None:
        self.version = db.pragma("data_version")
        self._db = db
        self._index = index
        self.slots_in = lru_cache(32)(self._slots_in)

    @cached_property
    def by_size(self) -> dict[int, int]:
        return self._index.by_size()

    def _slots_in(self, scope: Scope) -> int:
        if not scope.conditions:  # the operator, who also has the atoms without an owner
            return sum(self.by_size.values())
        owners = self._db.execute("SELECT id, owner FROM pondpool_owners")
        return self._index.owned_by(id for id, owner in owners if may_admit(scope, _owner(owner)))


class Store:
    """An atom database, opened on first use. Processes may share the file; threads take turns."""

    def __init__(self, config: Config, path: Path | None = None) -> None:
        self.path = path or database.configured_path(config)
        self._config = config
        self._redactor = Redactor(config.redaction.patterns)
        self._view: _View | None = None

    @cached_property
    def _db(self) -> apsw.Connection:
        return database.connect(self._config, self.path)

    @cached_property
    def _index(self) -> Index:
        return Index(self._db, self._redactor.redact)

    def close(self) -> None:
        if "_db" in vars(self):
            self._db.close()
            del self._db
        vars(self).pop("_index", None)
        self._view = None

    def search(self, query: str, k: int, scope: Scope, hidden: Collection[str] = ()) -> list[Atom]:
        """Find the `k` nearest atoms in scope, but for those from `hidden` sessions alone."""
        with self._reading() as view:
            ranking = self._index.search(query, view.by_size, view.slots_in(scope))
            with closing(ranking):
                atoms = (self._atom(atom, scope, hidden, overlap) for atom, overlap in ranking)
                return list(islice(filter(None, atoms), k))

    def newest(self, limit: int | None, scope: Scope, session_id: str | None = None) -> list[Atom]:
        with self._reading():
            if session_id is None:
                ids = self._ids("SELECT id FROM atoms")
            else:
                ids = self._from_sessions([session_id])
            atoms = (self._atom(atom, scope) for atom in sorted(ids, reverse=True))
            return list(islice(filter(None, atoms), limit))

    def spelled_out(self, given: str) -> str:
        """Return the session id that `given` is short for, or else `given`."""
        with database.explained(self.path):
            rows = self._db.execute(
                "SELECT session FROM (SELECT session FROM atoms UNION SELECT session FROM "
                "pondpool_sources) WHERE substr(session, 1, length(?1)) = ?1",
                (given,),
            )
            found = [each for (each,) in rows if each == given or is_short_for(given, each)]
        if given in found or not found:
            return given
        if len(found) > 1:
            raise RecallError("invalid", f"{given} names several sessions; give more of the id")
        return str(found[0])

    def record(
        self, session_id: str, owner: Owner, found: Mapping[str, str | None], score: float | None
    ) -> None:
        """Make `found` (text: source message) the session's atoms.

        With no `score`, nothing is added, but what the session no longer bears out is withdrawn.
        """
        found = {self._redactor.redact(text): message for text, message in found.items()}
        with self._writing():
            held: dict[str, int] = dict(
                self._db.execute(
                    "SELECT text, id FROM atoms JOIN pondpool_sources ON atom = id "
                    "WHERE pondpool_sources.session = ? AND NOT assigned",
                    (session_id,),
                )
            )
            if outdated := [id for text, id in held.items() if text not in found]:
                self._withdraw(session_id, outdated)
            if score is not None and found:
                self._add(session_id, self._owner_id(owner), found, score)

    def record_unowned(self, session_id: str, texts: Collection[str], score: float) -> None:
        """Add atoms from a session whose owner is not known."""
        with self._writing(), self._reindexing(()) as added:
            for text in filterfalse(self._was_forgotten, map(self._redactor.redact, texts)):
                added |= self._ids(
                    "INSERT OR IGNORE INTO atoms (session, text, score) VALUES (?, ?, ?) "
                    "RETURNING id",
                    *(session_id, text, score),
                )

    def assign(self, agent: str, ids: Collection[int] | None = None) -> int:
        """Give an agent the atoms with no owner: all, or those among `ids`."""
        owner = Owner("openclaw", f"agent:{agent}", agent)
        with self._writing():
            atoms = self._ids("SELECT id FROM atoms EXCEPT SELECT atom FROM pondpool_sources")
            atoms = atoms if ids is None else atoms & set(ids)
            with self._reindexing(atoms):
                owner_id = self._owner_id(owner)
                self._db.executemany(
                    "INSERT INTO pondpool_sources SELECT id, session, ?, NULL, 1 "
                    "FROM atoms WHERE id = ?",
                    ((owner_id, atom) for atom in atoms),
                )
        return len(atoms)

    def forget(self, ids: Collection[int] = (), session_ids: Collection[str] = ()) -> int:
        """Erase atoms, and what sessions contributed, down to the bytes. Returns how many."""
        with self._writing():
            named = self._ids("SELECT id FROM atoms") & set(ids) if ids else set()
            erased = named | self._from_sessions(session_ids)
            named |= self._only_listed_by(session_ids)  # their file outlives the session
            with self._reindexing(named):
                texts = self._db.executemany(
                    "DELETE FROM atoms WHERE id = ? RETURNING CAST(text AS BLOB)", zip(named)
                )
                hashes = [(sha256(text).digest(),) for (text,) in texts]
                self._db.executemany("INSERT OR IGNORE INTO pondpool_forgotten VALUES (?)", hashes)
            for session_id in session_ids:
                self._withdraw(session_id, self._from_sessions([session_id]))
            self._db.execute(
                "DELETE FROM pondpool_owners WHERE id NOT IN (SELECT owner FROM pondpool_sources)"
            )
        with database.explained(self.path):
            if erased:
                self._db.execute("VACUUM")  # another writer may have left text in free pages
            if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                problem = f"a reader keeps old text in {self.path}-wal; close it and forget again"
                raise RecallError("unavailable", problem)
        return len(erased)

    def matching(self, holds: Callable[[str], bool]) -> set[int]:
        with database.explained(self.path):
            texts = self._db.execute("SELECT id, CAST(text AS BLOB) FROM atoms")
            return {id for id, text in texts if holds(text.decode(errors="replace"))}

    def _add(self, session: str, owner: int, found: Mapping[str, str | None], score: float) -> None:
        current = self._db.execute(
            "SELECT text FROM atoms JOIN pondpool_sources AS source ON atom = id "
            "WHERE source.session = ? AND owner = ? AND score >= ?",
            (session, owner, score),
        )
        settled = {text for (text,) in current}
        texts = [text for text in found if text not in settled and not self._was_forgotten(text)]
        known = self._db.executemany("SELECT id FROM atoms WHERE text = ?", zip(texts))
        with self._reindexing({atom for (atom,) in known}) as changed:
            for text in texts:
                ((atom,),) = self._db.execute(
                    "INSERT INTO atoms (session, text, score) VALUES (?, ?, ?) ON CONFLICT (text) "
                    "DO UPDATE SET score = max(score, excluded.score) RETURNING id",
                    (session, text, score),
                )
                self._db.execute(
                    "DELETE FROM pondpool_sources WHERE atom = ? AND session = ? AND NOT assigned;"
                    "INSERT OR IGNORE INTO pondpool_sources VALUES (?, ?, ?, ?, 0)",
                    (atom, session, atom, session, owner, found[text]),
                )
                changed.add(atom)

    def _was_forgotten(self, text: str) -> bool:
        query = "SELECT 1 FROM pondpool_forgotten WHERE hash = ?"
        return bool(self._db.execute(query, (sha256(text.encode()).digest(),)).get)

    def _withdraw(self, session_id: str, atoms: Collection[int]) -> None:
        """Take back a session's atoms. One stays only if another session gave the same text."""
        with self._reindexing(atoms):
            self._db.executemany(
                "DELETE FROM pondpool_sources WHERE atom = :atom AND session = :session;"
                "DELETE FROM atoms WHERE id = :atom AND session = :session"
                " AND NOT EXISTS (SELECT 1 FROM pondpool_sources WHERE atom = :atom);"
                "UPDATE atoms SET session ="
                " (SELECT min(session) FROM pondpool_sources WHERE atom = :atom)"
                " WHERE id = :atom AND session = :session",
                ({"atom": atom, "session": session_id} for atom in atoms),
            )

    def _atom(
        self, id: int, scope: Scope, hidden: Collection[str] = (), overlap: float | None = None
    ) -> Atom | None:
        """Load an atom with a source that `scope` includes, or None if it has no such source."""
        for text, score, created, session, message, stored in self._db.execute(
            "SELECT CAST(text AS BLOB), CAST(score AS REAL), CAST(created AS TEXT), "
            "coalesce(source.session, atoms.session), message, owners.owner FROM atoms "
            "LEFT JOIN pondpool_sources AS source ON source.atom = atoms.id "
            "LEFT JOIN pondpool_owners AS owners ON owners.id = source.owner WHERE atoms.id = ?",
            (id,),
        ):
            owner = _owner(stored) if stored else None
            if session not in hidden and (
                admits(scope, owner, session) if owner else not scope.conditions
            ):
                text = self._redactor.redact(text.decode(errors="replace"))
                project = owner.project if owner else None
                return Atom(id, text, score, created, session, message, project, overlap)
        return None

    def _from_sessions(self, session_ids: Collection[str]) -> set[int]:
        return self._ids(
            "WITH wanted AS (SELECT value FROM json_each(?)) "
            "SELECT id FROM atoms WHERE session IN wanted "
            "UNION SELECT atom FROM pondpool_sources WHERE session IN wanted",
            json.dumps(list(session_ids)),
        )

    def _only_listed_by(self, session_ids: Collection[str]) -> set[int]:
        """Find the atoms of these sessions alone that came from no message."""
        return self._ids(
            "WITH wanted AS (SELECT value FROM json_each(?)) "
            "SELECT id FROM atoms WHERE session IN wanted AND NOT EXISTS ("
            " SELECT 1 FROM pondpool_sources AS source WHERE atom = id"
            " AND (message IS NOT NULL OR source.session NOT IN wanted))",
            json.dumps(list(session_ids)),
        )

    def _ids(self, query: str, *bindings: str | float) -> set[int]:
        return {id for (id,) in self._db.execute(query, bindings)}

    def _owner_id(self, owner: Owner) -> int:
        ((id,),) = self._db.execute(
            "INSERT INTO pondpool_owners (owner) VALUES (?) "
            "ON CONFLICT DO UPDATE SET owner = owner RETURNING id",
            (msgspec.json.encode(owner).decode(),),
        )
        return int(id)

    @contextmanager
    def _reindexing(self, atoms: Collection[int]) -> Iterator[set[int]]:
        """Take atoms out of the index while they change. New ones join the set that is yielded."""
        changed = set(atoms)
        if changed:
            self._index.remove(changed)
        yield changed
        if changed:
            self._index.add(changed)

    def _is_indexed(self) -> bool:
        indexed_with = self._db.execute("SELECT indexed_with FROM pondpool_state").get
        return bool(indexed_with == self._redactor.fingerprint)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with database.explained(self.path), database.transaction(self._db):
            changes = self._db.total_changes()
            try:
                if not self._is_indexed():
                    self._view = None
                    self._index.rebuild()
                yield
                if not self._is_indexed():
                    self._db.execute(
                        "UPDATE pondpool_state SET indexed_with = ?", (self._redactor.fingerprint,)
                    )
            finally:
                if self._db.total_changes() != changes:
                    self._view = None

    @contextmanager
    def _reading(self) -> Iterator[_View]:
        with database.explained(self.path), database.transaction(self._db, "DEFERRED"):
            if self._is_indexed():
                if self._view is None or self._view.version != self._db.pragma("data_version"):
                    self._view = _View(self._db, self._index)
                yield self._view
                return
        with self._writing():
            yield _View(self._db, self._index)


def erase(config: Config, session_ids: Collection[str]) -> int:
    """Erase these sessions' atoms from every store that pondpool has opened. Returns how many."""
    erased = 0
    for path in database.known_paths(config):
        with closing(Store(config, path)) as store:
            erased += store.forget(session_ids=session_ids)
    return erased


def erase_matching(config: Config, holds: Callable[[str], bool], *, dry_run: bool) -> int:
    """Erase atoms by their text, which no archived message need have. Returns how many."""
    count = 0
    for path in database.known_paths(config):
        with closing(Store(config, path)) as store:
            ids = store.matching(holds)
            count += store.forget(ids) if ids and not dry_run else len(ids)
    return count


def _owner(stored: str) -> Owner:
    return msgspec.json.decode(stored, type=Owner)
