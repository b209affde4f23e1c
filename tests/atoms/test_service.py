"""Both companions through the service, with real workers."""

import json

import pytest
from msgspec.structs import replace

from pondpool import open_recall
from pondpool.contract.jobs import Sync
from pondpool.service.app import Client
from tests.atoms.sessions import ERROR, FIX, write_fix
from tests.compaction.conversations import chat

GATEWAY = Client(gateway=True)
MAIN = {"session_key": "agent:main:main"}
GROUP = {"session_key": "agent:main:telegram:group:7"}
SUBAGENT = {"session_key": "agent:main:subagent:1"}


@pytest.fixture
def enabled(config):
    return replace(config, atoms=replace(config.atoms, enabled=True))


def gateway_of(recall):
    return lambda tool, caller, **arguments: recall.call(tool, arguments, caller, client=GATEWAY)


async def test_atoms_are_off_until_enabled_and_only_a_gateway_may_compact(config, tmp_path):
    request = {"messages": json.dumps(chat(30)), "budget": 9000, "session_id": "s1"}
    request["folder"] = str(tmp_path)
    async with open_recall(config) as recall:
        call = gateway_of(recall)
        assert len(recall.tools) == 4
        assert (await call("retrieve_atoms", MAIN, query="x")).code == "invalid"
        assert (await recall.call("pondpool_compact", request, MAIN)).code == "invalid"
        assert not list(tmp_path.glob("*.md"))

        done = json.loads((await call("pondpool_compact", SUBAGENT, **request)).text)
        assert done["file"] == str(tmp_path / "s1.clawmind.md")
        assert 0 < done["cut"] <= 48
        wrong = await call("pondpool_compact", MAIN, **request | {"messages": "{"})
        assert wrong.code == "invalid"
    assert not (config.places.data / "atoms.db").exists()


async def test_a_runs_end_leaves_atoms_for_those_who_may_see_its_session(enabled, home):
    async with open_recall(enabled) as recall:
        call = gateway_of(recall)
        assert [tool.name for tool in recall.tools[4:]] == ["retrieve_atoms", "extract_atoms"]
        write_fix(home, "s1")
        await call("pondpool_run_ended", MAIN, session_id="s1", succeeded=False)
        assert "No atoms" in (await call("retrieve_atoms", MAIN, query=ERROR)).text
        await call("pondpool_run_ended", MAIN, session_id="s1", succeeded=False, score=0.9)
        answer = (await call("retrieve_atoms", MAIN, query=ERROR, k=1)).text
        assert FIX in answer
        assert "score 0.9 | session s1 | message s1-m2" in answer

        assert "No atoms found (scope: " in (await call("retrieve_atoms", GROUP, query=ERROR)).text
        assert (await call("extract_atoms", GROUP, session_id="s1")).code == "not_found"
        assert (await call("retrieve_atoms", SUBAGENT, query=ERROR)).code == "forbidden"
        assert (await call("extract_atoms", MAIN, session_id="s1", score=2)).code == "invalid"
        assert (await recall.call("pondpool_run_ended", {"session_id": "s1"})).code == "invalid"
        assert FIX in (await recall.call("extract_atoms", {"session_id": "s1"})).text


async def test_a_subagents_fix_reaches_its_parent(enabled, home):
    write_fix(home, "child", key=SUBAGENT["session_key"], parent=GROUP["session_key"])
    async with open_recall(enabled) as recall:
        call = gateway_of(recall)
        await call("pondpool_run_ended", SUBAGENT, session_id="child", succeeded=True)
        assert FIX in (await call("retrieve_atoms", GROUP, query=ERROR)).text


async def test_a_hidden_session_hides_its_atoms(enabled, home):
    file = write_fix(home, "s1")
    hiding = replace(enabled, archive=replace(enabled.archive, deleted="hide"))
    async with open_recall(hiding) as recall:
        await recall.call("extract_atoms", {"session_id": "s1"})
        assert FIX in (await recall.call("retrieve_atoms", {"query": ERROR})).text
        file.rename(f"{file}.deleted.2026-03-02T10-00-00.000Z")
        await recall.pipeline.backend.run(Sync())
        assert "No atoms" in (await recall.call("retrieve_atoms", {"query": ERROR})).text


async def test_advice_fits_the_callers_budget(enabled, home, monkeypatch):
    monkeypatch.setattr("pondpool.atoms.answers.show_atoms", lambda *_: "Use the probe.\n" * 2000)
    async with open_recall(enabled) as recall:
        reply = await gateway_of(recall)("retrieve_atoms", MAIN | {"answer_bytes": 9000}, query="x")
    assert reply.truncated
    assert 8000 < len(reply.text.encode()) <= 9000
