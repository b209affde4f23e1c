"""Histories that the real harnesses wrote, from end to end."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest
import zstandard

from pondpool.contract.reports import SyncReport
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import derived, rows, traces
from tests.support.history import copy_data
from tests.support.recall import LocalRecall

ROLES = {"user": "user", "assistant": "assistant", "toolResult": "tool"}


def contents(folder):
    """SQLite makes a log and its index beside a database, even for a reader."""
    files = (path for path in folder.rglob("*") if not path.name.endswith(("-shm", "-wal")))
    return {path: path.read_bytes() for path in files if path.is_file()}


def finders(recall, word):
    # A rare word may have a common stem, as `architectures` has.
    answer = recall.call("pond_search", {"query": word, "limit": 25}).answer
    return {group.session.session_id for group in answer.groups}


@pytest.mark.parametrize("name", ["2026.5.18", "2026.9.6", "migrated"])
def test_every_openclaw_session_is_there_once(config, home, shared, name):
    state = copy_data(shared / f"openclaw-{name}", home / ".openclaw")
    expected = json.loads((state / "expected.json").read_text())["sessions"]
    before = contents(state)
    assert sync(config).problems == ()
    recall = LocalRecall(config)

    ids = [session["id"] for session in expected]
    assert sorted(rows(config, "SELECT session_id FROM session")) == sorted(zip(ids))
    keys = {session["id"]: session["key"] for session in expected}
    for session in expected:
        sql = "SELECT id, project, parent_session_id, deleted FROM session WHERE session_id = ?"
        [(row, project, parent, deleted)] = rows(config, sql, session["id"])
        is_key_lost = session["state"] == "deleted" and name != "2026.9.6"
        assert project == (f"agent:{session['agent']}" if is_key_lost else session["key"])
        assert (keys.get(parent), deleted) == (session["parent"], session["state"] == "deleted")
        counts = Counter(
            role for (role,) in rows(config, "SELECT role FROM message WHERE session = ?", row)
        )
        wanted = {role: session["counts"][theirs] for theirs, role in ROLES.items()}
        assert {role: counts[role] for role in wanted} == wanted, session["name"]
        for word in session["words"].get("user", []) + session["words"].get("assistant", []):
            assert session["id"] in finders(recall, word), word
    assert sync(config) == SyncReport()
    assert contents(state) == before


@pytest.fixture
def public(home, shared):
    files = json.loads((shared / "public" / "expected.json").read_text())["files"]
    for harness in {file["path"].partition("/")[0] for file in files}:
        copy_data(shared / "public" / harness, home)
    for file in files:
        if file["harness"] == "claude-code" and file.get("agent_id"):
            file["session_id"] += f"/agent-{file['agent_id']}"
    return files


def test_public_sessions_are_found_and_outlive_their_sources(
    config, home, shared, public, tmp_path
):
    assert sync(config).problems == ()
    recall = LocalRecall(config)
    for file in public:
        for word in file["rare_words"]:
            is_secret = word.startswith("akia")  # the samples plant an AWS key
            assert (file["session_id"] in finders(recall, word)) != is_secret, (file["path"], word)
    before = derived(config)
    assert verify(config, rebuild=True).faults == []
    assert derived(config) == before

    shutil.rmtree(home)
    sync(config)
    for number, file in enumerate(public):
        folder = tmp_path / "out" / str(number)
        restored = restore(config, file["session_id"], folder, all_generations=False).files
        copies = [Path(path).read_bytes() for path in restored]
        if file["nonempty_lines"] is None:
            records = [json.loads(record) for record in copies[0].splitlines()]
            parts = [len(record["parts"]) for record in records if record["type"] == "message"]
            assert (len(parts), sum(parts)) == (file["messages"], file["parts"])
        else:
            source = shared / "public" / file["path"]
            with (zstandard.open if source.suffix == ".zst" else open)(source, "rb") as original:
                assert original.read() in copies, file["path"]


def test_forgetting_works_on_every_harness(config, public):
    sync(config)
    folders = repr(rows(config, "SELECT project FROM session")).lower()  # which stay
    rare = ((file["harness"], word) for file in public for word in file["rare_words"])
    words = {harness: word for harness, word in rare if word not in folders}
    identities = "SELECT session_id, source_agent, project, message_id, timestamp, role FROM"
    identities += " message m JOIN session s ON s.id = m.session WHERE role != 'system'"
    expected = set(rows(config, identities))
    for word in words.values():
        made = plan(config, ForgetRequest(matching=word))
        carry_out(config, made)
        gone = {(each.archived.session_id, m) for each in made.selections for m in each.messages}
        expected = {row for row in expected if (row[0], row[3]) not in gone}
        assert gone
        assert traces(config, word) == [], word
    assert len(words) == 5
    assert set(rows(config, identities)) == expected
