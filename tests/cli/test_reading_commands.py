import json
import os
import subprocess
import sys

import pytest

from pondpool.cli.main import COMMANDS
from tests.support.history import assistant, user, write_session
from tests.support.shell import PONDPOOL, pondpool, pondpool_json


@pytest.fixture
def history(home):
    write_session(home, "s1", ["Kiln status?", "The kiln reached cone 6. \x1b[2J\x9b\u202e"])


def test_search_needs_no_set_up(history):
    best, *_ = pondpool_json("search", "cone", "kiln")["hits"]
    promised = {
        "session_id": "s1",
        "message_id": "s1-m2",
        "project": "agent:main:main",
        "source_agent": "openclaw",
        "role": "assistant",
        "timestamp": "2026-03-02T09:00:05.000Z",
        "score": 1.0,
    }
    assert promised.items() <= best.items()
    assert best["snippet"].startswith("The kiln reached cone 6.")
    assert pondpool_json("search", "kiln", "--since", "3d")["hits"] == []
    assert pondpool_json("search", "kiln", "--agent", "scout")["hits"] == []


@pytest.mark.parametrize(
    "command",
    [
        ["search", "cone"],
        ["search", "cone", "--json"],
        ["session", "s1"],
        ["message", "s1-m2"],
        ["sql", "SELECT search_text FROM messages"],
    ],
)
def test_stored_text_cannot_drive_the_terminal(history, command):
    shown = pondpool(*command).stdout
    assert "cone 6" in shown
    assert not set(shown) & set("\x1b\x9b\u202e")


def test_session_lists_and_reads_past_one_page(home):
    write_session(home, "s1", [f"turn {number} " + "x" * 900 for number in range(120)])
    (listed,) = pondpool_json("session")["sessions"]
    assert (listed["session_id"], listed["messages"]) == ("s1", 120)
    assert listed["resume"] == "openclaw tui --session agent:main:main"

    def numbers(*flags):
        messages = pondpool_json("session", "s1", *flags)["messages"]
        return [int(message["text"].split()[1]) for message in messages]

    assert numbers() == list(range(120))
    assert numbers("--end", "--limit", "70") == list(range(50, 120))


def test_message_is_whole(home):
    text = "word " * 30_000 + "end"
    write_session(home, "s1", [user(text)])
    assert pondpool_json("message", "s1-m1")["message"]["text"] == text


def test_a_message_keeps_its_text_and_its_parts(home):
    said = assistant("Look.\nnote: keep this", call=("c1", "read", {"path": "/srv/kiln"}))
    write_session(home, "s1", [user("Go."), said])
    message = pondpool_json("message", "s1-m2")["message"]
    assert message["text"] == "Look.\nnote: keep this"
    speech, call = message["parts"]
    assert (speech["text"], call["tool_name"]) == (message["text"], "read")
    assert json.loads(call["text"]) == {"path": "/srv/kiln"}
    assert "\n  note: keep this\n" in pondpool("message", "s1-m2").stdout


def test_the_agents_caps_leave_the_shell_alone(home):
    for number in range(205):
        write_session(home, f"s{number}", ["Kiln status?"])
    assert len(pondpool_json("session", "-n", 203)["sessions"]) == 203


def test_sql_gives_every_row(history):
    query = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 500) SELECT i FROM n"
    )
    table = pondpool_json("sql", "-", input=query)
    rows = [[number] for number in range(1, 501)]
    assert table == {"columns": ["i"], "rows": rows, "notes": [], "partial": False}


def test_sql_that_cannot_be_interrupted_is_killed():
    query = "SELECT instr(printf('%.9000000c', 'a'), printf('%.4000000c', 'a') || 'b')"
    assert "timeout: " in pondpool("sql", query, "--timeout", "1", expect=1).stderr


def test_a_second_sync_adds_nothing(history):
    assert pondpool_json("sync")["messages"] == 2
    assert pondpool("sync").stdout == "Nothing new.\n"


def test_usage_sums_by_local_day(home, monkeypatch):
    spent = {"input": 100, "output": 20, "cacheRead": 3, "cacheWrite": 4, "cost": {"total": 0.25}}
    write_session(home, "s1", [{**assistant(word), "usage": spent} for word in ("a", "b")])
    monkeypatch.setenv("TZ", "HST10")
    assert pondpool_json("usage")["rows"] == [
        {
            "day": "2026-03-01",
            "responses": 2,
            "input_tokens": 200,
            "output_tokens": 40,
            "cache_read_tokens": 6,
            "cache_write_tokens": 8,
            "cost_usd": 0.5,
            "estimated_cost_usd": None,
            "unpriced_tokens": 0,
        }
    ]
    assert "$0.50" in pondpool("usage", "--by", "model").stdout
    assert pondpool_json("usage", "--since", "2026-03-02")["rows"] == []
    assert "swap" in pondpool("usage", "--since", "1d", "--until", "3d", expect=2).stderr


