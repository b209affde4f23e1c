"""Real processes: killed, racing, and out of room."""

import os
import random
import resource
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import apsw
import pytest

from pondpool.config import load_config
from pondpool.contract.reports import SyncReport
from pondpool.engine.archive import database, locks
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import writer as index
from pondpool.engine.sync import batches, copy, sync, writer
from pondpool.engine.sync.indexer import Indexer
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.stats import stats
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import append, archived, filler, line, said, searcher, transcript
from tests.support.shell import PONDPOOL, pondpool
from tests.support.waiting import eventually

KILLS = int(os.environ.get("KILLS", "10"))  # the full form has 200


@contextmanager
def syncer():
    command = [sys.executable, Path(__file__).with_name("syncer.py")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "ready\n"
            yield child
        finally:
            child.kill()


def assert_each_record_once(config, home, counts):
    sync(config)
    for session, count in counts.items():
        assert archived(config, session) == [transcript(home, session).read_bytes()]
        words = [text.split()[0] for text in said(config, session)]
        assert words == [f"{session}x{n}" for n in range(count)]
    assert searcher(config).num_docs == sum(counts.values())
    verdict = verify(config)
    assert (verdict.repaired, verdict.faults) == ([], [])


def grow(home, counts, session, lines):
    start = counts.setdefault(session, 0)
    counts[session] += lines
    return transcript(home, session), filler(session, range(start, start + lines), words=10)


@pytest.mark.timeout(240 + 10 * KILLS)
def test_kills_at_random_moments_lose_and_duplicate_nothing(config, home):
    dice, counts = random.Random(1), {}
    append(*grow(home, counts, "timed", 400))
    with syncer() as child:  # how long a sync takes on this machine, so that kills land inside one
        began = time.monotonic()
        child.stdout.readline()
        seconds = time.monotonic() - began
    interrupted = 0
    for kill in range(KILLS):
        append(*grow(home, counts, f"new{kill}", dice.choice([1, 200, 500])))
        path, data = grow(home, counts, dice.choice(list(counts)), dice.randint(1, 30))
        cut = dice.randrange(len(data))
        append(path, data[:cut])
        with syncer() as child:
            time.sleep(dice.uniform(0, seconds))
            assert child.poll() is None
            child.kill()
            interrupted += "synced" not in child.stdout.read()
        append(path, data[cut:])
    print(f"{interrupted} of {KILLS} kills came before the sync had ended")
    assert interrupted
    assert_each_record_once(config, home, counts)


def test_three_services_and_a_command_end_with_each_record_once(config, home, tmp_path):
    dice, counts = random.Random(2), {}
    append(*grow(home, counts, "s", 1))
    sync(config)
    with ExitStack() as stack:
        for _ in range(3):
            command = [*PONDPOOL, "mcp"]
            pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            stack.enter_context(subprocess.Popen(command, **pipes))  # each ends with its stdin
        for _ in range(3):
            with subprocess.Popen([*PONDPOOL, "sync"], stdout=subprocess.DEVNULL) as shell:
                while shell.poll() is None:
                    path, data = grow(home, counts, "s", dice.randint(1, 9))
                    for half in (data[:99], data[99:]):
                        append(path, half)
                        time.sleep(0.02)
            assert shell.returncode == 0
        backup(config, tmp_path / "copy")
        append(*grow(home, counts, "s", 1))
        deadline = time.monotonic() + 120
        while len(said(config, "s")) < counts["s"]:  # the services get there by themselves
            assert time.monotonic() < deadline
            time.sleep(0.1)
    assert_each_record_once(config, home, counts)

    later = load_config(environ={"HOME": str(tmp_path), "PONDPOOL_HOME": str(tmp_path / "later")})
    later.places.data.mkdir(parents=True)
    (tmp_path / "copy").rename(later.places.archive)
    assert verify(later).faults == []
    assert path.read_bytes().startswith(archived(later, "s")[0])


@pytest.fixture
def small_batches(monkeypatch):
    for module in (batches, writer):
        monkeypatch.setattr(module, "BATCH_BYTES", 70_000)
    monkeypatch.setattr(copy, "CHUNK_BYTES", 70_000)


def test_a_rival_may_take_over_a_file_between_two_batches(config, home, small_batches):
    counts, turns = {}, []
    append(*grow(home, counts, "s", 1500))
    sync(config, progress=lambda *_: turns.append(sync(config, seconds=0).records))
    assert len([records for records in turns if records]) > 1
    assert_each_record_once(config, home, counts)


def test_an_import_in_slices_is_searchable_and_says_that_it_is_under_way(
    config, home, small_batches
):
    counts = {}
    append(*grow(home, counts, "s", 700))
    assert sync(config, seconds=0).unfinished
    assert stats(config).importing
    assert 0 < searcher(config).num_docs < 700
    while sync(config, seconds=0).unfinished:
        pass
    assert not stats(config).importing
    assert_each_record_once(config, home, counts)


def test_one_commit_of_the_index_may_cover_a_message_and_its_replacement(config, home):
    path = append(transcript(home, "s"), line(1, "one"))
    sync(config)
    with (
        pytest.MonkeyPatch.context() as patch,
        closing(Catalog(config)) as catalog,
        index.drafting(config, catalog) as draft,
    ):
        patch.setattr(index, "is_behind", lambda *_: False)  # leave the indexing to the draft
        for text in ("glaze", "kiln"):
            append(path, line(2, text))
            sync(config)
            draft.follow(catalog)
    assert said(config, "s") == ["one", "kiln"]
    assert searcher(config).num_docs == 2
    assert index.check(config, Catalog(config)) == []


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core gets no indexer")
def test_the_indexer_commits_and_gives_way_when_another_wants_the_index(config, home):
    path = append(transcript(home, "s"), line(1, "one"))
    sync(config)
    append(path, line(2, "two"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "is_behind", lambda *_: False)
        sync(config)
    indexer = Indexer(config)
    try:
        assert indexer.prompt()
        deadline = time.monotonic() + 60
        while searcher(config).num_docs < 2:
            assert time.monotonic() < deadline
            with locks.indexing(config.places.data):
                time.sleep(0.01)
    finally:
        indexer.stop()
    assert index.check(config, Catalog(config)) == []


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="one core gets no indexer")
def test_an_indexer_that_fails_says_why(config, home, caplog):
    append(transcript(home, "s"), line(1, "one"))
    sync(config)
    (config.places.index / "state.json").write_text('{"format": 999}')
    indexer = Indexer(config)
    eventually(lambda: not indexer.prompt())
    indexer.stop()
    assert "the indexer failed" in caplog.text
    assert "from a newer pondpool" in caplog.text


def test_the_indexer_does_not_wait_for_an_older_importer(config, home, monkeypatch):
    """After an upgrade in mid-import, the indexer is newer than the process that starts it."""
    append(transcript(home, "s"), line(1, "one"))
    sync(config)
    monkeypatch.setattr(database, "_BUSY_MS", 0)
    with closing(apsw.Connection(str(config.places.archive))) as importer:
        importer.execute("PRAGMA user_version = 1; BEGIN IMMEDIATE")
        with closing(Catalog(config)) as catalog:
            index.erase(config, catalog)
        assert importer.pragma("user_version") == 1
    assert searcher(config).num_docs == 1


def test_a_reader_never_fails_while_the_catalog_is_made_and_made_again(config, home):
    append(transcript(home, "s"), filler("s", range(5)))
    program = (
        "from pondpool.config import load_config; from pondpool.engine.sync import sync\n"
        "for n in range(8): sync(load_config({'redaction': {'patterns': [f'never{n}']}}))"
    )
    builds = set()
    with (
        subprocess.Popen([sys.executable, "-c", program]) as child,
        closing(Catalog(config)) as kept,
    ):
        while child.poll() is None:
            assert len(said(config, "s")) in (0, 5)
            with kept.snapshot():
                builds.add(kept.build)
                for row in kept.db.execute("SELECT text_id, slot FROM message"):
                    assert kept.parts(*row)[0].text.startswith("sx")
            time.sleep(0.001)
    assert (child.returncode, len(builds) > 1) == (0, True)


def test_neither_readers_nor_a_sync_that_will_not_wait_are_held_up(config, home):
    path = append(transcript(home, "s"), line(1, "one"))
    sync(config)
    append(path, line(2, "two"))
    with locks.syncing(config.places.data), closing(writer.Writer(config)) as other, other.batch():
        assert sync(config, wait=False) == SyncReport(unfinished=True)
        assert said(config, "s") == ["one"]
    assert sync(config, wait=False).messages == 1


def test_an_idle_sync_loads_no_writer(config, home):
    append(transcript(home, "s"), line(1, "one"))
    sync(config)
    program = (
        "import sys; from pondpool.config import load_config;"
        "from pondpool.engine.sync import sync; sync(load_config()); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"pondpool.engine.sync.writer", "re2", "trio"}.isdisjoint(loaded)


def test_sync_pauses_at_the_floor_of_free_disk(config, home):
    append(transcript(home, "s"), line(1, "one"))
    cramped = load_config({"archive": {"min_free_mib": 1 << 40}})
    report = sync(cramped)
    assert (report.records, report.unfinished) == (0, False)
    assert "archive.min_free_mib" in report.problems[0].message
    assert "paused" in stats(cramped).problems[0].message
    assert sync(config).messages == 1


@pytest.mark.parametrize("limit", [20_000, 150_000, 400_000])
def test_a_disk_that_takes_no_more_loses_nothing(config, home, limit):
    counts = {}
    append(*grow(home, counts, "s", 5))
    sync(config)
    append(*grow(home, counts, "s", 4000))
    done = pondpool(
        "sync", expect=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit,) * 2)
    )
    assert "nothing is lost" in done.stderr
    assert_each_record_once(config, home, counts)


