"""Lines that a crash tore or joined, and sources whose size must not multiply the work."""

import json
import resource
import subprocess
import sys

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from pondpool.engine.catalog.shared_lines import split_line
from pondpool.engine.sync import chunks, sync
from pondpool.harnesses.opencode import database
from tests.sources.opencode_store import Store
from tests.store.histories import append, archive_rows, archived, line, said, transcript

ONE, TWO, THREE = (line(n, f'{n} says "{{}}\\ é', second=n) for n in (1, 2, 3))
WORDS = [f'{n} says "{{}}\\ é' for n in (1, 2, 3)]


@pytest.mark.parametrize("gap", [b"", b" ", b"\0\0\0"])
def test_whole_records_on_one_line_are_all_read(config, home, gap):
    data = ONE.strip() + gap + TWO.strip() + gap + THREE
    append(transcript(home, "s"), data)
    assert sync(config).problems == ()
    assert (said(config, "s"), archived(config, "s")) == (WORDS, [data])


def test_a_record_that_is_appended_to_half_a_line_is_read(config, home):
    append(transcript(home, "s"), ONE, TWO[:90])
    sync(config)
    append(transcript(home, "s"), THREE)
    [problem] = sync(config).problems
    assert (problem.line, problem.message[:13]) == (2, "half a record")
    assert said(config, "s") == [WORDS[0], WORDS[2]]


def test_a_tear_may_fall_anywhere():
    one, two, three = ONE.strip(), TWO.strip(), THREE.strip()
    for cut in range(1, len(two)):
        torn = two[:cut].strip()
        assert split_line(one + torn + three + one) == [one, torn, three, one]


def test_a_part_of_a_torn_record_is_not_taken_for_a_record():
    assert split_line(TWO.strip()[:-1]) == [TWO.strip()[:-1]]


@given(
    st.lists(st.sampled_from([b"{", b"}", b'"', b"\\", b'"a":', b"1", b"\xff", b","])).map(b"".join)
)
def test_splitting_loses_no_byte(data):
    assert b"".join(split_line(data)) == data


def test_a_file_past_its_limit_is_not_unpacked_again_until_it_changes(config, home, monkeypatch):
    monkeypatch.setattr(chunks, "UNPACKED_LIMIT", 1 << 20)
    path = (
        home / ".codex/sessions/rollout-2026-03-02T09-00-00-"
        "0b9f6f0e-7d53-4c1a-9a57-3f2e8f1c6d42.jsonl.zst"
    )
    path.parent.mkdir(parents=True)
    path.write_bytes(zstandard.compress(b"{}\n" + b"x" * (8 << 20)))
    assert len(sync(config).problems) == 1
    assert archive_rows(config, "SELECT retry_at FROM unit") == [(None,)]
    assert "unpacks to more than" in sync(config).problems[0].message


def test_a_change_to_opencodes_database_reads_only_active_sessions(config, home, monkeypatch):
    root = home / ".local/share/opencode"
    root.mkdir(parents=True)
    store = Store(root)
    store.put("m0", "user", {"type": "text", "text": "old"})
    store.run(
        "WITH n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 300)"
        " INSERT INTO session (id, directory) SELECT 'x' || i, '/srv' FROM n;"
        "INSERT INTO message SELECT id, id, 1, 1, ? FROM session WHERE id != 's1';"
        "INSERT INTO part SELECT id, id, id, 1, ? FROM message WHERE id != 'm0'",
        '{"role":"user"}',
        '{"type":"text","text":"a"}',
    )
    changed = [str(root / "opencode.db-wal")]
    assert sync(config, changed=changed).sessions == 301  # a new database is read whole

    read = []
    stored = database.StoredSession
    monkeypatch.setattr(database, "_RECENT_ROWS", 10)
    monkeypatch.setattr(
        database, "StoredSession", lambda *a, **k: read.append(a[1]["id"]) or stored(*a, **k)
    )
    store.put("m1", "user", {"type": "text", "text": "new"}, at=1)
    store.run(
        "UPDATE part SET time_updated = 2, data = ? WHERE id = 'x1'", '{"type":"text","text":"b"}'
    )
    sync(config, changed=changed)
    assert said(config, "s1") == ["old", "new"]
    assert len(read) < 30
    assert archive_rows(config, "SELECT count(*) FROM sighting") == [(301,)]
    sync(config)
    assert said(config, "x1") == ["b"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_a_line_too_large_for_the_memory_costs_only_itself(home):
    huge = line("huge", "🐸 password=hunter22 " + "reeds and rushes " * 1_800_000)
    append(transcript(home, "s"), ONE, huge, line("after", "zircon", second=9))

    def capped(*words):
        return subprocess.run(
            [sys.executable, "-m", "pondpool", *words],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2),
            capture_output=True,
            text=True,
        )

    for _ in range(2):
        done = capped("search", "zircon", "--json")
        assert done.returncode == 0, done.stderr
        assert "zircon" in json.dumps(json.loads(done.stdout))
        assert json.loads(done.stdout)["partial"] is False
