"""Write in batches, each under the write lock: first the archive, then what derives from it.

A kill between two commits leaves the later store behind, never ahead, and the next batch of any
process catches it up.
"""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

import apsw
from msgspec import DecodeError, Struct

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


class Batch(Struct):
    """What a caller may use while it holds the lock."""

    archive: Archive
    catalog: Database
    redactor: RowRedactor
    redaction: str
    """The fingerprint of the cleaner's patterns."""
    has_more: bool = False
    """The caller's to set: another batch is to follow."""
    is_current: bool = False
    """Set at the end: all that is archived has been derived."""


class Writer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._places = config.places
        self._archive: Archive | None = None
        self._catalog: Database | None = None
        self._redaction: tuple[tuple[str, ...], Redactor, RowRedactor] | None = None
        self._indexer = Indexer(config)
        self._has_rebuilt = False
        self.tally = Tally()

    @property
    def is_ahead_of_index(self) -> bool:
        return self._indexer.is_running

    @contextmanager
    def batch(self) -> Iterator[Batch]:
        """The body may write to the archive. All is derived, committed and indexed at its end."""
        with locks.writing(self._places.data):
            try:
                batch = self._begin()
                yield batch
                self._complete(batch)
            except BaseException:
                self.close()  # which rolls back
                raise

    def settle(self) -> None:
        """Derive all that is pending."""
        while True:
            with self.batch() as batch:
                pass
            if batch.is_current:
                return

    def finish(self) -> None:
        """After large batches: index the last, and give back the room they took in the logs."""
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

    def _complete(self, batch: Batch) -> None:
        """A damaged catalog is built anew, so that it never keeps records out of the archive."""
        try:
            self._derive(batch)
            self._publish(batch)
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
            batch.catalog = self._new_catalog(batch.archive, batch.redaction)
            batch.catalog.db.execute("BEGIN IMMEDIATE")
            self._derive(batch)
            self._publish(batch)

    def _begin(self) -> Batch:
        if any(opened and opened.is_stale for opened in (self._archive, self._catalog)):
            self.close()
        archive = self._archive = self._archive or Archive(self._places.archive, writable=True)
        archive.format()  # a newer pondpool may have migrated it since the last batch
        in_force = patterns.wanted(patterns.stored(archive), self._config)
        if self._redaction is None or self._redaction[0] != tuple(in_force):
            redactor = Redactor(tuple(in_force))
            self._redaction = tuple(in_force), redactor, RowRedactor(redactor)
        _, redactor, for_rows = self._redaction
        catalog = self._fitting_catalog(archive, redactor.fingerprint)
        archive.db.execute("BEGIN IMMEDIATE")
        patterns.store(archive, in_force)
        erasures.reconcile(self._places, archive)
        catalog.db.execute("BEGIN IMMEDIATE")
        return Batch(archive, catalog, for_rows, redactor.fingerprint)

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

    def _derive(self, batch: Batch) -> None:
        archive, catalog = batch.archive, batch.catalog
        # Deriving comes before the archive's commit, since it scrubs what must not come back.
        deriver = Deriver(archive, catalog, batch.redactor, self.tally)
        batch.is_current = deriver.advance(BATCH_BYTES * 5 // 4)  # a batch ends a little past full
        catalog.set_meta("importing", int(batch.has_more or not batch.is_current))
        history.extend(catalog)

    def _publish(self, batch: Batch) -> None:
        """Commit, and index. The last batch is searchable when this returns."""
        is_last = batch.is_current and not batch.has_more
        erasure = batch.archive.meta("erasure") if batch.is_current else None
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


def discard_derived(places: Places) -> None:
    """Have the next batch build all anew. The caller holds the write lock."""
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
