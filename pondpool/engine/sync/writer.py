"""Write in batches, each under the write lock: first the archive, then what derives from it."""

import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache

import apsw
from msgspec import DecodeError, Struct
from msgspec.structs import replace

from pondpool import __version__
from pondpool.config import Config, Places
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import database, erasures, locks, patterns
from pondpool.engine.archive.database import DAMAGE, Damaged, Database
from pondpool.engine.archive.store import Archive
from pondpool.engine.catalog import history, schema
from pondpool.engine.catalog.derive import Deriver, Tally
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.catalog.redact import RowRedactor
from pondpool.engine.catalog.schema import LAYOUT
from pondpool.engine.index import writer as index
from pondpool.engine.sync.indexer import Indexer
from pondpool.engine.vectors import store as vectors
from pondpool.policy.redaction import Redactor

BATCH_BYTES = 16 * 1024 * 1024
_READERS_PATIENCE_MS = 10_000
_SIGNS_OF_DAMAGE = (
    *DAMAGE,
    Damaged,
    apsw.SQLError,
    apsw.ConstraintError,
    zlib.error,
    DecodeError,
    UnicodeDecodeError,
)


class Batch(Struct, frozen=True):
    """What a caller may use while it holds the write lock. Both databases are in a transaction."""

    archive: Archive
    catalog: Database
    redactor: RowRedactor


