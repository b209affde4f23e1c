"""What users and their programs see, pinned in the files beside this one.

A change to them is a change to the product. `UPDATE_GOLDEN=1 pytest tests/golden` writes them anew.
"""

import json
import os
import re
from pathlib import Path

import click
import msgspec
import pytest

import pondpool as package
import pondpool.pool
from pondpool.cli.main import cli
from pondpool.config.settings import Settings
from tests.service.fronts import Mcp, Serve, configure
from tests.support.history import assistant, result, user, write_session
from tests.support.shell import pondpool as run
from tests.support.shell import pondpool_json

CALLS = [
    ("pond_search", {"query": "kiln"}),
    ("pond_search", {"query": "kiln", "sort_by": "recency", "limit": 1}),
    ("pond_search", {"query": "thermocouple", "role": "tool"}),
    ("pond_search", {"query": "zeppelin"}),
    ("pond_search", {"sort_by": "recency"}),
    ("pond_search", {"file": "schedule.txt"}),
    ("pond_search", {"query": "kiln", "limit": "many"}),
    ("pond_search", {"query": "kiln", "colour": "red"}),
    ("pond_search", {}),
    ("pond_get_session", {"id": "firing"}),
    ("pond_get_session", {"id": "firing", "limit": 1, "from": "end"}),
    ("pond_get_session", {"session_id": "firing", "outline": True}),
    ("pond_get_session", {"id": "firing-m4"}),
    ("pond_get_session", {"id": "firing", "tools": "calls"}),
    ("pond_get_session", {"id": "firing", "brief": True}),
    ("pond_search", {"brief": True}),
    ("pond_get_session", {"id": "nothing"}),
    ("pond_get_message", {"id": "firing-m2"}),
    ("pond_get_message", {"id": "firing-m3", "context_before": 1, "context_after": 0}),
    ("pond_sql", {"query": "SELECT role, count(*) AS n FROM messages GROUP BY 1"}),
    ("pond_sql", {"sql": "SELECT session_id FROM sessions ORDER BY 1", "format": "ndjson"}),
    ("pond_sql", {"query": "DELETE FROM sessions"}),
]
COMMANDS = [
    ("search", "kiln"),
    ("search", "--file", "schedule.txt"),
    ("session",),
    ("session", "firing"),
    ("message", "firing-m2"),
    ("sql", "SELECT table_name, column_name FROM information_schema.columns"),
    ("usage",),
    ("brief", "firing"),
    ("report", "--since", "2026-03-02"),
    ("why", "1a2b3c4"),
    ("sync",),
    ("verify",),
    ("status",),
    ("forget", "glazing", "--dry-run"),
]


@pytest.fixture
def history(home):
    read = ("c1", "read", {"path": "/srv/schedule.txt"})
    answer = assistant("I will look.", thinking="The schedule may say.", call=read)
    messages = [
        user("Why did the kiln stall?\nnote: it was cold"),
        answer | {"usage": {"input": 120, "output": 30}},
        result("c1", "read", "thermocouple open at 900 C", failed=True),
        assistant("The kiln lost its probe."),
    ]
    write_session(home, "firing", messages, key="agent:main:main")
    write_session(
        home, "glazing", ["Which glaze suits the kiln?", "Celadon."], key="agent:art:main"
    )
    run("sync")


def assert_pinned(name, text):
    path = Path(__file__).with_name(name)
    if os.environ.get("UPDATE_GOLDEN"):
        path.write_text(text)
    assert text == path.read_text()


def fields(value, path=""):
    """The path of every field in a JSON value."""
    if isinstance(value, dict):
        return {path}.union(*(fields(inner, f"{path}.{key}") for key, inner in value.items()))
    if isinstance(value, list):
        return {path}.union(*(fields(inner, f"{path}[]") for inner in value))
    return {path}


@pytest.mark.parametrize("front", ["plain", "gateway"])
def test_the_tools_schemas(front):
    configure("[atoms]\nenabled = true\n")
    with Mcp(*["--gateway"] * (front == "gateway")) as mcp:
        mcp.send({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        tools = mcp.receive()["result"]["tools"]
    assert_pinned(f"tools-{front}.json", json.dumps(tools, indent=1, sort_keys=True) + "\n")


def test_the_tools_layouts(history):
    with Mcp("--chats") as mcp:
        answers = [
            f"=== {tool} {json.dumps(given)}\n{mcp.call(tool, given)}\n" for tool, given in CALLS
        ]
    assert_pinned("layouts.txt", re.sub(r"in \d+ ms", "in N ms", "\n".join(answers)))


def test_each_commands_help():
    def pages(command, context):
        yield command.get_help(context) + "\n"
        for name in command.list_commands(context) if isinstance(command, click.Group) else ():
            inner = command.get_command(context, name)
            yield from pages(inner, click.Context(inner, context, name))

    top = click.Context(cli, None, "pondpool", terminal_width=80, **cli.context_settings)
    assert_pinned("help.txt", "\n".join(pages(cli, top)))


def test_the_commands_json(history):
    shapes = (
        f"{' '.join(words)}\n"
        + "".join(f"  {field}\n" for field in sorted(fields(pondpool_json(*words))) if field)
        for words in COMMANDS
    )
    columns = pondpool_json(*COMMANDS[5])["rows"]
    assert_pinned("json.txt", "".join(shapes))
    assert_pinned("sql-columns.txt", "".join(f"{table}.{column}\n" for table, column in columns))


def test_the_metrics_names(history):
    with Serve() as serve:
        serve.call("pond_search", {"query": "kiln"})
        metrics = serve.http("GET", "/metrics")[1]
    names = re.findall(r"^# TYPE (pondpool_.*\n)", metrics, re.MULTILINE)
    assert_pinned("metrics.txt", "".join(sorted(names)))


def test_the_config_keys_and_their_defaults():
    assert_pinned(
        "config.json",
        msgspec.json.format(msgspec.json.encode(Settings(), order="sorted")).decode() + "\n",
    )


def test_the_exported_names():
    names = (
        f"{module.__name__}.{name}\n"
        for module in (package, pondpool.pool)
        for name in module.__all__
    )
    assert_pinned("exports.txt", "".join(names))
