"""What did we decide, who touched this file, what was I doing, what did it cost?"""

import json
import re

import pytest

from pondpool.config import load_config
from pondpool.contract.scope import ANSWER_BYTES
from tests.sources.plain_counts import ROOTS, files, pi_usage, plain_totals
from tests.support.history import copy_data
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool_json

SOUND_RECORDER = "7acd37a8-2745-4b58-a8a9-46164b22ad9e"
IDEA = "03eb5929-52b3-4b13-ada3-b93ae35806b8"
PLANS = "f852ad25-1024-47da-964e-5eaae5bd6e6a"
THEMES = "d703a1a9-1b7b-4fb1-b512-c9738b1fe617"
TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@pytest.fixture(scope="module")
def public(shared, tmp_path_factory):
    return copy_data(shared / "public", tmp_path_factory.mktemp("public"))


@pytest.fixture(scope="module")
def environment(public, tmp_path_factory):
    """One home that holds all five harnesses' folders."""
    home = tmp_path_factory.mktemp("home")
    for root in ROOTS.values():
        harness, folder, *_ = root.split("/")
        (home / folder).symlink_to(public / harness / folder)
    return {
        "HOME": str(home),
        "PONDPOOL_HOME": str(home / "pondpool"),
        "PONDPOOL_POND_MODE": "builtin",
        "TZ": "UTC",
    }


@pytest.fixture(scope="module")
def recall(environment):
    return LocalRecall(load_config(environ=environment))


def hits(recall, query, **filters):
    groups = recall.call("pond_search", {"query": query, **filters}).answer.groups
    return [hit for group in groups for hit in group.hits]


@pytest.mark.parametrize("filters", [{}, {"session_id": SOUND_RECORDER}])
def test_an_instruction_typed_while_rejecting_a_call_is_a_top_answer(recall, filters):
    best = hits(recall, "decide pnpm npm", **filters)[:3]
    assert ("user", "use pnpm") in [(hit.role, hit.snippet) for hit in best]


@pytest.mark.parametrize(
    "query", ["like this idea", "what do I think of the idea", "idea clmail project"]
)
def test_the_final_opinion_ranks_above_the_rewound_one(recall, query):
    found = hits(recall, query, session_id=IDEA)
    [final] = [hit for hit in found if "struggled" in hit.snippet]
    [rewound] = [hit for hit in found if "some success" in hit.snippet]
    assert final.score > rewound.score
    assert ("rewound" in final.labels, "rewound" in rewound.labels) == (False, True)


def test_a_hit_on_a_plan_says_what_became_of_it(recall):
    labels = {label for hit in hits(recall, "plan", session_id=PLANS) for label in hit.labels}
    assert {"plan approved", "plan rejected"} <= labels


def test_changing_a_file_is_told_from_reading_or_mentioning_it(recall):
    listed = recall.call("pond_search", {"file": "CLAUDE.md"}).answer
    short = [session.session_id[:8] for session in listed.sessions]
    assert dict(zip(short, listed.file_actions, strict=True)) == {
        "25f1e2bb": "read, write",
        "7acd37a8": "edit, write",
        "5c0375b4": "edit, read",
        "29ccd257": "read",
    }
    mentions = recall.call("pond_search", {"query": '"CLAUDE.md"', "limit": 50}).answer.groups
    assert {group.session.session_id[:8] for group in mentions} - set(short)


def test_the_outline_of_a_long_session_fits_one_answer(recall, public):
    [lines] = [file for file in files(public / "pi") if file[0]["id"] == THEMES]
    prompts = sum(line.get("message", {}).get("role") == "user" for line in lines)
    reply = recall.call("pond_get_session", {"id": THEMES, "outline": True})
    assert (len(reply.answer.turns), reply.answer.later, reply.truncated) == (prompts, 0, False)
    assert all(turn.message_id in reply.text for turn in reply.answer.turns)
    assert len(reply.text.encode()) <= ANSWER_BYTES


def test_a_day_lists_its_sessions_newest_first(recall):
    day = {"from_date": "2026-05-23", "to_date": "2026-05-23", "source_agent": "codex"}
    sessions = recall.call("pond_search", day).answer.sessions
    assert len(sessions) == 8
    assert [one.ended for one in sessions] == sorted((one.ended for one in sessions), reverse=True)
    assert {one.repo for one in sessions} == {"/Users/ingo/projects/irrlicht"}
    assert all(re.match("Reply with|Run the shell", one.title) for one in sessions)


def test_usage_equals_a_plain_count_of_each_harness(recall, public, environment):
    rows = pondpool_json("usage", "--by", "source", env=environment)["rows"]
    for harness in ROOTS:
        own = [row for row in rows if row["source"].partition("/")[0] == harness]
        assert [sum(row[kind] for row in own) for kind in TOKENS] == plain_totals(public, harness)
    costs = {row["source"]: row["cost_usd"] for row in rows}
    assert costs["pi"] == pytest.approx(
        sum(one["cost"]["total"] for one in pi_usage(public / "pi"))
    )
    assert costs["claude-code"] is costs["codex"] is None


def test_rare_words_find_their_sessions(recall, public):
    for file in json.loads((public / "expected.json").read_text())["files"]:
        subagent = f"/agent-{file['agent_id']}" if "agent_id" in file else ""
        is_child = subagent or file.get("parent_session_id")
        source = file["harness"] + ("/subagent" if is_child else "")
        for word in set(file["rare_words"]) - {"akiafakefakefakefake"}:  # no longer in the data
            # A rare word may have a common stem, as `architectures` has.
            asked = {"query": word, "source_agent": source, "limit": 25}
            groups = recall.call("pond_search", asked).answer.groups
            assert file["session_id"] + subagent in {g.session.session_id for g in groups}, word