class Writer:
    """Runs batches: it takes the lock, opens the transactions, and then derives and indexes."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._places = config.places
        self._archive: Archive | None = None
        self._catalog: Database | None = None
        self._indexer = Indexer(config)
        self._has_rebuilt = False
        self.tally = Tally()
        self.is_current = False
        """Whether the last batch left nothing in the archive to derive."""

    @property
    def is_ahead_of_index(self) -> bool:
        return self._indexer.is_running

    @contextmanager
    def batch(self, has_more: Callable[[], bool] = lambda: False) -> Iterator[Batch]:
        """Let the body write to the archive, and then derive, commit and index what it wrote.

        `has_more` is asked after the body: with more batches to come, the index may lag behind.
        """
        with locks.writing(self._places.data):
            try:
                batch = self._begin()
                yield batch
                self._complete(batch, has_more())
            except BaseException:
                self.close()  # closing rolls back
                raise

    def settle(self) -> None:
        """Run empty batches until all that is archived has been derived."""
        while not self.is_current:
            with self.batch():
                pass

    def finish(self) -> None:
        """End a large import: index its last batch, and shrink the write-ahead logs."""
        with locks.indexing(self._places.data), closing(Catalog(self._config)) as catalog:
            self._indexer.stop()
            index.catch_up(self._config, catalog)
        for opened in filter(None, (self._archive, self._catalog)):
            opened.empty_log()

    def close(self) -> None:
        self._indexer.stop()
        for opened in filter(None, (self._archive, self._catalog)):
            with suppress(apsw.Error):
                opened.close()
        self._archive = self._catalog = None

    def _complete(self, batch: Batch, has_more: bool) -> None:
        """Derive and publish. A damaged catalog is rebuilt, so that it never blocks archiving."""
        try:
            self._derive(batch, has_more)
        except (*_SIGNS_OF_DAMAGE, RecallError) as error:
            cause = error.__cause__ if isinstance(error, RecallError) else error
            if self._has_rebuilt or not isinstance(cause, _SIGNS_OF_DAMAGE):
                raise
            if batch.archive.value("PRAGMA quick_check(1)") != "ok":
                raise  # the archive is at fault, and the catalog may help to salvage it
            self._has_rebuilt = True
            self._indexer.stop()
            if not batch.archive.db.in_transaction:
                batch.archive.db.execute("BEGIN IMMEDIATE")
            catalog = self._new_catalog(batch.archive, batch.redactor.fingerprint)
            catalog.db.execute("BEGIN IMMEDIATE")
            self._derive(replace(batch, catalog=catalog), has_more)

    def _begin(self) -> Batch:
        if any(opened and opened.is_stale for opened in (self._archive, self._catalog)):
            self.close()
        archive = self._archive = self._archive or Archive(self._places.archive, writable=True)
        archive.format()  # a newer pondpool may have migrated it since the last batch
        in_force = patterns.wanted(patterns.stored(archive), self._config)
        redactor = _redactor(tuple(in_force))
        catalog = self._fitting_catalog(archive, redactor.fingerprint)
        archive.db.execute("BEGIN IMMEDIATE")
        patterns.store(archive, in_force)
        archive.db.execute("INSERT OR IGNORE INTO meta VALUES ('machine', ?)", (archive.machine,))
        erasures.reconcile(self._places, archive)
        catalog.db.execute("BEGIN IMMEDIATE")
        return Batch(archive, catalog, redactor)

    def _fitting_catalog(self, archive: Archive, redaction: str) -> Database:
        with suppress(*_SIGNS_OF_DAMAGE):
            catalog = self._catalog or Database(self._places.catalog, LAYOUT, writable=True)
            self._catalog = catalog
            if catalog.format() == LAYOUT.format:
                meta = dict(catalog.db.execute("SELECT name, value FROM meta"))
                if schema.fits(meta, archive, redaction):
                    return catalog
        return self._new_catalog(archive, redaction)

    def _new_catalog(self, archive: Archive, redaction: str) -> Database:
        if self._catalog:
            self._catalog.close()
        discard_derived(self._places)
        if archive.revision:  # the old catalog may hold what new patterns mask
            archive.note_residue()
        catalog = self._catalog = Database(self._places.catalog, LAYOUT, writable=True)
        fresh = {"build": catalog.meta("identity"), "release": __version__, "revision": 0}
        with catalog.db:
            for name, value in (schema.stamp(archive, redaction) | fresh).items():
                catalog.set_meta(name, value)
            catalog.set_meta("importing", 1)
            history.extend(catalog)
        return catalog

    def _derive(self, batch: Batch, has_more: bool) -> None:
        archive, catalog = batch.archive, batch.catalog
        # Deriving comes before the archive's commit, since it scrubs what must not come back.
        deriver = Deriver(archive, catalog, batch.redactor, self.tally)
        self.is_current = deriver.advance(BATCH_BYTES * 5 // 4)  # a batch ends a little past full
        is_last = self.is_current and not has_more
        catalog.set_meta("importing", int(not is_last))
        history.extend(catalog)
        self._publish(batch, is_last)

    def _publish(self, batch: Batch, is_last: bool) -> None:
        """Commit, and index. The last batch is searchable when this returns."""
        erasure = batch.archive.meta("erasure") if self.is_current else None
        if not erasure and (self._indexer.is_running or not is_last):
            with locks.holding_catalog(self._places.data):
                _commit(batch)
            if self._indexer.prompt() and not is_last:
                return
        with locks.indexing(self._places.data):
            _commit(batch)
            self._index(batch, erasure)

    def _index(self, batch: Batch, erasure: str | None) -> None:
        with closing(Catalog(self._config)) as catalog:
            if erasure == "all":
                index.erase(self._config, catalog)
                vectors.erase(self._config, catalog)
            elif index.is_behind(self._config, catalog):
                index.catch_up(self._config, catalog)
        if erasure:
            _purge(batch, is_thorough=erasure == "all")


@lru_cache(maxsize=1)
def _redactor(in_force: tuple[str, ...]) -> RowRedactor:
    return RowRedactor(Redactor(in_force))


def discard_derived(places: Places) -> None:
    """Have the next batch rebuild the catalog and all after it. The caller holds the write lock."""
    with locks.indexing(places.data):
        database.clear(places.catalog)
        for folder in (places.index, places.vectors):
            shutil.rmtree(folder, ignore_errors=True)


def _commit(batch: Batch) -> None:
    for opened in (batch.archive, batch.catalog):
        if opened.db.in_transaction:
            opened.db.execute("COMMIT")


def _purge(batch: Batch, *, is_thorough: bool) -> None:
    """Rid both databases of erased text. If a reader is in the way, the next sync tries again."""
    both = (batch.archive, batch.catalog)
    if is_thorough:
        batch.archive.set_meta("erasure", "logs")
        for opened in both:
            opened.shrink()
    patience = _READERS_PATIENCE_MS if is_thorough else 0
    if [opened.empty_log(patience_ms=patience) for opened in both] == [True, True]:
        batch.archive.db.execute("DELETE FROM meta WHERE name = 'erasure'")
