"""Two machines merge each other's backups."""

import os
import pty
import shutil
from itertools import count

import pytest

from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.store import host_name
from pondpool.engine.sync import sync
from pondpool.engine.upkeep import merge as merging
from pondpool.engine.upkeep import other_archive
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import (
    append,
    archive_rows,
    filler,
    line,
    rows,
    said,
    tamper,
    traces,
    transcript,
    uid,
)
from tests.store.sides import forget, hits, session_with_output, tree, type_prompt
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool


class Machine:
    def __init__(self, folder, **settings):
        self.name, self.home = folder.name, folder / "home"
        self.home.mkdir(parents=True, exist_ok=True)
        own = {"HOME": str(self.home), "PONDPOOL_HOME": str(folder / "store" / "pondpool")}
        self.environ = os.environ | own | settings
        self.config = load_config(environ=self.environ)
        self._files = (folder / f"backup-{number}.sqlite" for number in count())

    def backup(self):
        sync(self.config)
        backup(self.config, file := next(self._files))
        return file

    def take(self, other):
        sync(self.config)
        with other_archive.opened(self.config, other.backup()) as theirs:
            new = other_archive.new_erasures(self.config, theirs)
            return merging.merge(self.config, theirs, new, machine=other.name)

    def run(self, *arguments, **options):
        return pondpool(*arguments, env=self.environ, **options)


@pytest.fixture
def laptop(tmp_path):
    machine = Machine(tmp_path / "laptop")
    session_with_output(machine.home, "trip", "ash")
    type_prompt(machine.home, "trip", "/btw what is a cone", second=9)
    return machine


@pytest.fixture
def desk(tmp_path):
    machine = Machine(tmp_path / "desk")
    append(transcript(machine.home, "home"), line("here", "Wedge the clay"))
    return machine


def test_sessions_come_whole_with_their_machine_and_are_not_deleted(laptop, desk, tmp_path):
    merged = desk.take(laptop)
    assert (merged.sessions, merged.messages) == (1, 4)
    assert hits(desk.config, "ashmiddle", machine="Laptop") == [("trip", "tool")]
    assert hits(desk.config, "clay", machine="laptop") == []
    assert hits(desk.config, "clay", machine=host_name()) == [("home", "user")]
    found = LocalRecall(desk.config).rows("SELECT session_id, machine, deleted FROM sessions")
    assert sorted(found) == [("home", host_name(), 0), ("trip", "laptop", 0)]
    shown = desk.run("session", "trip").stdout
    assert "from laptop" in shown
    assert "--resume" not in shown
    restore(desk.config, "trip", tmp_path / "out")
    assert tree(tmp_path / "out" / "projects") == tree(laptop.home / ".claude" / "projects")
    assert not verify(desk.config).faults


def test_merging_back_and_forth_as_a_session_grows_stores_nothing_twice(laptop, desk):
    for numbers in (range(3, 5), range(5, 200), range(0)):
        append(transcript(laptop.home, "trip"), filler("trip", numbers))
        assert desk.take(laptop).messages == len(numbers) + 4 * (3 in numbers)
        laptop.take(desk)
    sql = "SELECT count(*), sum(size) FROM block"
    assert archive_rows(desk.config, sql) == archive_rows(laptop.config, sql)
    assert said(desk.config, "trip") == said(laptop.config, "trip")


def test_a_session_that_goes_on_in_both_places_has_every_message_once(laptop, desk, tmp_path):
    desk.take(laptop)
    restore(desk.config, "trip", desk.home / ".claude")
    append(transcript(desk.home, "trip"), line("d", "At the desk", second=20))
    append(transcript(laptop.home, "trip"), line("l", "On the train, later", second=30))
    for _ in range(2):
        desk.take(laptop)
        laptop.take(desk)
    assert sorted(said(desk.config, "trip")) == sorted(said(laptop.config, "trip"))
    assert len(said(desk.config, "trip")) == 6
    assert rows(desk.config, "SELECT gone FROM session") == [(0,), (0,)]