def test_a_full_database_loses_nothing(config, home, monkeypatch):
    counts = {}
    append(*grow(home, counts, "s", 2000))
    with monkeypatch.context() as patch:
        patch.setattr(apsw, "connection_hooks", [lambda db: db.pragma("max_page_count", 40)])
        with pytest.raises(Exception, match=r"disk is full.*nothing is lost"):
            sync(config)
    assert_each_record_once(config, home, counts)


def test_a_read_only_archive_still_answers(config, home):
    path = append(transcript(home, "s"), line(1, "heron"))
    sync(config)
    pondpool("session")
    append(path, line(2, "egret"))
    files = [config.places.data, *config.places.data.rglob("*")]
    for file in files:
        file.chmod(0o500 if file.is_dir() else 0o400)
    options = {"preexec_fn": obey_permissions} if os.geteuid() == 0 else {}
    assert "writable" in pondpool("sync", expect=1, **options).stderr
    assert "heron" in pondpool("session", "s", **options).stdout
    for file in [config.places.data, *config.places.data.rglob("*")]:
        file.chmod(0o700 if file.is_dir() else 0o600)
    assert sync(config).messages == 1
    with closing(Catalog(config)) as catalog:
        assert not catalog.importing


def obey_permissions():
    """Root ignores permissions, unless it gives up CAP_DAC_OVERRIDE before it starts a program."""
    import ctypes

    drop_capability, dac_override = 24, 1
    assert ctypes.CDLL(None).prctl(drop_capability, dac_override, 0, 0, 0) == 0
