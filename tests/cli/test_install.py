"""`install` and `uninstall`. tests/host runs them against the real OpenClaw."""

import json
import os
import stat
import sys
import tomllib
from pathlib import Path

import psutil
import pytest
from click import ClickException

from pondpool.cli.hosts import jsonc, programs, service
from tests.support.history import user, write_session
from tests.support.shell import pondpool
from tests.support.waiting import eventually

CODEX = '# mine\r\nmodel = "m"  # stays\r\n\r\n[mcp_servers.other]\r\ncommand = "x"\r\n'


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Put a program on an otherwise empty PATH. Returns a reader of the arguments that it got."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))

    def make(name, body=""):
        journal = folder / f"{name}.calls"
        journal.touch()
        (folder / name).write_text(f"#!/bin/sh\necho \"$*\" >> '{journal}'\n{body}\n")
        (folder / name).chmod(0o700)
        return lambda: journal.read_text().splitlines()

    return make


def test_claude_gets_an_absolute_command_and_keeps_the_rest(home):
    file = home / ".claude.json"
    before = {"projects": {"/池": {"n": 1.5}}, "mcpServers": {"other": {"command": "x"}}}
    file.write_text(json.dumps(before))
    file.chmod(0o640)
    assert str(file) in pondpool("install", "claude", "--yes").stdout
    entry = json.loads(file.read_text())["mcpServers"]["pondpool"]
    assert Path(entry["command"]).is_absolute()
    assert os.access(entry["command"], os.X_OK)
    assert entry["args"] == ["mcp"]
    assert entry["env"] == {"PONDPOOL_HOME": os.environ["PONDPOOL_HOME"]}
    assert "already" in pondpool("install", "claude").stdout
    pondpool("uninstall", "claude", "--yes")
    assert json.loads(file.read_text()) == before
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_codex_keeps_its_comments_and_its_link(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home))
    target = home / "dotfile.toml"
    target.write_bytes(CODEX.encode())
    (home / "config.toml").symlink_to(target)
    pondpool("install", "codex", input="y\n")
    assert target.read_bytes().startswith(CODEX.encode())
    assert tomllib.loads(target.read_text())["mcp_servers"]["pondpool"]["args"] == ["mcp"]
    pondpool("uninstall", "codex", "--yes")
    assert target.read_bytes().strip() == CODEX.encode().strip()


@pytest.mark.parametrize(
    "text",
    [
        "",
        'mcp_servers = { other = { command = "x" } }\n',
        '[mcp_servers.other]\ncommand = "x"\n[tui]\n[mcp_servers.third]\ncommand = "y"\n',
    ],
)
def test_codex_may_spell_its_servers_in_any_way(home, text):
    file = home / ".codex" / "config.toml"
    file.parent.mkdir()
    file.write_text(text)
    pondpool("install", "codex", "--yes")
    assert tomllib.loads(file.read_text())["mcp_servers"]["pondpool"]["args"] == ["mcp"]
    pondpool("uninstall", "codex", "--yes")
    assert tomllib.loads(file.read_text()) == tomllib.loads(text)


def test_an_edit_that_would_move_other_keys_is_refused(home):
    file = home / ".codex" / "config.toml"
    file.parent.mkdir()
    file.write_text(text := 'mcp_servers.other.command = "x"\nmodel = "m"')
    assert "by hand" in pondpool("install", "codex", "--yes", expect=1).stderr
    assert file.read_text() == text


def test_a_second_install_keeps_the_flags_that_narrow_the_scope(home):
    entry = {"command": "/moved/pondpool", "args": ["mcp", "--project", "/a"], "env": {"A": "b"}}
    (home / ".claude.json").write_text(json.dumps({"mcpServers": {"pondpool": entry}}))
    pondpool("install", "claude", "--yes")
    now = json.loads((home / ".claude.json").read_text())["mcpServers"]["pondpool"]
    assert now["command"] != entry["command"]
    assert (now["args"], now["env"]["A"]) == (entry["args"], "b")


