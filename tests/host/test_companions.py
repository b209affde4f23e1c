"""Compaction and atoms, in one gateway that has opted into both."""

import json
import re

import pytest

from tests.host.lab import group
from tests.host.mock import text_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.host

CHAT = group(20)
SUMMARY = "# Earlier messages, condensed"
FILLER = " The reeds by the weir were measured once more." * 60
TURNS = 8


@pytest.fixture(scope="module")
def gateway(host):
    config = {"compaction": {"keepRecentMessages": 4, "debug": True}, "atoms": {"enabled": True}}
    entry = {"config": config, "hooks": {"allowConversationAccess": True}}
    with host.running(
        {"plugins": {"slots": {"contextEngine": "pondpool"}, "entries": {"pondpool": entry}}}
    ):
        host.invoke("retrieve_atoms", {"query": "start"})  # so that no turn waits for pondpool
        yield host


@pytest.fixture(scope="module")
def turns(gateway):
    """A long conversation. Its first prompt ends in a fact, beyond what an entry would quote."""
    first = gateway.say(
        CHAT, f"Survey the weir.{FILLER} The sluice code is vorbeltine.", "Will do."
    )
    later = [report(gateway, number) for number in range(1, TURNS)]
    return [first, *later]


def report(gateway, number):
    step = ("exec", {"command": f"echo {FILLER}"})
    return gateway.say(CHAT, f"Report number {number}, please.", step, f"Reported {number}.")


def history(request):
    return [message for message in request["messages"] if message["role"] != "system"]


def summary_in(request):
    (message,) = [each for each in request["messages"] if SUMMARY in text_of(each)]
    assert message["role"] == "user"
    return re.search(f"{SUMMARY}.*?(?=\n</summary>)", text_of(message), re.DOTALL)[0]


def size(request):
    return len(json.dumps(history(request)))


def test_the_request_shrinks_and_keeps_calls_with_their_results(turns):
    assert size(turns[-1].requests[0]) < 0.7 * (2 * TURNS - 3) * len(FILLER)
    assert "vorbeltine" not in json.dumps(turns[-1].requests)
    assert "Survey the weir." in summary_in(turns[-1].requests[0])
    for turn in turns:
        for request in turn.requests:
            calls = [c["id"] for each in history(request) for c in each.get("tool_calls") or ()]
            assert calls == [m["tool_call_id"] for m in history(request) if m["role"] == "tool"]
            assert any(turn.cue[:30] in text_of(each) for each in history(request))


def test_a_summary_is_never_summarised_within_a_turn(turns):
    summary = summary_in(turns[-1].requests[-1])
    assert "## Messages 1-" in summary
    assert "earlier:" not in summary


def test_an_early_fact_is_expanded_from_the_summary(gateway, turns):
    def expand(request):
        summary = summary_in(request)
        session = re.search(r"id=`(.+?)`", summary)[1]
        at = re.search(r"- (\S+) user: `[^`]*Survey the weir", summary)[1]
        return "pond_get_session", {"id": session, "at": at, "limit": 2}

    turn = gateway.say(CHAT, "What was the sluice code?", expand, "Looked it up.")
    assert "The sluice code is vorbeltine." in turn.results[0]


def test_compact_works_straight_after_a_restart(gateway, turns):
    def summarised(request):
        return int(re.findall(r"## Messages \d+-(\d+)", summary_in(request))[-1])

    for number in 20, 21:  # so that more than the recent messages are verbatim
        before = report(gateway, number).requests[-1]
    gateway.stop()
    gateway.start()
    gateway.say(CHAT, "/compact")
    eventually(lambda: "ompact" in gateway.mock.sent[-1], what="the host's verdict")
    assert "Compacted" in gateway.mock.sent[-1]
    after = gateway.say(CHAT, "Anything else about the weir?", "Nothing else.").requests[0]
    assert summarised(after) > summarised(before)
    assert size(after) < size(before)

    session = re.search(r"id=`(.+?)`", summary_in(after))[1]
    file = gateway.home / ".openclaw/agents/main/sessions" / f"{session}.clawmind.md"
    assert file.read_text().startswith(summary_in(after))
    assert "messages summarised" in gateway.log


def test_a_turn_goes_on_unchanged_while_pondpool_hangs(gateway, turns):
    (pondpool,) = gateway.pondpools()
    pondpool.suspend()
    try:
        turn = gateway.say(CHAT, "Still there by the weir?", "Still here.")
    finally:
        pondpool.resume()
    assert SUMMARY not in json.dumps(turn.requests[0])
    assert "vorbeltine" in json.dumps(turn.requests[0])
    assert summary_in(gateway.say(CHAT, "And now, at the weir?", "Here again.").requests[0])


def test_an_atom_from_one_session_is_retrieved_in_the_next(gateway):
    chat, stranger = group(21), group(22)
    build = ("exec", {"command": "tar -cf heron.tar heronry"})
    fix = ("exec", {"command": "mkdir heronry"})
    gateway.say(chat, "Pack up the heronry.", build, fix, build, "Packed.")

    def mined():
        return json.loads(gateway.pondpool("atoms", "search", "heronry", "--json"))["atoms"]

    eventually(mined, what="the hook to leave an atom")
    gateway.say(chat, "/new")
    ask = ("retrieve_atoms", {"query": "tar: Cannot stat: No such file or directory"})
    turn = gateway.say(chat, "How did packing work last time?", ask, "Remembered.")
    assert "Pack up the heronry" not in json.dumps(turn.requests[0])
    assert "run `mkdir heronry`; then run it again" in turn.results[0]
    assert "No atoms" in gateway.say(stranger, "Any packing tips?", ask, "None.").results[0]
