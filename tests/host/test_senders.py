"""Several people, and one person on two channels, under the host's default key for direct chats."""

import json
from pathlib import Path

import pytest

from tests.host.conftest import CACHE, installed
from tests.host.irc import Irc
from tests.host.lab import DIRECT, INSTALL_IRC, USER
from tests.support.waiting import eventually

pytestmark = pytest.mark.host

OTHER = {"id": 1002, "is_bot": False, "first_name": "Other"}
OTHERS_CHAT = {"id": 1002, "type": "private", "first_name": "Other"}


@pytest.fixture(scope="module")
def gateway(release, tmp_path_factory):
    """A host of its own, as a second sender changes for good what the first one reaches."""
    with Irc() as irc, installed(release, tmp_path_factory.mktemp("senders")) as host:
        if not host.is_old:  # which has it built in
            registry = Path(CACHE, "npm", "registry").read_text().strip()
            host.environment |= {
                "npm_config_cache": f"{CACHE}/npm",
                "npm_config_registry": registry,
            }
            host.run("openclaw", *INSTALL_IRC)
        plugins = {"allow": sorted({*host.config["plugins"]["allow"], "irc"})}
        telegram = {"allowFrom": [str(USER["id"]), str(OTHER["id"])]}
        channels = {"telegram": telegram, "irc": irc.settings}
        host.irc = irc
        with host.running({"plugins": plugins, "channels": channels}):
            host.say(DIRECT, "My biopsy is at the quillomar clinic.", "I will tell nobody.")
            host.say(DIRECT, "/new")
            yield host
        irc.shutdown()


def archived(host, word):
    return eventually(
        lambda: json.loads(host.pondpool("search", word, "--json"))["hits"], what=word
    )[0]


def test_one_sender_on_two_channels_recalls_across_them(gateway):
    archived(gateway, "quillomar")
    eventually(lambda: gateway.irc.bots, what="the bot to join IRC")
    turn = gateway.mock.script("Where is it?", ("pond_search", {"query": "biopsy"}), "On IRC.")
    gateway.irc.write("tester", "Where is it? My other name is gravelorn.")
    eventually(lambda: any("On IRC." in line for line in gateway.irc.sent), what="a reply on IRC")
    assert "quillomar" not in json.dumps(turn.requests[0]), "/new left the fact in the context"
    assert "quillomar" in turn.results[0]

    gateway.say(DIRECT, "/new")
    archived(gateway, "gravelorn")
    turn = gateway.say(DIRECT, "Who am I?", ("pond_search", {"query": "other name"}), "Back.")
    assert "gravelorn" in turn.results[0]


def test_two_senders_cannot_recall_each_others_earlier_chats(gateway):
    def recalled(chat, sender, cue, *hits):
        """All that the model was given, in a turn that looks for both people's words."""
        steps = [("pond_search", {"query": query}) for query in ("biopsy", "boat")]
        steps.append(("pond_search", {"query": "", "sort_by": "recency"}))
        for hit in hits:
            steps.append(("pond_get_session", {"id": hit["session_id"]}))
            steps.append(("pond_get_message", {"id": hit["message_id"]}))
        turn = gateway.say(chat, cue, *steps, f"Done: {cue}", sender=sender)
        gateway.say(chat, "/new", sender=sender)
        return json.dumps(turn.requests)

    gateway.say(DIRECT, "/new")
    first = archived(gateway, "quillomar")
    seen = recalled(OTHERS_CHAT, OTHER, "My first words.", first)
    assert "quillomar" not in seen
    assert "sharedDirectChats" in seen

    gateway.say(OTHERS_CHAT, "My boat is the drossenfeld.", "Boat noted.", sender=OTHER)
    gateway.say(OTHERS_CHAT, "/new", sender=OTHER)
    second = archived(gateway, "drossenfeld")
    seen = recalled(DIRECT, USER, "What do you know?", first, second)
    assert ("quillomar" in seen, "drossenfeld" in seen) == (True, False)
    seen = recalled(OTHERS_CHAT, OTHER, "And what of me?", first, second)
    assert ("quillomar" in seen, "drossenfeld" in seen) == (False, True)
    assert "quillomar" in gateway.invoke("pond_search", {"query": "biopsy"}), "the operator's call"
