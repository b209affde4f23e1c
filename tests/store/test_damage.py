"""Damaged files and full disks: nothing is lost in silence, and errors name their cause."""

import shutil
import subprocess

import pytest

from pondpool.config import load_config
from pondpool.engine.archive import database
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import (
    append,
    archived,
    derived,
    filler,
    line,
    rows,
    said,
    tamper,
    transcript,
    zero_page,
)
from tests.support.recall import LocalRecall
from tests.support.shell import PONDPOOL


@pytest.fixture
def source(config, home):
    path = append(transcript(home, "s"), filler("s", range(300)))
    sync(config)
    return path


@pytest.mark.parametrize("table", ["derivation", "session", "message_by_id", "history", "text"])
def test_a_damaged_catalog_does_not_keep_records_out(config, source, table):
    [(page,)] = rows(config, "SELECT rootpage FROM sqlite_schema WHERE name = ?", table)
    tamper(config.places.catalog, "PRAGMA wal_checkpoint(TRUNCATE)")
    zero_page(config.places.catalog, page)
    append(source, line("new", "heron", second=999))
    assert sync(config).problems == ()
    assert (archived(config, "s"), len(said(config, "s"))) == ([source.read_bytes()], 301)


def test_answers_say_that_a_damaged_block_was_passed_over(config, source):
    tamper(config.places.archive, "UPDATE block SET data = x'00' WHERE id = 2")
    database.remove(config.places.catalog)
    recall = LocalRecall(config)
    assert "archive is damaged" in recall.call("pond_sql", {"query": "SELECT 1"}).text
    assert verify(config).faults == []
    assert not recall.call("pond_sql", {"query": "SELECT 1"}).is_partial


def test_no_rebuild_starts_below_the_disk_floor(config, source):
    expected = derived(config)
    verdict = verify(load_config({"archive": {"min_free_mib": 1 << 40}}), rebuild=True)
    assert (verdict.repaired, "nothing was rebuilt" in verdict.faults[0]) == ([], True)
    assert derived(config) == expected


def test_a_search_on_a_full_disk_blames_the_disk(config, source, tmp_path):
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*own_mounts, "true"]).returncode:
        pytest.skip("needs unshare, to mount a small file system")
    for path in (config.places.archive, config.places.catalog):
        tamper(path, "PRAGMA wal_checkpoint(TRUNCATE)")
    (tmp_path / "small").mkdir()
    script = (
        "mount -t tmpfs -o size=4m small small && cp -a pondpool/. small;"
        ' cat /dev/zero > small/filler; PONDPOOL_HOME=$PWD/small exec "$@"'
    )
    command = [*own_mounts, "sh", "-c", script, "sh", *PONDPOOL, "search", "sx7"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "its disk is full" in done.stderr
    assert "permissions" not in done.stderr
