"""`verify` on an archive with damaged pages."""

import shutil
from contextlib import closing

import apsw
import pytest

from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.pages import Pages
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import (
    append,
    archive_rows,
    archived,
    derived,
    filler,
    line,
    said,
    tamper,
    traces,
    transcript,
    zero_page,
)
from tests.support.recall import LocalRecall


@pytest.fixture
def sources(config, home):
    paths = {name: append(transcript(home, name), filler(name, range(250))) for name in "ab"}
    sync(config)
    return paths


def harm(config, part):
    """Zero the root of a table, or the page that holds the second block's row or its data."""
    tamper(config.places.archive, "PRAGMA wal_checkpoint(TRUNCATE)")
    roots = dict(archive_rows(config, "SELECT name, rootpage FROM sqlite_schema"))
    if part in ("block row", "block data"):
        [(digest, data)] = archive_rows(config, "SELECT digest, data FROM block WHERE id = 2")
        sign = digest if part == "block row" else data[-4200:-4180]
        roots[part] = config.places.archive.read_bytes().index(sign) // 4096 + 1
    zero_page(config.places.archive, {"schema": 1, **roots}[part])


TABLES = ["schema", "meta", "session", "stream", "generation", "piece", "block", "unit"]


@pytest.mark.parametrize("part", [*TABLES, "block row", "block data"])
def test_with_the_sources_there_nothing_is_lost(config, sources, tmp_path, part):
    expected = derived(config)
    harm(config, part)
    damaged = config.places.archive.read_bytes()
    assert verify(config).faults == []
    assert derived(config) == expected
    assert all(archived(config, name) == [path.read_bytes()] for name, path in sources.items())
    assert damaged in [path.read_bytes() for path in config.places.data.glob("archive.damaged-*")]
    assert verify(config).repaired == []
    backup(config, tmp_path / "copy")


@pytest.mark.parametrize("part", TABLES)
def test_without_the_sources_all_readable_records_are_kept(config, home, sources, part):
    expected = {name: [path.read_bytes()] for name, path in sources.items()}
    shutil.rmtree(home / ".claude")
    harm(config, part)
    assert verify(config).faults == []
    assert {name: archived(config, name) for name in expected} == expected
    assert [len(said(config, name)) for name in expected] == [250, 250]


def test_what_no_source_has_is_named(config, home, sources):
    whole = said(config, "a") + said(config, "b")
    shutil.rmtree(home / ".claude")
    harm(config, "block row")
    faults = verify(config).faults
    short = [name for name in "ab" if len(said(config, name)) < 250]
    assert short
    assert [fault.split()[3] for fault in faults] == short
    assert set() < set(said(config, "a") + said(config, "b")) < set(whole)


@pytest.mark.parametrize("part", ["block row", "forgotten"])
def test_what_was_forgotten_stays_so(config, sources, part):
    carry_out(config, plan(config, ForgetRequest(matching="ax100 ")))
    harm(config, part)
    assert verify(config).faults == []
    assert traces(config, "ax100") == []


def test_the_loss_of_every_record_of_an_erasure_is_named(config, sources):
    carry_out(config, plan(config, ForgetRequest(matching="ax100 ")))
    shutil.rmtree(config.places.state)
    harm(config, "forgotten")
    [fault] = verify(config).faults
    assert "forget it again" in fault


def test_a_running_reader_and_the_log_survive_it(config, sources):
    recall = LocalRecall(config)
    harm(config, "unit")
    with closing(apsw.Connection(str(config.places.archive))) as holder:  # keeps the log there
        holder.execute("INSERT INTO pattern VALUES ('ax7\\b', NULL)")
        assert recall.call("pond_search", {"query": "ax7"}).answer.groups
        assert verify(config).faults == []
    append(sources["a"], line("new", "heron", second=999))
    recall.sync()
    assert recall.call("pond_search", {"query": "heron"}).answer.groups
    assert not said(config, "a")[7].startswith("ax7")


def test_without_room_the_archive_is_left_alone(config, sources):
    harm(config, "schema")
    before = config.places.archive.read_bytes()
    with pytest.raises(RecallError, match="make room"):
        verify(load_config({"archive": {"min_free_mib": 1 << 40}}))
    assert config.places.archive.read_bytes() == before


def test_pages_give_the_rows_that_sqlite_gives(tmp_path):
    rows = [(n, -(7**n % 2**63), n / 3 + 0.1, "é" * n, bytes([n]) * 37 * n) for n in range(1, 256)]
    with closing(apsw.Connection(str(tmp_path / "db"))) as db, db:
        db.execute("CREATE TABLE t (n, a, b, c, d); CREATE INDEX every ON t (n, a, b, c, d)")
        db.executemany("INSERT INTO t VALUES (?, ?, ?, ?, ?)", rows)
    with closing(Pages(tmp_path / "db")) as pages:
        found = [(row_id, *values) for row_id, values in pages.rows() if isinstance(values[0], int)]
    assert set(found) == {(row[0], *row) for row in rows} | {(None, *row, row[0]) for row in rows}
