"""Keep the index up to date with the catalog. The caller holds the index lock.

A kill at any point is safe: the state file is written only after a commit, and whatever the index
holds beyond that state is dropped before it is added again.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path

import msgspec
from tantivy import Query

from pondpool.config.settings import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.layouts.escape import counted
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import files, layout
from pondpool.engine.index.documents import documents
from pondpool.engine.index.layout import IndexDamaged, IndexState, calling_tantivy, high_water
from pondpool.engine.index.reader import IndexView
from pondpool.files import private_folder, write_atomically

_HEAP_BYTES = 64_000_000
_COMMIT_EVERY = 100_000  # messages: the most that a kill can cost
_COMPARED_AT_ONCE = 20_000


class Draft:
    """The changes that the index's next commit will make."""

    @calling_tantivy()
    def __init__(self, top: Path, start: IndexState) -> None:
        self._start = self.state = start
        self._folder = top / start.folder
        # A kept Index leaks the files of other processes' merges, so each commit opens its own.
        index = layout.open_index(self._folder)
        unrecorded = layout.between("id", start.message + 1)
        is_ahead = bool(index.searcher().search(unrecorded, 1, count=False).hits)
        self._writer = index.writer(_HEAP_BYTES, 1)
        if is_ahead:
            self._writer.delete_documents_by_query(unrecorded)

    @property
    def messages(self) -> int:
        return self.state.message - self._start.message

    def follow(self, catalog: Catalog) -> None:
        """Add new messages and drop retired ones. tantivy goes on indexing in its own thread."""
        state, writer = self.state, self._writer
        with catalog.snapshot():
            last, retired = high_water(catalog.db)
            if not layout.agrees(self._folder, catalog):
                raise IndexDamaged("the catalog has lost commits that the index has")
            write_atomically(layout.mark_file(self._folder), msgspec.json.encode(catalog.mark))
            until = min(last, self._start.message + _COMMIT_EVERY)
            sql = "SELECT message FROM retired WHERE id > ? AND message <= ?"
            if gone := [row[0] for row in catalog.db.execute(sql, (state.retired, state.message))]:
                query = Query.term_set_query(layout.SCHEMA, "id", gone)
                with calling_tantivy():
                    writer.delete_documents_by_query(query)
            for document in documents(catalog, state.message, until):
                with calling_tantivy():
                    writer.add_json(msgspec.json.encode(document).decode())
        self.state = msgspec.structs.replace(state, message=until, retired=retired)

    @calling_tantivy()
    def commit(self) -> None:
        if self.state != self._start:
            self._writer.commit()

    @calling_tantivy()
    def close(self) -> None:
        self._writer.wait_merging_threads()  # or no merge ever lands, and segments pile up
        _tidy(self._folder)


@contextmanager
def drafting(config: Config, catalog: Catalog) -> Iterator[Draft | None]:
    """Open a draft, and commit it at the end. Yield None if the index needs `catch_up` first."""
    top = config.places.index
    with catalog.snapshot():
        state = _usable_state(top, catalog)
    if state is None:
        yield None
        return
    with closing(Draft(top, state)) as draft:
        yield draft
        draft.commit()
        _record(top, draft.state)


def catch_up(config: Config, catalog: Catalog) -> None:
    """Index what is new and drop what is retired. A missing or damaged index is made anew."""
    top = config.places.index
    with catalog.snapshot():
        state = _usable_state(top, catalog)
        if state is None:
            _rebuild(top, catalog)
            return
        try:
            for reached in _commits(top, catalog, state):
                _record(top, reached)
        except (IndexDamaged, OSError) as error:
            _refuse_if_full(top, error)
            _rebuild(top, catalog)


def is_behind(config: Config, catalog: Catalog) -> bool:
    with catalog.snapshot():
        state = _usable_state(config.places.index, catalog)
        if state is None:
            return high_water(catalog.db) != (0, 0)
        return (state.message, state.retired) != high_water(catalog.db)


def erase(config: Config, catalog: Catalog) -> None:
    """Leave no trace of retired messages. tantivy keeps a deleted message's words, so rebuild."""
    with catalog.snapshot():
        _rebuild(config.places.index, catalog)