def test_erasures_travel_both_ways(laptop, desk):
    desk.take(laptop)
    laptop.take(desk)
    stale = desk.backup()
    forget(laptop.config, message=uid("ash"))
    forget(desk.config, session="home")
    desk.take(laptop)
    laptop.take(desk)
    assert "Added 0 messages in 0 sessions" in laptop.run("import", "archive", stale).stdout
    for machine in (laptop, desk):
        assert hits(machine.config, "suite") == [("trip", "user")]
        assert not traces(machine.config, "ashmiddle") + traces(machine.config, "wedge")


def test_it_asks_before_it_erases_here(laptop, desk):
    desk.take(laptop)
    forget(laptop.config, session="trip")
    append(transcript(laptop.home, "new"), line("new", "A fresh pot"))
    file = laptop.backup()
    assert "--yes" in desk.run("import", "archive", file, expect=2, input="").stderr
    assert not hits(desk.config, "pot")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    assert "4 messages" not in desk.run("import", "archive", file, stdin=terminal).stdout
    os.close(keyboard)
    os.close(terminal)
    assert hits(desk.config, "pot")
    assert hits(desk.config, "ashmiddle")
    assert "Erased 3 messages" in desk.run("import", "archive", file, "--yes").stdout
    assert not traces(desk.config, "ashmiddle") + traces(desk.config, "cone")


def test_an_interrupted_merge_is_finished_by_the_next(laptop, desk, monkeypatch):
    for name in "abc":
        append(transcript(laptop.home, name), filler(name, range(3)))
    take, calls = merging._Merger.take, count()

    def interrupted(*arguments):
        stored = take(*arguments)
        if next(calls) == 2:
            raise KeyboardInterrupt
        return stored

    monkeypatch.setattr(merging, "BATCH_BYTES", 1)
    monkeypatch.setattr(merging._Merger, "take", interrupted)
    with pytest.raises(KeyboardInterrupt):
        desk.take(laptop)
    assert desk.take(laptop).sessions == 2
    assert rows(desk.config, "SELECT sum(messages) FROM session") == [(14,)]


def test_exclusions_here_and_redaction_there_both_hold(tmp_path):
    there = Machine(tmp_path / "there", PONDPOOL_REDACTION_PATTERNS='["cone-[0-9]+"]')
    here = Machine(tmp_path / "here", PONDPOOL_ARCHIVE_EXCLUDE_PROJECTS='["/work/client"]')
    append(transcript(there.home, "a"), line("a", "Fire to cone-1234"))
    append(transcript(there.home, "b"), line("b", "clientword", cwd="/work/client"))
    assert here.take(there).excluded == 1
    assert "1234" not in said(here.config, "a")[0]
    assert not traces(here.config, "clientword")


def test_a_damaged_block_costs_only_its_own_records(laptop, desk):
    append(transcript(laptop.home, "trip"), filler("trip", range(3, 200)))
    file = laptop.backup()
    tamper(file, "UPDATE block SET data = zeroblob(9) WHERE id = 2")
    assert "damaged" in desk.run("import", "archive", file).stderr
    assert hits(desk.config, "tripx199")


def test_a_file_that_cannot_be_merged_is_refused_by_name(laptop, desk, tmp_path):
    good = laptop.backup()
    (tmp_path / "text").write_text("Dear diary\n" * 100)
    (tmp_path / "empty").touch()
    (tmp_path / "short").write_bytes(good.read_bytes()[:20_000])
    tamper(shutil.copy(good, tmp_path / "newer"), "PRAGMA user_version = 99")
    sync(desk.config)
    for file, reason in {
        tmp_path / "text": "is no pondpool archive",
        tmp_path / "empty": "is no pondpool archive",
        laptop.config.places.catalog: "is no pondpool archive",
        tmp_path / "short": "is damaged or cut short",
        tmp_path / "newer": "is from a newer pondpool",
        desk.config.places.archive: "is this machine's own archive",
    }.items():
        with (
            pytest.raises(RecallError, match=f"{file} {reason}"),
            other_archive.opened(desk.config, file),
        ):
            pass
