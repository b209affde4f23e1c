"""Every combination of settings, through each tool of the real engine."""

import itertools

import pytest

from pondpool.contract.tools import TOOLS
from tests.support import world
from tests.support.recall import LocalRecall
from tests.support.world import CHILD, DIRECT, GROUP, MAIN, Chat, Settings

CHATS = [
    *world.CHATS,
    Chat("topic", "main", "topic"),
    Chat("grandchild", "main", "subagent", CHILD, "2"),
]
ARGUMENTS = {
    "pond_search": {"query": "heron"},
    "pond_get_session": {"id": MAIN.id},
    "pond_get_message": {"id": f"{MAIN.id}-m1"},
    "pond_sql": {"query": "SELECT search_text FROM messages"},
}


@pytest.fixture(scope="module")
def recall(tmp_path_factory):
    return LocalRecall(world.build(tmp_path_factory.mktemp("table"), CHATS))


def shown(text):
    return {chat.id for chat in CHATS if chat.word in text}


def by_search(recall, caller):
    # Subagents and scheduled runs show only when they are asked for.
    sources = ["openclaw", "openclaw/cron", "openclaw/subagent", "claude-code"]
    searches = ({"query": "heron", "limit": 25, "source_agent": source} for source in sources)
    return shown("".join(recall.call("pond_search", each, caller).text for each in searches))


def by_id(tool, suffix):
    def found(recall, caller):
        replies = [recall.call(tool, {"id": chat.id + suffix}, caller) for chat in CHATS]
        assert {reply.code for reply in replies} <= {None, "not_found"}
        return shown("".join(reply.text for reply in replies))

    return found


def by_sql(recall, caller):
    reply = recall.call("pond_sql", ARGUMENTS["pond_sql"], caller)
    if reply.is_error:
        assert reply.code == "forbidden"
        assert "tools.sessions.visibility" in reply.text
        return None
    return shown(reply.text)


WAYS = {
    "pond_search": by_search,
    "pond_get_session": by_id("pond_get_session", ""),
    "pond_get_message": by_id("pond_get_message", "-m1"),
    "pond_sql": by_sql,
}


@pytest.mark.parametrize("tool", [tool.name for tool in TOOLS])
@pytest.mark.parametrize("me", [MAIN, DIRECT, GROUP], ids=lambda chat: chat.kind)
@pytest.mark.parametrize("visibility", ["self", "tree", "agent", "all"])
def test_each_tool_shows_exactly_the_reach(recall, tool, me, visibility):
    rows = itertools.product(
        [None, *world.ALLOWED], ["clamp", "inherit"], [None, "spawned", "all"], world.SOURCES
    )
    for row in rows:
        settings = Settings(visibility, *row)
        expected = {chat.id for chat in CHATS if world.sees(me, settings, chat)}
        if tool == "pond_sql" and not world.may_use_sql(me, settings):
            expected = None
        assert WAYS[tool](recall, world.caller(me, settings)) == expected, settings


WIDE = {"visibility": "all", "agent_to_agent": {"enabled": True}, "sources": ["*"]}


@pytest.mark.parametrize("tool", ARGUMENTS)
@pytest.mark.parametrize(
    "identity",
    [
        {},
        {"agent_id": "main"},
        {"session_key": ""},
        {"session_key": "agent:main"},
        {"session_key": "agent::main"},
        {"session_key": "main", "agent_id": "main"},
        {"session_key": 7},
        {"session_key": "global"},
        {"session_id": "unknown", "agent_id": "main"},
        {"session_id": "lost", "agent_id": "main"},
        {"session_id": "coding"},
        {"session_key": MAIN.key, "visibility": "everything"},
        {"session_key": MAIN.key, "sandboxed": "no"},
        {"session_key": MAIN.key, "sandbox": True},
        {"session_key": CHILD.key},
        {"session_key": CHILD.key.upper().replace("AGENT", "agent")},
        {"session_id": CHILD.id},
        {"session_id": CHILD.id, "session_key": MAIN.key},
        {"session_id": MAIN.id, "session_key": CHILD.key},
    ],
)
def test_subagents_and_unknown_callers_are_forbidden(recall, tool, identity):
    reply = recall.call(tool, ARGUMENTS[tool], WIDE | identity)
    assert reply.text.startswith("forbidden: ")
    assert not shown(reply.text)


@pytest.mark.parametrize(
    ("caller", "expected"),
    [
        ({"session_id": DIRECT.id}, {"direct", "abroad"}),
        # An older host's alias of the main chat. Its children name the alias as their parent.
        ({"session_id": MAIN.id, "session_key": DIRECT.key, "visibility": "self"}, {"mainchat"}),
        (
            {"session_id": MAIN.id, "session_key": DIRECT.key, "sandboxed": True},
            {"mainchat", "abroad"},
        ),
        # Either name calls for the clamp.
        ({"session_id": GROUP.id, "session_key": MAIN.key} | WIDE, {"group", "child"}),
        ({"session_id": MAIN.id, "session_key": GROUP.key} | WIDE, {"group", "child"}),
        ({"session_id": "unknown", "session_key": GROUP.key}, {"group", "child"}),
        ({"session_key": "agent:ops:main", "agent_id": "main"}, {"opschat", "abroad"}),
    ],
)
def test_a_caller_is_resolved_by_id_and_then_by_key(recall, caller, expected):
    assert WAYS["pond_get_session"](recall, caller) == expected


def test_an_empty_answer_names_its_scope(recall):
    reply = recall.call("pond_search", {"query": MAIN.word}, {"session_key": GROUP.key})
    assert "as it is a group" in reply.text
