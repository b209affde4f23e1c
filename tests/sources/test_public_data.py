"""Real sessions, against what their publishers wrote down and against plain counts."""

import json
import re
from collections import Counter

import pytest

from tests.sources.plain_counts import ROOTS, pi_usage, plain_totals
from tests.sources.reading import read, snapshot, totals
from tests.support.history import copy_data

TAKEN_OUT = {"akiafakefakefakefake"}
"""Listed as a rare word, but replaced by "placeholder" in the data."""


@pytest.fixture(scope="module")
def public(shared, tmp_path_factory):
    return copy_data(shared / "public", tmp_path_factory.mktemp("public"))


def words(texts):
    return set(re.findall(r"[a-z]+", " ".join(texts).lower()))


@pytest.mark.parametrize("release", ["2026.5.18", "2026.9.6", "migrated"])
def test_openclaw_stores(shared, tmp_path, release):
    root = copy_data(shared / f"openclaw-{release}", tmp_path / "store")
    before = snapshot(root)
    found = read("openclaw", root)
    expected = json.loads((root / "expected.json").read_text())["sessions"]
    assert set(found) == {session["id"] for session in expected}
    for session in expected:
        got = found[session["id"]]
        roles = Counter(message.role for message in got.messages)
        assert [roles["user"], roles["assistant"], roles["tool"]] == [*session["counts"].values()]
        lost = "cannot be recovered" in session.get("note", "")
        assert got.facts.project == (None if lost else session["key"])
        assert (got.facts.agent_id, got.facts.parent_key) == (session["agent"], session["parent"])
        assert bool(got.facts.deleted) == (session["state"] == "deleted")
        for role in ("user", "assistant"):
            assert set(session["words"][role]) <= words(got.texts(role=role))
        assert not words(got.texts()) & {"untrusted", "sallowmint", "utc"}
        assert (got.broken, got.rewound) == ([], set())
    assert snapshot(root) == before


@pytest.mark.parametrize("harness", ROOTS)
def test_every_session_is_read_and_its_rare_words_are_speech(public, harness):
    found = read(harness, public / ROOTS[harness])
    expected = {}
    for file in json.loads((public / "expected.json").read_text())["files"]:
        if file["harness"] == harness:
            subagent = f"/agent-{file['agent_id']}" if "agent_id" in file else ""
            expected[file["session_id"] + subagent] = file["rare_words"]
    assert set(found) == set(expected)
    for session_id, rare in expected.items():
        assert set(rare) - TAKEN_OUT <= words(found[session_id].texts()), session_id
        assert found[session_id].broken == []


@pytest.mark.parametrize("harness", ROOTS)
def test_token_totals_equal_a_plain_count(public, harness):
    counted = plain_totals(public, harness)
    assert counted[0] > 0
    assert totals(read(harness, public / ROOTS[harness]).values()) == counted


def test_costs_are_those_that_pi_recorded(public):
    sessions = read("pi", public / ROOTS["pi"]).values()
    cost = sum(usage.cost_usd for session in sessions for usage in session.usage.values())
    assert cost == pytest.approx(sum(usage["cost"]["total"] for usage in pi_usage(public / "pi")))
    assert cost > 0
