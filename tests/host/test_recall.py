"""From `pondpool install openclaw` to an agent that remembers, with no setting changed by hand."""

import json
import re
import signal

import pytest

from bench.processes import alive
from pondpool.contract.tools import TOOLS
from tests.host.lab import DIRECT, group
from tests.host.mock import text_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.host

NAMES = {tool.name for tool in TOOLS}
QUESTION = "Which liner brand did we choose for the pond?"
SECRET = "Cookie: sid=" + "Zq7" * 12  # a kind that the hosts themselves do not mask


@pytest.fixture(scope="module")
def gateway(host):
    """A gateway whose direct chat was told a fact, and then reset."""
    with host.running():
        host.say(
            DIRECT,
            f"Pick a liner brand for the pond. The shop wants {SECRET}",
            "We choose the liner brand quillomar.",
        )
        host.say(DIRECT, "/new")
        yield host


@pytest.fixture(scope="module")
def fact(gateway):
    """The session and the message that hold it."""

    def found():
        hits = json.loads(gateway.pondpool("search", "quillomar", "--json"))["hits"]
        return next((hit for hit in hits if hit["role"] == "assistant"), None)

    return eventually(found, what="the fact to be archived")


def test_install_says_what_it_does_and_changes_little(host):
    flag = "--dangerously-force-unsafe-install" if host.is_old else "--accept-capabilities"
    for said in (flag, "starts a process", "session.dmScope", "tools.alsoAllow"):
        assert said in host.install_output
    plugins = host.config["plugins"]
    assert plugins["entries"]["pondpool"]["config"]["command"] == str(host.program)
    assert "hooks" not in plugins["entries"]["pondpool"]
    assert plugins["slots"] == {"memory": "none"}


def test_an_agent_that_searches_for_its_users_question_gets_the_old_answer_first(gateway):
    turn = gateway.say(DIRECT, QUESTION, ("pond_search", {"query": QUESTION}), "Found it.")
    assert turn.tools >= NAMES
    assert "quillomar" not in json.dumps(turn.requests[0]), "/new left the fact in the context"
    [found] = turn.results
    first_session = re.split(r"(?m)^--- session \[\d+\]", found)[1]
    assert "quillomar" in first_session, found
    assert QUESTION not in first_session


def test_an_agent_reads_on_from_a_hit_but_gets_no_secret(gateway, fact):
    turn = gateway.say(
        DIRECT,
        "Show me that talk.",
        ("pond_get_session", {"id": fact["session_id"]}),
        ("pond_get_message", {"id": fact["message_id"]}),
        ("pond_sql", {"query": "SELECT 1"}),
        "Shown.",
    )
    session, message, sql = turn.results
    for text in (session, message):
        assert "quillomar" in text
        assert "The shop wants Cookie: [redacted]" in text
        assert "Zq7" not in text
    # Even where the host's own default is `all`.
    assert "forbidden: " in sql
    assert "tools.sessions.visibility" in sql


def test_a_group_reaches_its_own_past_but_no_direct_chat_by_any_tool(gateway, fact):
    chat = group(1)
    gateway.say(chat, "The shed code word is gravelorn.", "Shed word kept.")
    turn = gateway.say(
        chat,
        "What do you know?",
        ("pond_search", {"query": "shed code word"}),
        ("pond_search", {"query": "liner brand"}),
        ("pond_search", {"query": "liner brand", "project": "agent:"}),
        ("pond_search", {"query": "liner", "session_id": fact["session_id"]}),
        ("pond_get_session", {"id": fact["session_id"]}),
        ("pond_get_message", {"id": fact["message_id"]}),
        ("pond_sql", {"query": "SELECT search_text FROM messages"}),
        "Only the shed.",
    )
    own, *_, session, message, sql = turn.results
    assert "gravelorn" in own
    assert "quillomar" not in json.dumps(turn.requests)
    assert "not_found: " in session
    assert "not_found: " in message
    assert "forbidden: " in sql


def test_a_subagent_has_no_tools(gateway):
    def childs_request():
        for request in gateway.mock.requests:
            said = "".join(text_of(m) for m in request["messages"] if m["role"] == "user")
            if "[Subagent Task]" in said and request.get("tools"):
                return request
        return None

    task = {"task": "Count the newts by the reeds."}
    spawn = ("sessions_spawn", task)
    if not gateway.is_old:
        spawn = ("tool_call", {"id": "sessions_spawn", "args": task})
    turn = gateway.say(DIRECT, "Have a subagent do the count.", spawn, "Started.")
    assert "accepted" in turn.results[0]
    offered = json.dumps(eventually(childs_request, what="the subagent to start")["tools"])
    assert not [name for name in NAMES if name in offered]

    call = {
        "tool": "pond_search",
        "args": {"query": "liner"},
        "sessionKey": "agent:main:subagent:1",
    }
    assert gateway.http("POST", "/tools/invoke", call)[0] == 404


def test_there_is_one_pondpool_and_it_opens_no_port(gateway):
    [process] = gateway.pondpools()
    assert not process.net_connections("inet")


def test_a_killed_pondpool_is_back_for_the_next_call(gateway, fact):
    for _ in range(2):
        [process] = gateway.pondpools()
        process.kill()
        assert "quillomar" in gateway.invoke("pond_search", {"query": "liner brand"})
        assert gateway.pondpools() != [process]


def test_a_killed_gateway_leaves_no_process(gateway):
    [process] = gateway.pondpools()
    family = [process, *process.children(recursive=True)]
    assert len(family) > 1
    gateway.stop(signal.SIGKILL)
    eventually(lambda: not alive(family), 30, what="pondpool and its workers to end")
