import json
import shutil
import subprocess
import sys
from contextlib import closing

import apsw
import pytest
import zstandard

from pondpool.harnesses import load_harness
from pondpool.harnesses.base import SourceError
from pondpool.harnesses.openclaw import current_key, database
from tests.sources.reading import lines, read, snapshot, streams, write_lines
from tests.sources.samples import pi
from tests.support.history import user, write_session

SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE session_nodes (session_key, current_session_id, entry_json, spawned_by);
CREATE TABLE session_windows (session_id, session_key, spawned_by);
CREATE TABLE transcript_events
    (session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq));
CREATE TABLE transcript_rewrite_watermarks (session_id, generation);
CREATE TABLE session_transcript_archives
    (session_id, generation, session_key, reason, encoding, archive_blob);
CREATE TABLE session_transcript_cold_archives
    (session_id, generation, archive_name, last_seq, archive_blob);
INSERT INTO session_nodes VALUES ('agent:main:main', 's1', '{}', NULL);
INSERT INTO session_windows VALUES ('s1', 'agent:main:main', NULL);
INSERT INTO transcript_rewrite_watermarks VALUES ('s1', 'first');
"""
RECORDS = lines(pi(user("One"), user("Two"), user("Three")))


class Host:
    """An agent's database, which holds the first two of `RECORDS`."""

    def __init__(self, root):
        self.root = root
        self.path = root / "agents/main/agent/openclaw-agent.sqlite"
        self.path.parent.mkdir(parents=True)
        self.run(SCHEMA)
        self.append(0, RECORDS[0].decode())
        self.append(1, RECORDS[1].decode())

    def run(self, sql, *bindings):
        with closing(apsw.Connection(str(self.path))) as connection:
            list(connection.execute(sql, bindings))

    def append(self, seq, plain=None, packed=None):
        self.run("INSERT INTO transcript_events VALUES ('s1', ?, ?, ?)", seq, plain, packed)

    def read(self, cursor=None):
        for stream in streams("openclaw", self.root):
            rows = stream.read(cursor)
            return list(rows.records), rows.cursor, rows.restarted
        raise AssertionError("no stream")

    def freeze(self, records, *, in_file):
        events = [
            {"kind": "event", "row": {"seq": n, "event_json": r.decode()}}
            for n, r in enumerate(records)
        ]
        cold = write_lines(
            self.root / "agents/main/sessions/cold/x.jsonl.zst",
            [{"kind": "header"}, *events, {"kind": "fts"}],
        )
        self.run("DELETE FROM transcript_events")
        sql = "INSERT INTO session_transcript_cold_archives VALUES ('s1', 'first', ?, ?, ?)"
        self.run(sql, cold.name, len(records) - 1, None if in_file else cold.read_bytes())
        if not in_file:
            cold.unlink()
        return cold


@pytest.fixture
def host(home):
    return Host(home / ".openclaw")


def test_a_cursor_gives_only_what_is_new_until_the_generation_changes(host):
    records, cursor, _ = host.read()
    assert records == RECORDS[:2]
    assert host.read(cursor) == ([], cursor, False)
    host.append(2, packed=zstandard.compress(RECORDS[2]))
    records, cursor, restarted = host.read(cursor)
    assert (records, restarted) == ([RECORDS[2]], False)
    host.run("UPDATE transcript_rewrite_watermarks SET generation = 'second'")
    assert host.read(cursor)[::2] == (RECORDS[:3], True)


@pytest.mark.parametrize("in_file", [True, False])
def test_cold_storage_continues_the_same_stream(host, in_file):
    _, cursor, _ = host.read()
    host.freeze(RECORDS, in_file=in_file)
    assert host.read()[0] == RECORDS
    assert host.read(cursor)[::2] == (RECORDS[2:], False)


def test_a_missing_cold_file_is_named(host):
    host.freeze(RECORDS, in_file=True).unlink()
    with pytest.raises(SourceError, match=r"x\.jsonl\.zst is missing"):
        host.read()