def check(config: Config, catalog: Catalog) -> list[str]:
    """List what is wrong with the index. `erase` mends all of it."""
    top = config.places.index
    with catalog.snapshot():
        state = layout.read_state(top, catalog)
        if state is None:
            is_needed = high_water(catalog.db)[0]
            return ["the search index is missing, or is of another catalog"] if is_needed else []
        if faults := files.faults(top / state.folder):
            return faults
        if (state.message, state.retired) != high_water(catalog.db):
            return ["the search index is behind the catalog"]
        try:
            wrong = _differences(IndexView(layout.open_index(top / state.folder), state), catalog)
        except (IndexDamaged, OSError) as error:
            return [f"the search index does not open: {error}"]
    return [f"the search index is wrong about {counted(wrong, 'message')}"] if wrong else []


def _differences(view: IndexView, catalog: Catalog) -> int:
    """Count the messages that the index lacks, holds in another form, or should not hold."""
    wrong, unseen = 0, view.searcher.num_docs
    for after in range(0, high_water(catalog.db)[0], _COMPARED_AT_ONCE):
        last = after + _COMPARED_AT_ONCE
        found = view.newest(layout.between("id", after + 1, last + 1), _COMPARED_AT_ONCE)
        held = set(zip(view.column("id", found), view.column("digest", found), strict=True))
        wanted = {(each["id"], each["digest"]) for each in documents(catalog, after, last)}
        wrong += len({row_id for row_id, _ in held ^ wanted})
        unseen -= len(held)
    return wrong + unseen


def _usable_state(top: Path, catalog: Catalog) -> IndexState | None:
    state = layout.read_state(top, catalog)
    return state if state and files.look_whole(top / state.folder) else None


def _rebuild(top: Path, catalog: Catalog) -> None:
    """Build a new index. Readers keep the old one until then or, with none, watch it grow."""
    old = _usable_state(top, catalog)
    _remove_folders(private_folder(top), but=old)
    empty = IndexState(layout.FORMAT, os.urandom(6).hex(), retired=high_water(catalog.db)[1])
    try:
        layout.open_index(private_folder(top / empty.folder), create=True)
        write_atomically(layout.mark_file(top / empty.folder), msgspec.json.encode(catalog.mark))
        _tidy(top / empty.folder)
        for state in chain([empty], _commits(top, catalog, empty)):
            if old is None:
                _record(top, state)
        _record(top, state)
    except (IndexDamaged, OSError) as error:
        raise _unwritable(top, error) from error
    _remove_folders(top, but=state)


def _remove_folders(top: Path, but: IndexState | None) -> None:
    if but is None:
        layout.state_file(top).unlink(missing_ok=True)
    for path in top.iterdir():
        if path.is_dir() and not (but and path.name == but.folder):
            shutil.rmtree(path)


def _commits(top: Path, catalog: Catalog, state: IndexState) -> Iterator[IndexState]:
    """Index what `state` lacks, and yield the state after each commit."""
    while (state.message, state.retired) != high_water(catalog.db):
        with closing(Draft(top, state)) as draft:
            draft.follow(catalog)
            draft.commit()
            yield (state := draft.state)  # readers need not wait for the merge that may follow


def _tidy(folder: Path) -> None:
    for path in folder.iterdir():
        if ".tmp" in path.name:  # left by a kill
            path.unlink()
        else:
            path.chmod(0o600)


def _record(top: Path, state: IndexState) -> None:
    write_atomically(layout.state_file(top), msgspec.json.encode(state))


def _refuse_if_full(top: Path, error: BaseException) -> None:
    """Give up on a full disk or a held lock: the index is sound, and a rebuild would fail too."""
    if any(sign in str(error) for sign in ("No space", "quota", "Too many open", "LockBusy")):
        raise _unwritable(top, error) from error


def _unwritable(top: Path, error: BaseException) -> RecallError:
    return RecallError(
        "unavailable",
        f"cannot write the search index in {top}: {error}; nothing is lost, and the next"
        " `pondpool sync` tries again",
    )
