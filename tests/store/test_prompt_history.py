"""A prompt that only `history.jsonl` holds is found. One that a transcript holds counts once."""

import json
import shutil

import pytest

from pondpool.config import load_config
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import answer, append, derived, line, rows, said, traces, transcript, uid
from tests.store.sides import forget, hits, type_prompt

PASTE = {"1": {"id": 1, "type": "text", "content": "line one of the log\nline two puffin"}}


def test_a_pruned_session_is_one_of_prompts_alone(config, home, tmp_path):
    type_prompt(home, "old", "See [Pasted text #1 +2 lines] and switch", pastedContents=PASTE)
    for second, command in enumerate(["/clear", "/model opus"], 1):
        type_prompt(home, "old", command, second=second)
    type_prompt(home, "idle", "/exit")
    assert hits(config, "puffin", project="/work/app") == [("old", "user")]
    assert rows(config, "SELECT session_id, messages, deleted, gone FROM session") == [
        ("old", 1, 1, 1)
    ]
    restored = restore(config, "old", tmp_path)
    assert "cannot be resumed" in restored.missing[0]
    assert b"puffin" in (tmp_path / "old.prompts").read_bytes()


def test_each_prompt_counts_once_while_the_two_files_take_turns(config, home):
    path = transcript(home, "s1")
    steps = [
        lambda: type_prompt(home, "s1", "Fire the kiln"),
        lambda: append(path, line("a", "Fire the kiln")),
        lambda: type_prompt(home, "s1", "/btw what is a cone", second=2),
        lambda: type_prompt(home, "s1", "/review the glaze", second=3),
        lambda: append(path, answer("b", "Firing", second=4)),
        lambda: append(path, line("c", "<command-args>the glaze</command-args>", second=5)),
        lambda: type_prompt(home, "s1", "[Pasted text #1] why?", second=6, pastedContents=PASTE),
        lambda: append(path, line("d", f"{PASTE['1']['content']} why?", second=6)),
    ]
    for step in steps:
        step()
        assert hits(config, "kiln") == [("s1", "user")]
    assert (
        hits(config, "glaze") == hits(config, "puffin") == hits(config, "cone") == [("s1", "user")]
    )
    assert said(config, "s1")[4:] == ["/btw what is a cone"]
    live = derived(config)
    assert not verify(config).repaired
    verify(config, rebuild=True)
    assert derived(config) == live
    path.unlink()
    sync(config)
    assert rows(config, "SELECT deleted, messages FROM session") == [(1, 5)]


@pytest.mark.parametrize(
    "saved", [bytes, lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")]
)
def test_a_trimmed_torn_or_broken_history_loses_and_doubles_nothing(saved, config, home):
    path = type_prompt(home, "old", "one")
    type_prompt(home, "old", "two", second=1)
    sync(config)
    path.write_bytes(saved(path.read_bytes().partition(b"\n")[2] + b"{broken\n"))
    whole = type_prompt(home, "old", "three", second=2).read_bytes()
    path.write_bytes(whole[:-20])
    assert [problem.line for problem in sync(config).problems] == [2]
    path.write_bytes(whole)
    sync(config)
    assert said(config, "old") == ["one", "two", "three"]


def test_lines_that_name_no_session_are_compared_with_their_project(config, home):
    append(transcript(home, "s1"), line("a", "The secret of the salt glaze is soda"))
    type_prompt(home, None, "The secret of the salt glaze is soda")
    type_prompt(home, None, "An older wish", second=-500)
    assert hits(config, "soda") == [("s1", "user")]
    assert len(hits(config, "wish")) == 1
    forget(config, session="s1")
    assert not traces(config, "soda")
    assert len(hits(config, "wish")) == 1


@pytest.mark.parametrize(
    "request_",
    [{"session": "s1"}, {"message": uid("a")}, {"matching": "PUFFIN"}, {"project": "/work"}],
)
def test_the_copy_in_the_history_is_forgotten_too(request_, config, home):
    append(transcript(home, "s1"), line("a", f"Why {PASTE['1']['content']}"))
    type_prompt(home, "s1", "Why [Pasted text #1 +2 lines]", pastedContents=PASTE)
    sync(config)
    assert [len(each.messages) for each in forget(config, **request_).selections] == [1]
    assert not traces(config, "puffin")
    shutil.rmtree(config.places.data)
    type_prompt(home, "s1", "A later wish", second=60)
    assert hits(config, "wish") == [("s1", "user")]
    assert not traces(config, "puffin")


def test_an_excluded_project_stays_out_even_where_a_line_names_no_folder(home, monkeypatch):
    type_prompt(home, "c1", "clientword", project="/work/client")
    type_prompt(home, "c2", "ownword")
    (home / ".codex" / "sessions").mkdir(parents=True)
    for session, cwd in (("x1", "/work/client"), ("x2", "/work/app"), ("x3", None)):
        entry = {"session_id": session, "ts": 1780000000, "text": f"{session}word"}
        append(home / ".codex" / "history.jsonl", json.dumps(entry).encode() + b"\n")
        if cwd:
            header = {"type": "session_meta", "payload": {"id": session, "cwd": cwd}}
            (home / ".codex" / "sessions" / f"{session}.jsonl").write_text(
                json.dumps(header) + "\n"
            )
    monkeypatch.setenv("PONDPOOL_ARCHIVE_EXCLUDE_PROJECTS", '["/work/client"]')
    config = load_config()
    sync(config)
    assert rows(config, "SELECT session_id FROM session ORDER BY 1") == [("c2",), ("x2",)]
    monkeypatch.delenv("PONDPOOL_ARCHIVE_EXCLUDE_PROJECTS")
    assert hits(load_config(), "x3word") == [("x3", "user")]
