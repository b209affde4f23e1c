import json
import sys

import pytest

from pondpool.config import ConfigError
from pondpool.openclaw import checkup, host_config, wiring

ID = "pondpool"
CODING = {"profile": "coding"}
SANDBOXED = {"defaults": {"sandbox": {"mode": "all"}}}


def spelled(changes):
    return {host_config.spell(place): value for place, value in changes.items()}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({}, {}),
        ({"tools": {"profile": "full", "allow": []}}, {}),
        ({"tools": CODING}, {"tools.alsoAllow": [ID]}),
        ({"tools": CODING | {"alsoAllow": ["pond"]}}, {"tools.alsoAllow": ["pond", ID]}),
        ({"tools": CODING | {"alsoAllow": ["pond_*"]}}, {}),
        ({"tools": {"allow": ["read"]}}, {"tools.allow": ["read", ID]}),
        ({"tools": {"allow": ["group:plugins"]}}, {}),
        ({"agents": {"list": [{"id": "a"}, {"tools": CODING}]}}, {"tools.alsoAllow": [ID]}),
        (
            {"agents": {"list": [{"id": "a"}, {"tools": {"allow": ["read"]}}]}},
            {"agents.list[1].tools.allow": ["read", ID]},
        ),
        (
            {"tools": CODING, "agents": {"entries": {"a-b": {"tools": {"alsoAllow": ["x"]}}}}},
            {"tools.alsoAllow": [ID], 'agents.entries["a-b"].tools.alsoAllow': ["x", ID]},
        ),
        (
            {"tools": {"byProvider": {"x/m-1.5": CODING}}},
            {'tools.byProvider["x/m-1.5"].alsoAllow': [ID]},
        ),
        ({"agents": SANDBOXED}, {"tools.sandbox.tools.alsoAllow": [ID]}),
        (
            {"agents": SANDBOXED, "tools": {"sandbox": {"tools": {"allow": ["exec"]}}}},
            {"tools.sandbox.tools.allow": ["exec", ID]},
        ),
        ({"tools": 7, "agents": {"list": "x", "entries": [None]}}, {}),
    ],
)
def test_only_the_lists_that_would_hide_the_tools_change(config, expected):
    assert spelled(wiring.allow_list_changes(config)) == expected


def test_removal_never_empties_an_allow_list_into_allowing_all():
    config = {
        "tools": {"alsoAllow": [ID], "subagents": {"tools": {"deny": ["exec", ID]}}},
        "agents": {"list": [{"tools": {"allow": [ID]}}, {"tools": {"allow": [ID, "read"]}}]},
        "plugins": {"slots": {"contextEngine": ID}},
    }
    assert spelled(wiring.removal_changes(config)) == {
        "tools.alsoAllow": None,
        "tools.subagents.tools.deny": ["exec"],
        "agents.list[1].tools.allow": ["read"],
        "plugins.slots.contextEngine": None,
    }


def test_a_takeover_keeps_what_pondpool_already_has():
    entries = {
        "pond": {"config": {"sources": ["*"], "groupSessions": "inherit"}},
        ID: {"config": {"groupSessions": "clamp"}},
    }
    assert spelled(wiring.takeover_changes({"plugins": {"entries": entries}})) == {
        "plugins.entries.pond.enabled": False,
        "plugins.entries.pondpool.config.sources": ["*"],
    }


def test_the_config_is_json5_with_includes(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.json5").write_text("{allow: ['read'], deny: {$include: 'b.json5'}}")
    (tmp_path / "parts" / "b.json5").write_text("['${NAME}',]")
    text = "\ufeff// mine\r\n{tools: {$include: ['parts/a.json5'], profile: 'full',},}"
    (tmp_path / "openclaw.json").write_text(text)
    tools = host_config.read(tmp_path / "openclaw.json")["tools"]
    assert tools == {"allow": ["read"], "deny": ["${NAME}"], "profile": "full"}


@pytest.mark.parametrize(
    "data", [b"{", b"[]", b"\xff\xfe{", b'{"$include": "gone"}', b'{"$include": "openclaw.json"}']
)
def test_an_unreadable_config_is_named(tmp_path, data):
    (tmp_path / "openclaw.json").write_bytes(data)
    with pytest.raises(ConfigError, match=str(tmp_path)):
        host_config.read(tmp_path / "openclaw.json")


def faults(home, config=None, **settings):
    entry = {"config": {"command": sys.executable} | settings}
    (home / ".openclaw").mkdir(exist_ok=True)
    whole = host_config.merge({"plugins": {"entries": {ID: entry}}}, config or {})
    (home / ".openclaw" / "openclaw.json").write_text(json.dumps(whole))
    return checkup.faults({"HOME": str(home)})


def test_doctor_is_silent_without_a_host_or_a_fault(home):
    assert checkup.faults({"HOME": str(home)}) is None
    assert faults(home) == []


@pytest.mark.parametrize(
    ("config", "settings", "said"),
    [
        ({}, {"command": "/gone/pondpool"}, "/gone/pondpool"),
        ({"plugins": {"allow": ["telegram"]}}, {}, "disabled"),
        ({"plugins": {"entries": {"pond": {"enabled": True}}}}, {}, "same names"),
        ({"tools": CODING}, {}, """set tools.alsoAllow '["pondpool"]'"""),
        ({"tools": {"deny": ["pond_*"]}}, {}, "tools.deny"),
        ({}, {"atoms": {"enabled": True}}, "allowConversationAccess true"),
        ({"channels": {"telegram": {}}}, {}, "session.dmScope"),
    ],
)
def test_doctor_names_each_fault_and_its_fix(home, config, settings, said):
    [fault] = faults(home, config, **settings)
    assert said in f"{fault.problem} {fault.fix}"


def test_doctor_notices_a_plugin_that_an_upgrade_left_behind(home):
    folder = home / ".openclaw" / "extensions" / ID
    folder.mkdir(parents=True)
    (folder / "package.json").write_text('{"version": "0.0.0"}')
    [fault] = faults(home)
    assert fault.fix == "pondpool install openclaw"


def test_a_profile_moves_the_config_with_the_history(home):
    environ = {"HOME": str(home), "OPENCLAW_PROFILE": "work"}
    assert host_config.config_file(environ) == home / ".openclaw-work" / "openclaw.json"
