"""A harness is one module and one record, and the module loads only where it has history."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pondpool
from pondpool.harnesses import FORMATS, load_harness
from pondpool.registry import HARNESSES, resume_command
from tests.sources.reading import write_lines
from tests.support.history import write_session

KILN_RECORD = 'HarnessInfo("kiln", first_of("$KILN_HOME", "~/.kiln"), resume="kiln -r {id}"),'
KILN_MODULE = """
from pondpool.contract.rows import Part
from pondpool.harnesses.events import Message
from pondpool.harnesses.json_parser import JsonParser
from pondpool.harnesses.jsonl import JsonlHarness
from pondpool.harnesses.values import string


class KilnParser(JsonParser):
    def read(self, entry):
        self.work_in(entry.get("folder"))
        time, said = self.clock(entry.get("at")), Part("text", string(entry.get("said")))
        self.events.append(Message(self.positional_id(), "user", time, (said,)))


class Kiln(JsonlHarness):
    name = "kiln"
    parser_type = KilnParser


HARNESS = Kiln()
"""


def python(*arguments, cwd=None):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", sorted(FORMATS))
def test_each_record_has_its_module(name):
    assert load_harness(name).name == name


def test_a_harness_that_is_not_installed_is_not_imported(home):
    write_session(home, "s1", ["Fire the kiln."])
    modules = python(
        "-c",
        "import sys; from pondpool.config import load_config;"
        "from pondpool.engine.sync import sync;"
        "from pondpool.engine.sync.scan import watches;"
        "assert sync(load_config()).messages; watches(load_config()); print(*sys.modules)",
    ).split()
    loaded = [n for n in HARNESSES if f"pondpool.harnesses.{n.replace('-', '_')}" in modules]
    assert loaded == ["openclaw"]


def test_a_plain_harness_is_one_file_and_one_line(tmp_path, monkeypatch):
    package = shutil.copytree(Path(pondpool.__file__).parent, tmp_path / "fork" / "pondpool")
    (package / "harnesses" / "kiln.py").write_text(KILN_MODULE)
    registry = package / "registry" / "records.py"
    registry.write_text(registry.read_text().replace("ALL = (\n", f"ALL = (\n{KILN_RECORD}\n"))
    for folder in ("/srv/open", "/srv/private"):
        entry = {"folder": folder, "at": 1_772_442_000, "said": f"Glaze in {folder}."}
        write_lines(tmp_path / "history" / f"{Path(folder).name}.jsonl", [entry])
    monkeypatch.setenv("KILN_HOME", str(tmp_path / "history"))
    monkeypatch.setenv("PONDPOOL_ARCHIVE_EXCLUDE_PROJECTS", "/srv/private")

    def run(*arguments):
        return python("-m", "pondpool", *arguments, cwd=package.parent)

    found = run("search", "glaze", "--source", "kiln")
    assert "Glaze in /srv/open." in found
    assert "private" not in found
    assert "cd /srv/open && kiln -r open" in run("session", "open", "--json")
    assert "kiln, openclaw" in run("search", "--help")


@pytest.mark.parametrize(
    ("session", "command"),
    [
        (("codex", "{key} 1", "/a b", "/a b"), "cd '/a b' && codex resume '{key} 1'"),
        (("pi", "s1", "/a", None), "pi --session s1"),
        (("openclaw", "s1", "agent:main:main", "/w"), "openclaw tui --session agent:main:main"),
        (("openclaw", "s1", "agent:main", "/w"), None),
        (("codex/subagent", "s1", "/a", "/a"), None),
        (("codex", "--yolo", "/a", "/a"), None),
    ],
)
def test_resume_commands(session, command):
    assert resume_command(*session) == command
