"""Faults that users of similar tools have reported, each as a scenario."""

import json
import resource
import sys
import time
import tracemalloc

import apsw
import psutil
import pytest
import zstandard

from pondpool.engine.archive import locks
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.stats import stats
from pondpool.harnesses.claude_code import ClaudeCode
from tests.store.histories import answer, append, archived, filler, line, rows, said, transcript
from tests.support.history import assistant, result, write_session
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool_json

SNAPSHOT = json.dumps({"type": "file-history-snapshot", "snapshot": "x" * 20_000}).encode() + b"\n"


def hits(config, query):
    found = LocalRecall(config).call("pond_search", {"query": query}).answer
    return [(group.session.session_id, hit.role) for group in found.groups for hit in group.hits]


def test_a_broken_line_is_kept_counted_and_named(config, home):
    path = append(transcript(home, "s"), line(1, "one"), b'{"type":"us\n', line(2, "two"))
    report = sync(config)
    assert (report.messages, report.skipped) == (2, 1)
    assert [(problem.location, problem.line) for problem in report.problems] == [(str(path), 2)]
    assert archived(config, "s") == [path.read_bytes()]
    assert stats(config).problems == report.problems
    assert sum(source.skipped_records for source in stats(config).sources) == 1


def test_a_large_file_of_snapshots_streams_through(config, home):
    with transcript(home, "large").open("wb") as file:
        file.writelines([SNAPSHOT] * 3000)
    append(transcript(home, "normal"), line(1, "heron"))
    tracemalloc.start()
    try:
        assert sync(config).records == 3001
        assert tracemalloc.get_traced_memory()[1] < transcript(home, "large").stat().st_size / 3
    finally:
        tracemalloc.stop()
    assert hits(config, "heron") == [("normal", "user")]


def test_a_branch_counts_once_and_does_not_fill_the_hits(config, home):
    for name in "abc":
        append(transcript(home, name), line(1, "question"), answer(2, "heron", output=7))
    assert hits(config, "heron") == [("a", "assistant")]
    assert rows(config, "SELECT sum(output_tokens) FROM message") == [(7,)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts the bytes that are read")
def test_bytes_read_follow_bytes_appended(config, home):
    path = append(transcript(home, "s"), line(1, "start"), SNAPSHOT * 1000)
    sync(config)
    append(path, json.dumps({"type": "progress"}).encode() + b"\n")
    before = psutil.Process().io_counters().read_chars
    assert sync(config).records == 1
    assert psutil.Process().io_counters().read_chars - before < path.stat().st_size / 20


def test_an_idle_pass_only_stats_and_a_failure_backs_off(config, home, monkeypatch):
    for name in ("bad", "good"):
        append(transcript(home, name), line(name, name))
    opened, streams, now = [], ClaudeCode.streams, time.time()

    def failing(self, root, unit):
        opened.append(unit.path.stem)
        if unit.path.stem == "bad":
            raise ValueError("always")
        return streams(self, root, unit)

    def sync_after(seconds):
        opened.clear()
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: now + seconds)
            assert ["always" in problem.message for problem in sync(config).problems] == [True]
        return opened[:]

    monkeypatch.setattr(ClaudeCode, "streams", failing)
    assert sync_after(0) == ["bad", "good"]
    with locks.writing(config.places.data):  # which an idle pass must not need
        assert sync_after(4) == []
    assert [sync_after(seconds) for seconds in (5, 14, 15, 34, 35)] == [["bad"], []] * 2 + [["bad"]]
    monkeypatch.setattr(ClaudeCode, "streams", streams)
    append(transcript(home, "bad"), line(3, "mended"))
    assert sync(config).problems == stats(config).problems == ()


def test_descriptors_do_not_grow_with_the_corpus(home):
    for n in range(300):
        append(transcript(home, f"s{n}", f"-project-{n}"), line(n, "hello"))
    report = pondpool_json(
        "sync", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
    )
    assert (report["sessions"], report["problems"]) == (300, [])


def test_huge_prompts_and_our_own_answers_do_not_outrank_their_source(config, home):
    write_session(home, "source", ["the heron nests by the mill"])
    write_session(home, "summary", ["the heron nests by the mill " + "and so on " * 300_000])
    asking = assistant(call=("c", "pond_search", {"query": "heron"}))
    write_session(home, "recall", ["look", asking, result("c", "pond_search", "heron " * 9)])
    assert [session for session, _ in hits(config, "heron")] == ["source", "summary"]
    assert len(said(config, "summary")[0]) > 3_000_000


def test_reset_and_deleted_files_stay_one_session(config, home):
    live = write_session(home, "s", ["heron", "egret"])
    sync(config)
    reset = live.rename(live.with_name("s.jsonl.reset.2026-03-02T10-00-00.000Z"))
    assert sync(config).records == 0
    deleted = live.with_name("s.jsonl.deleted.2026-03-02T11-00-00.000Z.zst")
    deleted.write_bytes(zstandard.compress(reset.read_bytes()))
    assert sync(config).records == 0
    assert hits(config, "heron") == [("s", "user")]
    assert archived(config, "s") == [reset.read_bytes()]


def agent_database(home):
    path = home / ".openclaw" / "agents" / "main" / "agent" / "openclaw-agent.sqlite"
    path.parent.mkdir(parents=True)
    return apsw.Connection(str(path))


def test_a_session_in_both_layouts_is_kept_once_and_the_database_wins(config, home):
    lines = write_session(home, "s", ["heron", "as the file has it"]).read_text().splitlines()
    sync(config)
    db = agent_database(home)
    db.execute(
        "CREATE TABLE session_windows (session_id, session_key);"
        "CREATE TABLE transcript_events (session_id, seq, event_json);"
        "INSERT INTO session_windows VALUES ('s', 'agent:main:main')"
    )
    events = [text.replace("the file", "the database") for text in lines]
    events.append(filler("s", [9]).decode().replace('"type": "user"', '"type": "message"').strip())
    for seq, event in enumerate(events):
        db.execute("INSERT INTO transcript_events VALUES ('s', ?, ?)", (seq, event))
        sync(config)
    assert [text[:15] for text in said(config, "s")[:2]] == ["heron", "as the database"]
    assert rows(config, "SELECT messages FROM session") == [(3,)]
    assert archived(config, "s")[1].decode().splitlines() == events


def test_an_unknown_schema_is_reported_at_every_sync(config, home):
    agent_database(home).execute("CREATE TABLE transcripts_v9 (body)")
    append(transcript(home, "s"), line(1, "one"))
    first, second = sync(config), sync(config)
    assert first.messages == 1
    assert [problem.location.endswith(".sqlite") for problem in first.problems] == [True]
    assert first.problems == second.problems == stats(config).problems
