"""Each real client holds a conversation, loses its files, gets them back, and recalls the past.

A client takes seconds to start, so one run serves several tests.
"""

import json
import re
from types import SimpleNamespace

import pytest

from tests.clients.agents import AGENTS
from tests.clients.lab import PONDPOOL
from tests.clients.protocols import Step

pytestmark = pytest.mark.clients

BUSY_SECONDS = 3
"""How much longer our server takes to start, as on a busy machine. A client must wait for it."""

LONG_OUTPUT = "".join(
    f"row {number} of the glaze batch was weighed and logged {'midmarmot' * (number == 1000)}\n"
    for number in range(2000)
)


def converse(agent):
    """Have the conversation. Give the session to resume, and the role of each word planted."""
    lab, model = agent.lab, agent.lab.model
    lab.write("shop/notes.txt", "The kiln note says readrabbit.\n")
    lab.write("shop/long.log", LONG_OUTPUT)
    for name in ("AGENTS", "CLAUDE", "GEMINI", "QWEN"):
        lab.write(f"shop/{name}.md", "House rule: boilerbadger.\n")
    words = {"userotter": "user", "saysalmon": "assistant", "thinkthrush": "assistant"}
    words |= {"readrabbit": "tool", "ferretferret": "tool"}
    words |= {"boilerbadger": None} | ({"midmarmot": "tool"} if agent.keeps_long_output else {})
    first = agent.shell("cat notes.txt")
    first.thinking = "Pondering thinkthrush."
    steps = [first, agent.shell("cat long.log"), agent.write("made.txt", "writewalrus")]
    steps.append(agent.shell("printf 'ferret%s\\n' ferret; exit 3"))
    delegation, report = (
        agent.delegate("Count subsnail", "Seven subseal.") if agent.delegate else ([], None)
    )
    model.script("userotter", *steps, *delegation, Step("The kiln is lit saysalmon."))
    model.script("subsnail", report)
    session = latest = agent.start("Fire the kiln userotter")
    if agent.fork:
        model.script("forkfalcon", Step("Forked forkfinch."))
        latest = agent.fork(session, "Try another way forkfalcon")
        words |= {"forkfalcon": "user", "forkfinch": "assistant"}
    if agent.compact:
        agent.compact(session)
        words["sumquokka"] = "summary"
    return latest, words


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in AGENTS],
)
def played(request, new_lab):
    with new_lab() as lab:
        agent = AGENTS[request.param](lab)
        session, words = converse(agent)
        report = lab.json("sync")
        served = [each for each in lab.model.served if each.kind not in agent.unrecorded]
        usage = lab.json("usage")["total"]
        yield SimpleNamespace(
            lab=lab,
            agent=agent,
            session=session,
            words=words,
            report=report,
            served=served,
            usage=usage,
        )


def rows(played, query):
    return played.lab.json("sql", query)["rows"]


def test_nothing_is_left_unread(played):
    assert (played.report["skipped"], played.report["problems"]) == (0, [])


def test_every_planted_word_is_found_once_in_its_role(played):
    found = {}
    for word, role in played.words.items():
        hits = played.lab.json("search", word)["hits"]
        found[word] = [role if role == "summary" else hit["role"] for hit in hits]
    assert found == {word: [role] if role else [] for word, role in played.words.items()}
    speech = json.dumps(rows(played, "SELECT search_text FROM messages"))
    assert not [
        w for w in ("sumquokka", "thinkthrush", "readrabbit", "boilerbadger") if w in speech
    ]


def test_a_subagents_task_and_answer_are_its_own(played):
    if not played.agent.delegate:
        pytest.skip("this client has no subagents")
    own = rows(
        played,
        "SELECT provenance, variant_data FROM parts JOIN messages USING (session_id, message_id)"
        " WHERE source_agent LIKE '%/subagent' OR sender = 'subagent'",
    )
    assert all(word in json.dumps(own) for word in ("subsnail", "subseal"))
    assert not [data for kind, data in own if kind == "conversational" and "userotter" in data]


def test_the_failure_and_the_written_file_are_known(played):
    failures = rows(played, "SELECT DISTINCT variant_data FROM parts WHERE is_failure")
    assert ["ferretferret" in data for (data,) in failures] == [True]
    files = rows(played, "SELECT DISTINCT path, action FROM files")
    assert files == [[str(played.lab.project / "made.txt"), "write"]]


def test_tokens_equal_what_was_recorded(played):
    kinds = ("input", "output", "cache_read")
    assert [played.usage[f"{kind}_tokens"] for kind in kinds] == [
        sum(getattr(each, kind) for each in played.served) for kind in kinds
    ]


def install_slow_server(agent):
    lab, program = agent.lab, agent.lab.home / "slow" / "pondpool"
    lab.write(
        program, f'#!/bin/sh\n[ "$1" != mcp ] || sleep {BUSY_SECONDS}\nexec {PONDPOOL} "$@"\n'
    )
    program.chmod(0o700)
    lab.run("env", f"PONDPOOL_COMMAND={program}", PONDPOOL, "install", agent.host, "--yes")


def test_it_resumes_a_restored_session_and_calls_our_tools_at_once(played):
    """This adds to the session, and so comes last."""
    lab, agent = played.lab, played.agent
    agent.delete_history()
    lab.pondpool("sync")
    agent.restore(played.session)
    install_slow_server(agent)
    lab.model.script("recallrook", *agent.recall("pond_search", query="saysalmon"), Step("Yes."))
    agent.resume(played.session, "What did we do before? recallrook")
    first, *_, last = lab.model.requests("recallrook")
    past = {"userotter", "readrabbit", "saysalmon", "forkfinch"} & played.words.keys()
    assert {word for word in past if word in first.history} == past
    assert re.search("Search the user|pondpool/SKILL.md", json.dumps(first.body)), "no skill"
    assert "The kiln is lit saysalmon" in last.results[-1]
    # Our own answer is no new hit.
    assert [hit["role"] for hit in lab.json("search", "saysalmon")["hits"]] == ["assistant"]