def test_a_misspelt_source_is_pointed_out(history):
    assert "did you mean claude-code?" in pondpool("session", "--source", "claude").stderr
    for source in ("codex-cli", "openclaw/cron", "hermes"):
        assert pondpool("session", "--source", source).stderr == ""


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        (["search"], 2, "give a QUERY or a filter"),
        (["search", "a", "--since", "soon"], 2, "give a day"),
        (["session", "--outline"], 2, "need a session's ID"),
        (["session", "nope"], 1, "not_found: session not found: nope"),
        (["message", "nope"], 1, "not_found: message not found: nope"),
        (["sql", "DROP TABLE messages"], 1, "invalid: "),
        (["atoms", "extract", "\udcff"], 2, "is not UTF-8"),
        (["serch"], 2, "No such command"),
    ],
)
def test_failures_have_their_exit_status(command, status, complaint):
    assert complaint in pondpool(*command, expect=status).stderr


def test_no_history_is_no_failure():
    assert pondpool_json("search", "kiln")["hits"] == []


def test_a_broken_line_is_named_on_the_way(home):
    with write_session(home, "s1", ["Kiln status?"]).open("a") as file:
        file.write("{broken\n")
    assert "s1.jsonl, line 3: not JSON" in pondpool("search", "kiln").stderr


def test_a_sync_that_is_paused_has_failed(history, monkeypatch):
    monkeypatch.setenv("PONDPOOL_ARCHIVE_MIN_FREE_MIB", str(1 << 40))
    assert "archive.min_free_mib" in pondpool("sync", expect=1).stderr


@pytest.mark.parametrize(("place", "complaint"), [(__file__, "no folder"), ("/dev/fd/x", "write")])
def test_a_useless_pondpool_home_is_named(monkeypatch, place, complaint):
    monkeypatch.setenv("PONDPOOL_HOME", place)
    monkeypatch.delenv("PONDPOOL_POND_MODE")
    said = pondpool("search", "a", expect=1).stderr
    assert place in said and complaint in said and "PONDPOOL_HOME" in said


def test_closed_streams_are_no_failure(history):
    command = ["sh", "-c", '"$@" <&- 2>&-', "sh", *PONDPOOL, "search", "cone", "--json"]
    assert json.loads(subprocess.check_output(command))["hits"]


def test_a_locale_without_utf8_changes_nothing(tmp_path):
    home = tmp_path / "hé"
    write_session(home, "sé", ["Café kiln"])
    plain = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    env = os.environ | plain | {"HOME": str(home), "PONDPOOL_HOME": str(home / "pondpool")}
    assert pondpool_json("search", "café", env=env)["hits"][0]["session_id"] == "sé"
    assert pondpool_json("sql", "SELECT count(*) FROM fts('messages', 'kiln')", env=env)[
        "rows"
    ] == [[1]]


def test_json_can_carry_a_path_that_is_not_utf8(monkeypatch, tmp_path):
    folder = tmp_path / os.fsdecode(b"\xff")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    monkeypatch.delenv("PONDPOOL_HOME")
    assert pondpool_json("status")["places"]["cache"] == str(folder / "pondpool")


def test_an_unknown_config_key_is_named(config):
    config.places.config_file.parent.mkdir()
    config.places.config_file.write_text("sorces = []")
    assert "did you mean 'sources'" in pondpool("search", "a", expect=1).stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_a_terminal(name):
    from click.testing import CliRunner

    from pondpool.cli.main import cli

    shown = CliRunner().invoke(cli, [name, "--help"], terminal_width=78, prog_name="pondpool")
    assert shown.exit_code == 0
    assert max(map(len, shown.output.splitlines())) <= 80


def test_a_search_loads_nothing_heavy(history):
    script = (
        "import json, sys; from pondpool.cli.main import cli;"
        "cli(['search', 'kiln'], standalone_mode=False); print(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    ours = {f"pondpool.engine.{name}" for name in ("read.briefs", "read.pages", "search.written")}
    assert not {"trio", "mcp", "rich", "numpy", *ours} & set(json.loads(output.splitlines()[-1]))


def test_a_slip_in_a_command_or_an_id_is_met_with_the_shells_own_names(home):
    assert "Did you mean 'search'?" in pondpool("serch", "kiln", expect=2).stderr
    assert "No such command" in pondpool("zzz", expect=2).stderr
    assert "`pondpool search` gives valid ids" in pondpool("message", "nope", expect=1).stderr