@pytest.mark.parametrize("answer", ["n\n", ""])
def test_without_consent_the_change_is_only_shown(home, answer):
    done = pondpool("install", "codex", input=answer, expect=1)
    assert "mcp_servers.pondpool.command" in done.stdout
    assert "--yes" in done.stderr
    assert not list(home.iterdir())


@pytest.mark.parametrize("data", [b"{", b"[]", b'{"mcpServers": 7}', b"\xff\xfe{\x00}\x00"])
def test_a_broken_file_is_named_and_left_alone(home, data):
    (home / ".claude.json").write_bytes(data)
    assert ".claude.json" in pondpool("install", "claude", "--yes", expect=1).stderr
    assert (home / ".claude.json").read_bytes() == data


@pytest.mark.parametrize("host", ["openclaw", "claude", "codex", "opencode", "pi", "service"])
def test_there_is_nothing_to_uninstall_at_first(home, program, host):
    assert " not " in pondpool("uninstall", host).stdout
    assert not list(home.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="launchd has other commands")
def test_the_service_is_written_started_stopped_and_removed(home, program):
    calls = program("systemctl")
    unit = home / ".config" / "systemd" / "user" / "pondpool.service"
    assert 'ExecStart="/' in pondpool("install", "service", "--yes").stdout
    assert unit.exists()
    assert "--user enable pondpool.service" in calls()
    pondpool("uninstall", "service", "--yes")
    assert "--user disable --now pondpool.service" in calls()
    assert not unit.exists()


def test_a_missing_or_failing_openclaw_is_explained(program):
    assert "openclaw is not on PATH" in pondpool("install", "openclaw", "-y", expect=1).stderr
    calls = program("openclaw", '[ "$3" = --help ] || { echo config is read-only; exit 1; }')
    assert "config is read-only" in pondpool("install", "openclaw", "-y", expect=1).stderr
    assert not [call for call in calls() if call.startswith("config")]


def test_openclaw_is_only_asked_for_its_help_before_consent(home, program):
    calls = program("openclaw")
    pond = {"config": {"pond": {"url": "http://127.0.0.1:1/mcp", "headers": {"X-Own": "sesame"}}}}
    (home / ".openclaw").mkdir()
    config = {"plugins": {"entries": {"pond": pond}}, "session": {"dmScope": "per-peer"}}
    (home / ".openclaw" / "openclaw.json").write_text(json.dumps(config))
    shown = pondpool("install", "openclaw", input="n\n", expect=1).stdout
    assert calls() == ["plugins install --help"]
    for said in ("starts a process", "--dangerously-force-unsafe-install", "pond.enabled = false"):
        assert said in shown
    assert "sesame" not in shown
    assert "dmScope" not in shown


def test_claude_is_offered_a_permission_and_a_skill_which_go_with_it(home):
    settings, skill = home / ".claude/settings.json", home / ".claude/skills/pondpool/SKILL.md"
    settings.parent.mkdir()
    settings.write_text(before := '{"permissions": {"allow": ["Read"]}}')
    pondpool("install", "claude-code", "-y", "--without", "permission", "--without", "skill")
    assert (settings.read_text(), skill.exists()) == (before, False)
    pondpool("install", "claude", "-y")
    allowed = json.loads(settings.read_text())["permissions"]["allow"]
    assert (allowed[:2], len(allowed)) == (["Read", "mcp__pondpool__pond_search"], 5)
    assert skill.read_text().startswith("---\nname: pondpool\n")
    pondpool("uninstall", "claude", "-y")
    assert (json.loads(settings.read_text()), skill.exists()) == (json.loads(before), False)


def test_opencode_keeps_its_comments_and_its_flags(home):
    file = home / ".config/opencode/opencode.jsonc"
    file.parent.mkdir(parents=True)
    entry = '{"type": "local", "command": ["old", "mcp", "--this-repo"]}'
    file.write_text(f'// mine\n{{"mcp": {{"pondpool": {entry}, /* too */ "other": {{}},}}}}')
    pondpool("install", "opencode", "-y")
    program, *arguments = jsonc.loads(file.read_text())["mcp"]["pondpool"]["command"]
    assert (Path(program).is_absolute(), arguments) == (True, ["mcp", "--this-repo"])
    pondpool("uninstall", "opencode", "-y")
    assert file.read_text() == '// mine\n{"mcp": { /* too */ "other": {},}}'


