"""Read the catalog. Readers take no lock, and never wait for a writer."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any
from zlib import crc32

import apsw
import msgspec

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.ids import short_id
from pondpool.contract.rows import Part
from pondpool.engine.archive.database import DAMAGE, Damaged, Database, unreadable
from pondpool.engine.archive.store import Archive
from pondpool.engine.catalog import history
from pondpool.engine.catalog.history import NO_MARK, Mark
from pondpool.engine.catalog.schema import LAYOUT
from pondpool.engine.catalog.texts import Texts


def text_key(text: str) -> int:
    """Hash a text, for an index that is far smaller than one on the text itself."""
    return crc32(text.encode(errors="surrogatepass")) >> 1


def id_key(message_id: str) -> int:
    """Hash a message id for the index on it. A short id has the key of the whole one."""
    return text_key(short_id(message_id))


class Catalog:
    """A read-only view of the catalog. It is empty until something has been imported."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._places = config.places
        self._file: Database | None = None
        self._empty: apsw.Connection | None = None
        self._archive: Archive | None = None
        self._texts: Texts | None = None
        self._mark = NO_MARK
        self._rewinds = 0
        """How often the catalog was found to have lost a state that this reader had seen."""
        self._meta: dict[str, Any] | None = None
        """The `meta` table, for as long as a snapshot is held."""

    @property
    def db(self) -> apsw.Connection:
        """The connection to the catalog. A rebuild may replace it, so do not keep it."""
        if self._meta is None:
            with self.snapshot():
                return self.db
        if self._file:
            return self._file.db
        if self._empty is None:
            self._empty = apsw.Connection(":memory:")
            self._empty.execute(LAYOUT.schema.read_text())
        return self._empty

    @property
    def build(self) -> str:
        """A cache key that changes whenever a row id may have come to mean another row."""
        build = self.meta.get("build")
        return f"{build}.{self._rewinds}" if build else "empty"

    @property
    def version(self) -> tuple[str, int]:
        """A cache key that changes with every commit."""
        with self.snapshot():
            return self.build, self.mark[0]

    @property
    def mark(self) -> Mark:
        """The name of this state of the catalog, for the files that derive from it to keep."""
        return self._mark if self.meta else NO_MARK

    def agrees_with(self, mark: Mark) -> bool:
        """Whether the state with that mark and this one share a history, and so their row ids."""
        with self.snapshot():
            if mark[0] <= self.mark[0]:
                return history.includes(self.db, mark)
            with closing(Catalog(self._config)) as now, now.snapshot():  # it may have moved on
                return history.includes(now.db, mark) and history.includes(now.db, self.mark)

    @property
    def importing(self) -> bool:
        """Whether an import of several batches is under way, or was cut short."""
        return bool(self.meta.get("importing"))

    @property
    def is_current(self) -> bool:
        """Whether the catalog was derived from the archive as that is now."""
        with self.snapshot():
            archive = self._opened_archive()
            if archive is None:
                return not self.meta
            ours = self.meta.get("archive"), self.meta.get("revision")
            return ours == (archive.meta("identity"), archive.revision)

    @property
    def meta(self) -> dict[str, Any]:
        if self._meta is None:
            with self.snapshot():
                return self.meta
        return self._meta

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Hold one state of the catalog. Snapshots nest."""
        if self._meta is not None:
            yield
            return
        try:
            self._meta = self._begin()
            yield
        except (*DAMAGE, Damaged, UnicodeDecodeError) as error:
            self.close()
            raise RecallError(
                "unavailable",
                f"the data in {self._places.data} is being erased from, or is damaged ({error});"
                " try again, then run `pondpool verify`",
            ) from error
        finally:
            self._meta = None
            for opened in (self._file, self._archive):
                if opened and opened.db.in_transaction:
                    opened.db.execute("ROLLBACK")

    def parts(self, text_id: int, slot: int) -> tuple[Part, ...]:
        """Load a message's redacted parts, from the `text_id` and `slot` of its row."""
        if self._texts is None:
            with self.snapshot():
                archive = self._opened_archive()
                if not (self._file and archive):
                    raise Damaged("the archive or the catalog is missing")
                self._texts = Texts(self._file, archive)
        if self._meta is not None and self._archive and not self._archive.db.in_transaction:
            # Begun after the catalog's snapshot, this one has every block that the catalog names.
            self._archive.db.execute("BEGIN")
        return self._texts.parts(text_id, slot)

    def close(self) -> None:
        """Close the files. They open again when they are next needed."""
        self._close_texts()
        if self._file:
            self._file.close()
        self._file = None

    def _opened_archive(self) -> Archive | None:
        try:
            # The indexer reads under the catalog lock, for which a writer may be waiting.
            self._archive = self._archive or Archive.existing(self._places.archive, migrate=False)
        except (apsw.CantOpenError, apsw.IOError) as error:
            raise unreadable(self._places.archive, error) from error
        return self._archive

    def _close_texts(self) -> None:
        if self._archive:
            self._archive.close()
        self._archive = self._texts = None

    def _begin(self) -> dict[str, Any]:
        if any(opened and opened.is_stale for opened in (self._file, self._archive)):
            self.close()
        while self._file or self._places.catalog.exists():
            try:
                meta = self._read_meta()
            except (apsw.CantOpenError, apsw.IOError) as error:
                if self._places.catalog.exists() and not (self._file and self._file.is_stale):
                    raise unreadable(self._places.catalog, error) from error
            else:
                if "build" not in meta:
                    break
                if self._file and not self._file.is_stale:
                    self._follow(self._file.db)
                    return meta
            self.close()  # it was replaced while it was being opened
        self.close()
        return {}

    def _follow(self, db: apsw.Connection) -> None:
        mark = history.latest(db)
        if self._mark not in (mark, NO_MARK) and not history.includes(db, self._mark):
            self._rewinds += 1
            self._close_texts()
        self._mark = mark

    def _read_meta(self) -> dict[str, Any]:
        file = self._file = self._file or Database(self._places.catalog, LAYOUT)
        file.db.execute("BEGIN")
        if file.format() != LAYOUT.format:
            return {}
        return dict(file.db.execute("SELECT name, value FROM meta"))


def as_list(values: Iterable[int]) -> str:
    """Encode values for `json_each`, which looks many up in one statement."""
    return msgspec.json.encode(list(values)).decode()
