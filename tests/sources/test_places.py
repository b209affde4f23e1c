"""Where harnesses are looked for, and where their sessions' repositories and files are."""

from pathlib import Path

import pytest

from pondpool.config.repos import repo_on_disk
from pondpool.engine.sync.scan import misdirected
from pondpool.harnesses import load_harness
from pondpool.harnesses.file_uses import file_uses
from pondpool.registry import HARNESSES
from tests.sources.reading import read, write_lines
from tests.sources.samples import PATCH, asks, claude

WHOLE_PATCH = (
    "*** Begin Patch\n*** Add File: a.py\n+*** Add File: quoted.py\n*** Update File: b.py\n"
    "*** Move to: c.py\n*** Delete File: /etc/d e.py\n*** End Patch"
)


@pytest.mark.parametrize(
    ("harness", "environment", "roots"),
    [
        ("openclaw", {}, ["/h/.openclaw"]),
        ("openclaw", {"OPENCLAW_STATE_DIR": "~/state"}, ["/h/state"]),
        ("openclaw", {"OPENCLAW_HOME": "/o", "OPENCLAW_PROFILE": "work"}, ["/o/.openclaw-work"]),
        ("claude-code", {"CLAUDE_CONFIG_DIR": ""}, ["/h/.claude"]),
        ("claude-code", {"CLAUDE_CONFIG_DIR": "/c"}, ["/c"]),
        ("codex", {}, ["/h/.codex"]),
        ("codex", {"CODEX_HOME": "/c"}, ["/c"]),
        ("pi", {}, ["/h/.pi/agent/sessions"]),
        ("pi", {"PI_CODING_AGENT_DIR": "/p"}, ["/p/sessions"]),
        ("pi", {"PI_CODING_AGENT_DIR": "/p", "PI_CODING_AGENT_SESSION_DIR": "/s"}, ["/s"]),
        ("opencode", {"OPENCODE_DB": "opencode-dev.db"}, ["/h/.local/share/opencode"]),
        ("opencode", {"XDG_DATA_HOME": "/x", "OPENCODE_DB": "/d.db"}, ["/x/opencode", "/d.db"]),
    ],
)
def test_roots(harness, environment, roots):
    assert HARNESSES[harness].roots.find({"HOME": "/h"} | environment) == list(map(Path, roots))


@pytest.mark.parametrize("harness", HARNESSES)
def test_a_missing_root_has_no_units(home, harness):
    assert list(load_harness(harness).units(home / "absent")) == []


def test_subfolders_and_linked_work_trees_are_under_their_repository(home):
    repo, linked, module = home / "kiln", home / "kiln-glaze", home / "kiln/vendor"
    for folder in (repo / ".git/worktrees/glaze", linked / "src", module, home / ".git"):
        folder.mkdir(parents=True)
    (linked / ".git").write_text("gitdir: ../kiln/.git/worktrees/glaze\n")
    (module / ".git").write_text("gitdir: ../.git/modules/vendor\n")
    assert repo_on_disk(str(repo / "since/deleted")) == str(repo)
    assert repo_on_disk(str(module)) == str(module)
    assert repo_on_disk(str(home / "notes")) is None
    write_lines(home / "projects/p/s.jsonl", claude(asks("Hi", cwd=str(linked / "src"))))
    assert read("claude-code", home)["s"].facts.repo == str(repo.resolve())


@pytest.mark.parametrize(
    ("tool", "arguments", "uses"),
    [
        ("Read", {"file_path": "/a/b.py"}, [("/a/b.py", "read")]),
        ("MultiEdit", {"file_path": "../b.py"}, [("/srv/b.py", "edit")]),
        ("write", {"filePath": "C:\\work\\b.py"}, [("C:\\work\\b.py", "write")]),
        ("Grep", {"path": "b.py"}, []),
        ("read", {"path": ["b.py"]}, []),
        ("shell", {"command": ["apply_patch", PATCH], "workdir": "/w"}, [("/w/glaze.py", "edit")]),
        (
            "exec_command",
            {"cmd": f"cd sub && apply_patch <<E\n{PATCH}\nE"},
            [("/srv/kiln/sub/glaze.py", "edit")],
        ),
        ("exec", f"await tools.apply_patch({PATCH!r})", [("/srv/kiln/glaze.py", "edit")]),
        ("Bash", {"command": f"echo '{PATCH}'"}, []),
        (
            "apply_patch",
            WHOLE_PATCH,
            [
                ("/srv/kiln/a.py", "write"),
                ("/srv/kiln/b.py", "delete"),
                ("/srv/kiln/c.py", "write"),
                ("/etc/d e.py", "delete"),
            ],
        ),
    ],
)
def test_file_uses(tool, arguments, uses):
    assert [(use.path, use.action) for use in file_uses(tool, arguments, "/srv/kiln")] == uses


@pytest.mark.parametrize(
    ("harness", "variable"),
    [
        ("openclaw", "OPENCLAW_STATE_DIR"),
        ("openclaw", "OPENCLAW_HOME"),
        ("claude-code", "CLAUDE_CONFIG_DIR"),
        ("codex", "CODEX_HOME"),
        ("pi", "PI_CODING_AGENT_DIR"),
        ("opencode", "OPENCODE_DB"),
    ],
)
def test_a_variable_that_leads_nowhere_is_named(home, harness, variable):
    general = {"HOME": str(home), "XDG_DATA_HOME": str(home / "none"), "LANG": "C"}
    assert list(misdirected(harness, general)) == []
    environment = general | {variable: str(home / "typo")}
    [problem] = misdirected(harness, environment)
    assert variable in problem.message
    assert problem.location.startswith(str(home / "typo"))
    (home / "typo").mkdir()
    assert list(misdirected(harness, environment)) == []


@pytest.mark.parametrize("linked", ["main", "main/sessions"])
def test_an_agents_linked_folder_is_watched(home, linked):
    link = home / "agents" / linked
    link.parent.mkdir(parents=True)
    (home / "elsewhere").mkdir()
    link.symlink_to(home / "elsewhere")
    assert str(link) in [watch.folder for watch in load_harness("openclaw").watches(home)]
