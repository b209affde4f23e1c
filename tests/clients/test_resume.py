"""`pondpool resume`: each of four real clients carries on a session of each other one."""

from types import SimpleNamespace

import pytest

from tests.clients.agents import AGENTS
from tests.clients.protocols import Step, text_of

pytestmark = [pytest.mark.clients, pytest.mark.xdist_group("resume")]

CLIENTS = ("claude", "codex", "pi", "opencode")
PAIRS = [(source, target) for source in CLIENTS for target in CLIENTS if source != target]
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(scope="module")
def shared(new_lab):
    """One home, in which each client has had a session."""
    with new_lab() as lab:
        agents, sessions = {name: AGENTS[name](lab) for name in CLIENTS}, {}
        for name, agent in agents.items():
            steps = agent.shell(f"echo ran{name}"), Step(f"The kiln is lit, said{name}.")
            lab.model.script(f"asked{name}", *steps)
            sessions[name] = agent.start(f"Fire the kiln, asked{name}, with {SECRET}")
        yield SimpleNamespace(lab=lab, agents=agents, sessions=sessions, copies={})


def carry_on(lab, resumed, cue):
    """Run the command that `resume` gave, with a prompt in place of a terminal."""
    program, *words = resumed["command"]
    lab.model.script(cue, Step("Carried on."))
    batch = {"codex": "exec", "opencode": "run"}.get(program, "-p")
    lab.run(program, batch, *words, cue)
    return lab.model.requests(cue)[0]


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_the_earlier_conversation_reaches_the_model(shared, source, target):
    resumed = shared.lab.json("resume", shared.sessions[source], "--in", target)
    request = carry_on(shared.lab, resumed, f"from{source}to{target}now")
    shared.copies[source, target] = resumed["session_id"]
    items = request.body.get("messages") or request.body["input"]
    answers = [text_of(each["content"]) for each in items if each.get("role") == "assistant"]
    assert answers == [f"The kiln is lit, said{source}."]
    [prompt] = [each for each in request.prompts if f"asked{source}" in each]
    assert f"echo ran{source}" in prompt
    assert SECRET not in request.history


def test_copies_count_for_nothing(shared):
    assert shared.copies
    lab = shared.lab
    for name, session in shared.sessions.items():
        hits = lab.json("search", f"asked{name} said{name}")["hits"]
        assert [hit["session_id"] for hit in hits] == [session] * 2
    scripted = [each for each in lab.model.served if each.kind == "scripted"]
    total = lab.json("usage")["total"]
    assert total["responses"] == len(scripted)
    assert total["output_tokens"] == sum(each.output for each in scripted)


@pytest.mark.parametrize("name", CLIENTS)
def test_a_deleted_session_is_restored_and_resumed(shared, name):
    lab, cue = shared.lab, f"again{name}"
    lab.pondpool("sync")
    shared.agents[name].delete_history()
    if name in ("claude", "pi"):  # which need no terminal, so that pondpool can start them
        lab.model.script(cue, Step("Carried on."))
        assert "Carried on." in lab.pondpool("resume", shared.sessions[name], "--", "-p", cue)
    else:
        carry_on(lab, lab.json("resume", shared.sessions[name]), cue)
    assert f"said{name}" in lab.model.requests(cue)[0].history


def test_forgetting_the_originals_takes_the_copies(shared):
    lab = shared.lab
    for session in shared.sessions.values():
        lab.pondpool("forget", session, "--yes")
    left = lab.json("forget", "--matching", "the kiln", "--dry-run")
    assert (left["records"], left["messages"]) == (0, 0)
    assert len(lab.json("search", "Carried", "--all")["hits"]) == len(shared.copies)
