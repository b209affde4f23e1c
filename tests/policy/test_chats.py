"""Coding agents reach no chat from a messaging channel, unless a flag asks for it."""

import json

import pytest

from pondpool.contract.scope import NO_CHATS, Owner
from pondpool.engine.sync.exports import import_pond_export
from pondpool.policy.scope import Flags, admits
from tests.service.fronts import Mcp, call_message, text_of
from tests.sources.homes import lines
from tests.support import world
from tests.support.history import said, write_session
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool

DIRECT = "agent:main:telegram:direct:501"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chats")
    home = folder / "home"
    write_session(home, "direct", ["heron"], key=DIRECT)
    write_session(home, "group", ["heron"], key="agent:main:slack:channel:1:thread:2")
    write_session(home, "task", ["heron"], key="agent:main:subagent:1", parent=DIRECT)
    write_session(home, "main", [said("heron", "501")])
    write_session(home, "older", ["[WhatsApp +15550100 2026-03-02 09:00 UTC] heron"])
    write_session(home, "terminal", ["heron", said("heron", "openclaw-tui", "webchat")])
    write_session(home, "nightly", ["heron"], key="agent:main:cron:1")
    return LocalRecall(world.build(folder, [world.Chat("coding", None, "code")]))


OPENCLAW = {"direct", "group", "task", "main", "older", "terminal", "nightly"}


@pytest.mark.parametrize(
    ("flags", "reached"),
    [
        (Flags(), {"coding", "terminal", "nightly"}),
        (Flags(sources=("*",)), {"coding", "terminal", "nightly"}),
        (Flags(sources=("*", "codex")), {"coding", "terminal", "nightly"}),
        (Flags(chats=True), {"coding", *OPENCLAW}),
        (Flags(agent="main"), OPENCLAW),
        (Flags(sources=("openclaw",)), OPENCLAW),
        (Flags(project=DIRECT), {"direct"}),
    ],
)
def test_what_each_flag_reaches(store, flags, reached):
    query = {"query": "SELECT session_id FROM sessions"}
    rows = store.call("pond_sql", query, base=flags.scope("/")).answer.rows
    assert {session for (session,) in rows} == reached


def test_a_session_leaves_reach_when_a_chat_goes_on_in_it(tmp_path):
    write_session(tmp_path / "home", "main", ["heron"])
    write_session(tmp_path / "home", "direct", ["hello"], key=DIRECT)
    store = LocalRecall(world.build(tmp_path, []))
    assert not store.call("pond_get_session", {"id": "main"}, base=NO_CHATS).is_error
    write_session(tmp_path / "home", "main", [said("My biopsy is on Friday", "501")])
    store.sync()
    assert store.call("pond_get_session", {"id": "main"}, base=NO_CHATS).code == "not_found"


def test_where_a_store_cannot_tell_a_key_that_may_be_a_chats_counts_as_one():
    assert not admits(NO_CHATS, Owner("openclaw", "agent:main:main"))
    assert not admits(NO_CHATS, Owner("openclaw", "agent:main"))
    assert admits(NO_CHATS, Owner("openclaw/cron", "agent:main:cron:1"))
    assert admits(NO_CHATS, Owner("codex", "/work/pond"))


@pytest.mark.parametrize("source", ["hermes", "nanoclaw/subagent", "claude-ai-export"])
def test_a_harness_of_chats_is_one_in_a_pond_and_after_an_import_from_it(home, config, source):
    assert not admits(NO_CHATS, Owner(source, "/work/pond"))
    at, part = "2026-03-02T09:00:00Z", {"type": "text", "provenance": "conversational"}
    events = {
        "session": {"id": "s", "source_agent": source, "project": "/work", "created_at": at},
        "message": {"id": "m", "session_id": "s", "role": "user", "timestamp": at},
        "part": {"session_id": "s", "message_id": "m", "text": "heron", **part},
    }
    exported = lines(home / "pond.jsonl", *({"kind": k, "data": v} for k, v in events.items()))
    import_pond_export(config, exported, None)
    store = LocalRecall(config)
    assert store.call("pond_search", {"query": "heron"}).answer.groups
    assert not store.call("pond_search", {"query": "heron"}, base=NO_CHATS).answer.groups


@pytest.mark.parametrize("command", [["restore", "direct", "--to", "back"], ["serve"]])
def test_a_command_that_cannot_keep_chats_out_refuses_the_flag(home, command):
    assert "--no-chats limits only" in pondpool("--no-chats", *command, expect=2).stderr


def test_install_says_what_the_client_reaches_and_its_entry_keeps_to_that(home):
    write_session(home, "direct", [said("My biopsy is on Friday", "501")], key=DIRECT)
    plan = pondpool("install", "claude", expect=1, input="n").stdout
    assert "no chats" in plan
    assert "--chats" in plan
    pondpool("install", "claude", "--yes")
    assert "Friday" in pondpool("search", "biopsy").stdout
    _, *flags = json.loads((home / ".claude.json").read_text())["mcpServers"]["pondpool"]["args"]

    def search(*flags):
        with Mcp(*flags) as mcp:
            mcp.send(call_message(5, "pond_search", {"query": "biopsy"}))
            return text_of(mcp.receive())

    assert "Friday" not in (empty := search(*flags))
    assert "--chats" in empty
    assert "Friday" in search(*flags, "--chats")