@pytest.mark.parametrize(
    "text",
    [
        "",
        "// nothing yet",
        "{}",
        '{"url": "http://a/*b", "c": "\\", }"} // end',
        '{\r\n  "a": 1, // one\r\n  "servers": { // mine\r\n "x": [1, 2,] // last\r\n }\r\n}',
    ],
)
def test_json_with_comments_is_edited_in_place(text):
    keys, before = ("servers", "pondpool"), jsonc.loads(text)
    for value in ({"a": ["é"]}, 2):
        text = jsonc.edited(text, keys, value)
        assert jsonc.loads(text) == before | {
            "servers": before.get("servers", {}) | {keys[1]: value}
        }
    comments = text.count("// ")
    for key in list(jsonc.loads(text)["servers"])[::-1]:
        text = jsonc.edited(text, ("servers", key), None)
    assert (jsonc.loads(text), text.count("// ")) == (before | {"servers": {}}, comments)


def test_pis_skill_uses_a_command_that_reaches_no_chats(home):
    pondpool("install", "pi", "-y")
    assert " --no-chats search " in (home / ".pi/agent/skills/pondpool/SKILL.md").read_text()
    write_session(home, "chat", [user("my biopsy")], key="agent:main:telegram:direct:1")
    assert json.loads(pondpool("search", "biopsy", "--json").stdout)["hits"]
    assert not json.loads(pondpool("--no-chats", "search", "biopsy", "--json").stdout)["hits"]


def test_a_silent_command_is_ended_with_its_children_and_tried_again(
    program, tmp_path, monkeypatch
):
    monkeypatch.setattr(programs, "SILENT_SECONDS", (2, 60))
    child = tmp_path / "child"
    hang = f"(trap '' TERM; exec /bin/sleep 600) & echo $! > {child}; wait"
    calls = program("host", f"if [ -e {child} ]; then echo done; else {hang}; fi")
    assert (programs.run(["host", "go"]), calls()) == ("done\n", ["go", "go"])

    def is_gone():
        try:
            return psutil.Process(int(child.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(is_gone)


def test_a_command_that_hangs_twice_is_named(program, monkeypatch):
    monkeypatch.setattr(programs, "SILENT_SECONDS", (0.1, 0.1))
    program("host", "exec /bin/sleep 600")
    with pytest.raises(ClickException, match="`host go` hung twice"):
        programs.run(["host", "go"])


def test_launchd_takes_a_second_install(config, program, tmp_path, monkeypatch):
    loaded = tmp_path / "loaded"
    program(
        "launchctl",
        f"case $1 in print) [ -e {loaded} ];; bootout) (/bin/sleep 0.3; /bin/rm {loaded}) & ;;"
        f" bootstrap) [ ! -e {loaded} ] && : > {loaded};; esac",
    )
    monkeypatch.setattr(sys, "platform", "darwin")
    for step in [*service.install(config).steps] * 2:
        step.take()
    assert loaded.exists()
    for step in service.uninstall().steps:
        step.take()
    assert not loaded.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="launchd has other commands")
def test_the_unit_carries_ponds_variables_and_names_its_secrets(monkeypatch):
    monkeypatch.setenv("POND_STORAGE_PATH", "/srv/pond")
    monkeypatch.setenv("POND_CREDS_DEFAULT_SECRET_ACCESS_KEY", "sesame")
    shown = pondpool("install", "service", input="n\n", expect=1).stdout
    assert 'Environment="POND_STORAGE_PATH=/srv/pond"' in shown
    assert "Put POND_CREDS_DEFAULT_SECRET_ACCESS_KEY in" in shown
    assert "sesame" not in shown
