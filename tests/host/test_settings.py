"""Wider settings, moving over from pond's plugin, and leaving."""

import json
import shutil

import pytest

from bench.processes import alive
from tests.host.lab import DIRECT, group
from tests.support.waiting import eventually

pytestmark = pytest.mark.host

OPEN = {
    "tools": {"sessions": {"visibility": "all"}, "agentToAgent": {"enabled": True}},
    "session": {"dmScope": "per-channel-peer"},
}
# The archive is shared with the other modules, and all that they said would not fit one answer.
PUMPS = {"query": "SELECT search_text FROM messages WHERE search_text LIKE '%The pump is%'"}


def plugin(**config):
    return {"plugins": {"entries": {"pondpool": {"config": config}}}}


def write_claude_code_session(home, name, text):
    record = {
        "type": "user",
        "uuid": f"{name}-1",
        "sessionId": name,
        "cwd": "/work",
        "timestamp": "2026-03-02T09:00:00Z",
        "message": {"role": "user", "content": text},
    }
    folder = home / ".claude" / "projects" / "-work"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.jsonl").write_text(json.dumps(record) + "\n")


def test_the_hosts_visibility_opens_sql_but_not_to_groups_or_for_other_harnesses(host):
    write_claude_code_session(host.home, "plumbing", "The pump is a vellacourt.")
    # The gateway would not archive it, and then there would be nothing to withhold.
    assert "vellacourt" in host.pondpool("sql", PUMPS["query"])
    with host.running(OPEN):
        host.say(DIRECT, "The pump is a drossenfeld.", "Pump logged.")
        eventually(lambda: "drossenfeld" in host.invoke("pond_sql", PUMPS), what="the import")
        assert "vellacourt" not in host.invoke("pond_sql", PUMPS)
        turn = host.say(
            group(2),
            "Which pump?",
            ("pond_sql", PUMPS),
            ("pond_search", {"query": "pump"}),
            "No idea.",
        )
        assert "forbidden: " in turn.results[0]
        assert "pond_search: " in turn.results[1]
        assert "drossenfeld" not in turn.results[1]

        [process] = host.pondpools()
        family = [process, *process.children(recursive=True)]
        host.stop()
        eventually(lambda: not alive(family), 30, what="pondpool and its workers to end")


def test_a_local_run_starts_pondpool_and_gets_pages_that_the_host_does_not_cut(host):
    text = "The branch is called marrowbeck." + " And so on." * 5000
    write_claude_code_session(host.home, "git", text)
    steps = [("pond_search", {"query": "branch"}), ("pond_get_message", {"id": "git-1"})]
    turn = host.mock.script("Which branch?", *steps, "That one.")
    with host.configured(OPEN | plugin(sources=["openclaw", "claude-code"])):
        host.run("openclaw", "agent", "--local", "--agent", "main", "--message", "Which branch?")
    found, page = turn.results
    assert "marrowbeck" in found
    assert "pass offset=" in page.splitlines()[-1]


def test_the_manifest_validates_the_config(host):
    with host.configured(plugin(groupSessions="open")):
        host.run("openclaw", "config", "validate", expect=1)


def test_uninstall_and_then_a_move_from_ponds_plugin(host):
    installed = host.config
    host.pondpool("uninstall", "openclaw", "--yes")
    assert not (host.home / ".openclaw" / "extensions" / "pondpool").exists()
    left = host.config
    assert left["plugins"].get("entries", {}).pop("pondpool", None) in (None, {"enabled": False})
    assert "pondpool" not in json.dumps([left["plugins"], left["tools"]])

    pond = host.home / ".openclaw" / "extensions" / "pond"
    pond.mkdir(parents=True)
    manifest = {"id": "pond", "configSchema": {"type": "object"}}
    package = {"name": "pond", "type": "module", "openclaw": {"extensions": ["./index.js"]}}
    (pond / "openclaw.plugin.json").write_text(json.dumps(manifest))
    (pond / "package.json").write_text(json.dumps(package))
    (pond / "index.js").write_text('export default { id: "pond", register() {} };')
    headers = {"Authorization": "Bearer sesame", "X-Lang": "${LANG}"}
    theirs = {"pond": {"mode": "url", "url": host.mock.url, "headers": headers}, "sources": ["*"]}
    before = {
        "plugins": {"entries": {"pond": {"enabled": True, "config": theirs}}},
        "agents": {"defaults": {"sandbox": {"mode": "non-main"}}},
    }
    with host.configured(before):
        assert "sesame" not in host.pondpool("install", "openclaw", "--yes")
        entries = host.config["plugins"]["entries"]
        assert entries["pond"]["enabled"] is False
        assert entries["pondpool"]["enabled"] is True
        assert entries["pondpool"]["config"].items() >= theirs.items()
        assert host.config["tools"]["sandbox"]["tools"]["alsoAllow"] == ["pondpool"]
    shutil.rmtree(pond)
    host.config = installed