@pytest.mark.parametrize("encoding", ["zstd", "identity"])
def test_a_deleted_session_is_read_from_its_archive_row(host, encoding):
    whole = b"\n".join(lines(pi(user("Gone"), session_id="s2"))) + b"\n"
    blob = zstandard.compress(whole) if encoding == "zstd" else whole
    sql = "INSERT INTO session_transcript_archives VALUES ('s2', 'g', ?, 'deleted', ?, ?)"
    host.run(sql, "agent:main:x", encoding, blob)
    found = read("openclaw", host.root)["s2"]
    assert (found.texts(), found.facts.project, found.facts.deleted) == (
        ["Gone"],
        "agent:main:x",
        True,
    )


def test_the_database_outranks_a_file_and_gives_keys_to_files(home, host):
    write_session(home, "s1", ["Stale"])
    write_lines(
        host.root / "agents/main/sessions/s0.jsonl.reset.1", pi(user("Hi"), session_id="s0")
    )
    host.run(
        "UPDATE session_nodes SET entry_json = ?", json.dumps({"usageFamilySessionIds": ["s0"]})
    )
    ranks = {stream.name: stream.precedence for stream in streams("openclaw", host.root)}
    assert max(ranks, key=ranks.get) == "database"
    assert read("openclaw", host.root)["s0"].facts.project == "agent:main:main"
    assert current_key([host.root], "s1", "main") == "agent:main:main"


def test_bad_rows_are_kept_and_counted_and_their_neighbours_read(host, monkeypatch):
    monkeypatch.setattr(database, "MAX_UNPACKED_RECORD", 1 << 20)
    host.append(2, packed=b"not zstd")
    host.append(3, packed=zstandard.compress(b" " * (2 << 20)))
    host.run("INSERT INTO transcript_events VALUES ('s1', 4, CAST(x'7bff' AS TEXT), NULL)")
    host.append(5, json.dumps(json.loads(RECORDS[2]), indent=1))
    found = read("openclaw", host.root)["s1"]
    assert found.texts() == ["One", "Two"]
    assert [reason[:18] for reason in found.broken] == [
        "the row cannot be ",
        "the row unpacks to",
        "not JSON: Expectin",
    ]


def test_an_earlier_schema_is_read(host):
    host.run(
        "ALTER TABLE session_windows RENAME TO sessions;"
        "ALTER TABLE session_nodes RENAME TO session_entries;"
        "ALTER TABLE transcript_events DROP event_zstd;"
        "DROP TABLE transcript_rewrite_watermarks; DROP TABLE session_transcript_archives"
    )
    assert read("openclaw", host.root)["s1"].texts() == ["One"]


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE transcript_events RENAME TO events",
        "ALTER TABLE transcript_events RENAME event_json TO body",
    ],
)
def test_an_unknown_schema_is_reported_loudly(host, change):
    host.run(f"{change}; PRAGMA user_version = 99")
    [problem] = streams("openclaw", host.root)
    assert "unknown database schema (version 99)" in problem.message
    assert problem.location == str(host.path)


def test_a_file_that_is_no_database_is_reported(host):
    host.path.write_bytes(b"nonsense" * 1000)
    [problem] = streams("openclaw", host.root)
    assert "not a database" in problem.message


def test_reading_a_database_at_rest_leaves_no_trace(host):
    before = snapshot(host.root)
    assert host.read()[0] == RECORDS[:2]
    assert snapshot(host.root) == before


WRITER = """
import apsw, sys
connection = apsw.Connection(sys.argv[1])
connection.execute("INSERT INTO transcript_events VALUES ('s1', 2, ?, NULL)", [sys.argv[2]])
print(flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("situation", ["live", "killed", "copied without its index"])
def test_the_write_ahead_log_is_read_and_left_as_it_was(host, tmp_path, situation):
    stamps = list(load_harness("openclaw").units(host.root))
    command = [sys.executable, "-c", WRITER, host.path, RECORDS[2]]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        assert list(
            load_harness("openclaw").units(
                host.root, [host.path.with_name(f"{host.path.name}-wal")]
            )
        ) not in ([], stamps)
        if situation == "killed":
            writer.kill()
            writer.wait()
        elif situation != "live":
            host.root = shutil.copytree(
                host.root, tmp_path / "a ?copy", ignore=shutil.ignore_patterns("*-shm")
            )
        before = snapshot(host.root)
        assert host.read()[0] == RECORDS[:3]
        assert snapshot(host.root) == before
