import json

import pytest

from tests.atoms.sessions import ERROR, FIX, write_fix
from tests.support.history import copy_data
from tests.support.shell import pondpool, pondpool_json


def texts(*arguments):
    return [atom["text"] for atom in pondpool_json("atoms", *arguments)["atoms"]]


def list_atoms(home, session_id, content):
    file = home / ".openclaw" / "sessions" / f"{session_id}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def test_extract_search_and_forget(home):
    write_fix(home, "s1")
    write_fix(home, "s2", finished=False, key="agent:ops:main")
    assert "1 atom from 2 sessions; 1 scored below 0.7" in pondpool("atoms", "extract").stdout
    (atom,) = pondpool_json("atoms", "search", ERROR)["atoms"]
    assert FIX in atom["text"]
    assert "pnpm publish" in pondpool("message", atom["message_id"]).stdout

    assert texts("list", "--agent", "ops") == []
    assert "below the minimum" in pondpool("atoms", "extract", "s2").stdout
    assert FIX in pondpool("atoms", "extract", "s2", "--score", 0.9).stdout
    assert texts("list", "--agent", "ops") == [atom["text"]]

    pondpool("atoms", "forget", atom["id"], expect=1, input="n\n")
    assert pondpool_json("atoms", "forget", atom["id"], "--yes") == {"erased": 1}
    assert "No atoms found" in pondpool("atoms", "list").stdout


def test_forgetting_a_session_erases_its_atoms_and_its_summary(home, tmp_path):
    write_fix(home, "s1")
    pondpool("atoms", "extract", "s1")
    file = tmp_path / "messages.json"
    file.write_text(json.dumps([{"role": "user", "content": "words " * 100}] * 30))
    pondpool("compact", file, "--budget", 9000, "--session-id", "s1")
    assert (tmp_path / "s1.clawmind.md").exists()
    pondpool("forget", "s1", "--yes")
    assert texts("list") == []
    assert not (tmp_path / "s1.clawmind.md").exists()


def test_the_start_of_a_sessions_id_will_do_if_it_names_only_one(home):
    for name in ("0a1b2c3d-one", "0a1b2c3d-two"):
        list_atoms(home, name, {"atoms": [f"a tip of {name}"]})
    pondpool("atoms", "extract", "0a1b2c3d-one", "0a1b2c3d-two")
    assert texts("list", "--session", "0a1b2c3d-o") == ["a tip of 0a1b2c3d-one"]
    forget = ("atoms", "forget", "--yes", "--session")
    assert "several sessions" in pondpool(*forget, "0a1b2c3d", expect=1).stderr
    pondpool(*forget, "0a1b2c3d-t")
    assert texts("list") == ["a tip of 0a1b2c3d-one"]


def test_listed_atoms_are_taken_too(home):
    write_fix(home, "s1")
    list_atoms(home, "s1", {"atoms": ["one\x1b[2J", {"text": "two"}, {"other": 3}, " ", None]})
    assert "\x1b" not in pondpool("atoms", "extract", "s1").stdout
    assert texts("list")[1:] == ["two", "one\x1b[2J"]

    list_atoms(home, "unarchived", {"atoms": ["three"]})
    pondpool("atoms", "extract", "unarchived")
    assert texts("search", "three") == ["three"]
    assert pondpool_json("atoms", "assign", "ops") == {"assigned": 1}
    assert texts("list", "--agent", "ops") == ["three"]


def test_an_id_cannot_lead_out_of_the_folder(home):
    list_atoms(home, "../outside", {"atoms": ["leaked"]})
    assert "not_found" in pondpool("atoms", "extract", "../outside", "--score", 1, expect=1).stderr


@pytest.mark.parametrize("content", ["{broken", "[]", '{"atoms": "one"}'])
def test_an_unreadable_list_is_named(home, content):
    write_fix(home, "s1")
    list_atoms(home, "s1", content)
    assert "s1.json" in pondpool("atoms", "extract", "s1", expect=1).stderr


@pytest.mark.parametrize(
    "arguments", [["extract", "--score", "nan"], ["forget"], ["assign", "a:b"]]
)
def test_wrong_usage(arguments):
    pondpool("atoms", *arguments, expect=2)


def test_real_sessions_give_atoms_free_of_their_owners_paths(home, shared):
    for harness in "pi", "claude-code", "codex":
        copy_data(shared / "public" / harness, home)
    pondpool("atoms", "extract")
    found = texts("list")
    assert sum("fails with" in text for text in found) >= 10
    assert not [text for text in found if "/Users/" in text or "/home/" in text]
