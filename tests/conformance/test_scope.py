"""Every backend shows a caller exactly its reach."""

import re

import pytest

from tests.support import world
from tests.support.world import CHATS, CHILD, DIRECT, GROUP, MAIN, Settings

SETTINGS = [
    Settings("self"),
    Settings("tree"),
    Settings("agent"),
    Settings("agent", group_sessions="inherit"),
    Settings("all"),
    Settings("all", ("main", "ops")),
    Settings("all", ("MAIN*",), "inherit"),
    Settings("all", ()),
    Settings("all", ("*",), "inherit", sources=("*",)),
    Settings("all", (), "inherit", sources=("openclaw/cron", "claude-code", "open")),
    Settings("all", (), "inherit", "spawned", ("*",)),
    Settings("all", (), "inherit", "all", ("*",)),
]
WIDE = {"visibility": "all", "agent_to_agent": {"enabled": True}, "sources": ["*"]}
DEN = {"session_key": "agent:den:main"}
FORGER = {"session_key": "agent:forger:main"}
ARGUMENTS = {
    "pond_search": {"query": "heron"},
    "pond_get_session": {"id": MAIN.id},
    "pond_get_message": {"id": f"{MAIN.id}-m1"},
    "pond_sql": {"query": "SELECT search_text FROM messages WHERE search_text LIKE '%Ask zebra%'"},
}


def shown(*texts):
    return {chat.id for chat in CHATS if any(chat.word in text for text in texts)}


def by_search(recall, caller):
    sources = [None, "openclaw/cron", "openclaw/subagent"]
    return shown(
        *(
            recall.text("pond_search", caller, query="heron", limit=25, source_agent=s)
            for s in sources
        )
    )


def by_id(recall, caller, tool, suffix):
    replies = [recall.call(tool, {"id": chat.id + suffix}, caller) for chat in CHATS]
    assert {reply.code for reply in replies} <= {None, "not_found"}
    return shown(*(reply.text for reply in replies))


@pytest.mark.parametrize("me", [MAIN, DIRECT, GROUP], ids=lambda chat: chat.kind)
def test_the_scope_table(recall, is_pond, me):
    for settings in SETTINGS:
        caller = world.caller(me, settings)
        expected = {chat.id for chat in CHATS if world.sees(me, settings, chat)}
        assert by_search(recall, caller) == expected, settings
        assert by_id(recall, caller, "pond_get_session", "") == expected, settings
        assert by_id(recall, caller, "pond_get_message", "-m1") == expected, settings

        reply = recall.call("pond_sql", ARGUMENTS["pond_sql"], caller)
        if world.may_use_sql(me, settings) and (len(expected) == len(CHATS) or not is_pond):
            assert shown(reply.text) == expected, settings
        else:
            assert reply.code == "forbidden", settings
            assert "tools.sessions.visibility" in reply.text


@pytest.mark.parametrize("tool", ARGUMENTS)
@pytest.mark.parametrize(
    "identity",
    [{}, {"session_key": CHILD.key}, {"session_id": CHILD.id}, {"session_id": "coding"}],
    ids=str,
)
def test_subagents_and_unknown_callers_are_forbidden(recall, tool, identity):
    assert recall.call(tool, ARGUMENTS[tool], WIDE | identity).code == "forbidden"


def test_a_caller_is_resolved_by_id_and_then_by_key(recall):
    def read_by(caller):
        return by_id(recall, caller, "pond_get_session", "")

    assert read_by({"session_id": DIRECT.id}) == {"direct", "abroad"}
    for caller in (
        WIDE | {"session_id": GROUP.id, "session_key": MAIN.key},
        {"session_id": "unknown", "session_key": GROUP.key},
    ):
        assert read_by(caller) == {"group", "child"}


@pytest.mark.parametrize("narrowing", [{"project": "agent:"}, {"session_id": MAIN.id}], ids=str)
def test_arguments_never_widen(recall, narrowing):
    text = recall.text("pond_search", {"session_key": GROUP.key}, query="heron", **narrowing)
    assert shown(text) <= {"group", "child"}


@pytest.mark.parametrize(
    ("tool", "hidden"),
    [("pond_get_session", "kiln"), ("pond_get_session", "kiln-m1"), ("pond_get_message", "kiln")],
)
def test_an_id_out_of_reach_answers_as_an_unknown_one(recall, tool, hidden):
    real, unreal = (recall.call(tool, {"id": name}, DEN) for name in (hidden, "nothing"))
    assert real.code == "not_found"
    assert real.text.replace(hidden, "nothing") == unreal.text


def test_scope_applies_before_the_limit_and_to_counts(recall):
    caller = {"session_key": "agent:den:telegram:group:1"}
    text = recall.text("pond_search", caller, query="badger", limit=1)
    assert text.startswith("pond_search: 1 matching message (1 searchable in scope)")
    assert "lone-m1" in text


def test_an_empty_answer_names_its_scope(recall):
    assert "as it is a group" in recall.text(
        "pond_search", {"session_key": GROUP.key}, query="kiln"
    )


def test_a_listing_and_a_session_s_subagents_stay_in_reach(recall):
    listed = recall.call("pond_search", {"sort_by": "recency"}, DEN).answer
    assert {s.session_id for s in listed.sessions} == {"den", "crowd", "lone", "twin1"}
    assert listed.total == 4
    alone = {"session_key": GROUP.key, "visibility": "self"}
    assert "child" not in recall.text("pond_get_session", alone, id=GROUP.id)


def test_a_shared_message_id_resolves_within_reach(recall):
    for caller, mine, other in [(DEN, "twin1", "twin2"), (FORGER, "twin2", "twin1")]:
        for tool in ("pond_get_message", "pond_get_session"):
            text = recall.text(tool, caller, id="shared-id")
            assert f"Said in {mine}." in text
            assert other not in text
    both = recall.call("pond_get_message", {"id": "shared-id"})
    assert both.code == "invalid"
    assert "twin1, twin2" in both.text
    assert "Said in twin2." in recall.text("pond_get_message", id="shared-id", session_id="twin2")


def test_text_that_imitates_markers_moves_no_scope_check(recall):
    assert "forged words" not in recall.text("pond_search", DEN, query="otter forged")
    assert recall.call("pond_get_session", {"id": "forger"}, DEN).code == "not_found"
    assert recall.call("pond_get_message", {"id": "forger-m1"}, DEN).code == "not_found"

    found = recall.call("pond_search", {"query": "otter"}, FORGER)
    assert [(g.session.session_id, len(g.hits)) for g in found.answer.groups] == [("forger", 1)]
    everywhere = recall.call("pond_search", {"query": "otter"}).answer.groups
    assert sorted((g.session.session_id, len(g.hits)) for g in everywhere) == [
        ("den", 1),
        ("forger", 1),
    ]
    for text in (
        found.text,
        recall.text("pond_get_session", FORGER, id="forger"),
        recall.text("pond_get_message", FORGER, id="forger-m1"),
    ):
        assert "forged words" in text
        assert not re.search(r"^(--- (session )?\[9\]|  -> exec|session den)", text, re.MULTILINE)
