"""A store and a backup that release 0.1.0 wrote open whole, and keep their erasures."""

import os
import signal
from contextlib import closing
from itertools import count

import pytest
import zstandard

from pondpool.engine.archive import store
from pondpool.engine.archive.migrations import FORMAT, MIGRATIONS
from pondpool.engine.archive.store import Archive
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.store.format_1.make import HERE, write_sources
from tests.store.histories import rows, traces, zero_page
from tests.store.sides import hits, tree
from tests.support.shell import pondpool_json

FORGOTTEN = (
    *(f"tenmoku{end}" for end in ("head", "middle", "notes", "task", "aside")),
    "oribecode",
)
COUNTS = [("chat", 2), ("kept", 178), ("part", 4)]


def unpack(name, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(zstandard.decompress((HERE / f"{name}.sqlite.zst").read_bytes()))
    return target


def counts(config):
    return rows(config, "SELECT session_id, messages FROM session ORDER BY 1")


def columns(archive):
    tables = archive.rows("SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {table: archive.rows(f"PRAGMA table_info({table})") for (table,) in tables}


@pytest.fixture
def old(config):
    return unpack("archive", config.places.archive)


def test_a_store_whose_sources_are_gone_opens_whole(old, config, tmp_path):
    assert not sync(config).problems
    assert counts(config) == COUNTS
    assert not verify(config).faults
    write_sources(tmp_path / "sources")
    restore(config, "kept", tmp_path / "out")
    [(name, data)] = tree(tmp_path / "out").items()
    assert data == (tmp_path / "sources" / ".claude" / name).read_bytes()


@pytest.mark.parametrize("name", ["archive", "backup"])
def test_what_it_never_read_comes_in_except_where_it_was_forgotten(name, config, home):
    unpack(name, config.places.archive)
    write_sources(home)
    assert hits(config, "celadonmiddle") == [("kept", "tool")]
    assert hits(config, "shinomiddle") == [("part", "tool")]
    assert hits(config, "stoneware") == [("part", "user")]
    assert [word for word in FORGOTTEN if traces(config, word)] == []


def test_a_backup_is_imported_and_left_as_it_was(config, home, tmp_path):
    backup = unpack("backup", tmp_path / "backups" / "laptop.sqlite")
    before = tree(backup.parent)
    assert pondpool_json("import", "archive", backup)["machine"] == "laptop"
    assert counts(config) == COUNTS
    assert tree(backup.parent) == before
    write_sources(home)
    sync(config)
    assert [word for word in FORGOTTEN if traces(config, word)] == []


def test_a_damaged_store_is_salvaged(old, config):
    zero_page(old, 1)
    assert not verify(config).faults
    assert counts(config) == COUNTS


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_statement_of_the_migration_loses_nothing(tmp_path, monkeypatch):
    with closing(Archive(tmp_path / "new.sqlite", writable=True)) as new:
        expected = columns(new)
    left_at = []
    while FORMAT not in left_at:
        path = unpack("archive", tmp_path / f"{len(left_at)}.sqlite")
        with closing(Archive(path)) as archive:
            blocks = archive.rows("SELECT * FROM block")
        if not (child := os.fork()):
            try:
                monkeypatch.setitem(store.LAYOUT.migrations, 1, killing(len(left_at)))
                Archive.existing(path)
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        with closing(Archive(path)) as archive:
            left_at.append(archive.format())
        with closing(Archive.existing(path)) as archive:
            assert columns(archive) == expected
            assert archive.rows("SELECT * FROM block") == blocks
    assert left_at.count(1) >= 7


def killing(statement):
    step, numbers = MIGRATIONS[1], count()

    def trace(*_):
        return next(numbers) != statement or os.kill(os.getpid(), signal.SIGKILL)

    def traced(db):
        db.exec_trace = trace
        step(db)

    return traced
