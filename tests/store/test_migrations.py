"""An older archive is brought up to date step by step, and a kill at any point loses nothing."""

import os
import shutil
import signal
from contextlib import closing
from itertools import count

import pytest
from msgspec.structs import replace

from pondpool.engine.archive import store
from pondpool.engine.archive.migrations import FORMAT, MIGRATIONS
from pondpool.engine.archive.store import Archive
from pondpool.engine.sync import sync
from tests.support.history import write_session


def add_column(db):
    db.execute("ALTER TABLE session ADD COLUMN tally INTEGER; UPDATE session SET tally = 1")


def count_on(db):
    db.execute("UPDATE session SET tally = tally + 1; CREATE TABLE added (id)")


def upgrade(monkeypatch, *steps):
    """Be a later release, which has these further steps."""
    migrations = MIGRATIONS | dict(enumerate(steps, FORMAT))
    later = replace(store.LAYOUT, format=FORMAT + len(steps), migrations=migrations)
    monkeypatch.setattr(store, "LAYOUT", later)


def contents(archive):
    return archive.rows("SELECT digest, data FROM block ORDER BY id")


@pytest.fixture
def old(config, home):
    write_session(home, "s1", ["Fire the kiln."])
    sync(config)
    return config.places.archive


def test_every_earlier_format_has_its_step():
    assert sorted(MIGRATIONS) == list(range(1, FORMAT))


def killed_while_migrating(path, monkeypatch, statement):
    """Migrate in a child, which is killed as the steps reach that statement, if they do."""
    numbers = count()

    def trace(*_):
        if next(numbers) == statement:
            os.kill(os.getpid(), signal.SIGKILL)
        return True

    def traced(db):
        db.exec_trace = trace
        add_column(db)

    if not (child := os.fork()):
        try:
            upgrade(monkeypatch, traced, count_on)
            Archive.existing(path)
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(child, 0)[1])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_kill_at_any_statement_leaves_each_step_done_once(old, tmp_path, monkeypatch):
    with closing(Archive(old)) as archive:
        before = contents(archive)
    left_at = set()
    for statement in count():
        path = shutil.copy(old, tmp_path / f"{statement}.sqlite")
        was_killed = killed_while_migrating(path, monkeypatch, statement)
        with monkeypatch.context() as patch:
            upgrade(patch, add_column, count_on)
            with closing(Archive(path)) as archive:
                left_at.add(archive.format())
            with closing(Archive.existing(path)) as archive:
                assert archive.format() == FORMAT + 2
                assert archive.rows("SELECT tally FROM session") == [(2,)]
                assert contents(archive) == before
        if not was_killed:
            break
    assert left_at == {FORMAT, FORMAT + 1, FORMAT + 2}


def test_a_step_that_fails_changes_nothing(old, monkeypatch):
    def failing(db):
        add_column(db)
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        upgrade(patch, failing)
        Archive(old, writable=True)
    with closing(Archive(old)) as archive:
        assert archive.format() == FORMAT
        assert not archive.rows("SELECT 1 FROM pragma_table_info('session') WHERE name = 'tally'")


def test_a_sync_with_nothing_new_migrates_too(old, config, monkeypatch):
    upgrade(monkeypatch, add_column)
    assert not sync(config).problems
    with closing(Archive(old)) as archive:
        assert archive.rows("SELECT tally FROM session") == [(1,)]
