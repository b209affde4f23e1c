"""`pondpool resume`, up to the client's door. `tests/clients` has the real clients."""

import json
import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from pondpool.cli.main import cli
from pondpool.harnesses.copies import Origin
from pondpool.recall.hand_off import MOST_BYTES
from tests.support.shell import pondpool
from tests.work.coding import Coding

ROOTS = {"claude": ".claude/projects", "codex": ".codex/sessions", "pi": ".pi/agent/sessions"}


def run(*arguments, expect=0):
    done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done


def ask(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def hand(home, session, client, *more):
    """Give the copy's id and its file."""
    copy = ask("resume", session, "--in", client, *more)["session_id"]
    [file] = (home / ROOTS[client]).rglob(f"*{copy}.jsonl")
    return copy, file


def archived(text):
    return ask("forget", "--matching", text, "--dry-run")["records"]


def say_in_pi(file, text):
    last = json.loads(file.read_text().splitlines()[-1])
    entry = {"type": "message", "id": f"own{len(text)}", "parentId": last["id"]}
    with file.open("a") as out:
        message = {"role": "user", "content": text}
        print(json.dumps(entry | {"timestamp": last["timestamp"], "message": message}), file=out)


@pytest.fixture
def firing(home):
    (folder := home / "the kiln's").mkdir()
    session = Coding(home, "firing", cwd=str(folder))
    session.user("Mend the askotter probe")
    session.run("go test ./... | tail", "--- FAIL: TestCone", failed=True)
    session.say("It reads low, saysalmon.", input_tokens=70, output_tokens=7)
    session.private = session.user("My neighbour is called Privatepuffin")
    session.say("Noted, with thanks.")
    return session


@pytest.mark.parametrize("client", ROOTS)
def test_a_copy_counts_once_and_goes_with_its_original(home, firing, client):
    before = ask("usage")["total"], ask("report", "--since", "2020-01-01")["briefs"]
    copies = [hand(home, firing.id, client) for _ in range(2)]
    assert copies[0][0] != copies[1][0]
    assert "Bash (failed) go test ./... | tail => --- FAIL: TestCone" in copies[0][1].read_text()
    for word in ("askotter", "saysalmon"):
        assert [hit["session_id"] for hit in ask("search", word)["hits"]] == [firing.id]
    assert (ask("usage")["total"], ask("report", "--since", "2020-01-01")["briefs"]) == before
    children = f"SELECT count(*) FROM sessions WHERE parent_session_id = '{firing.id}'"
    assert ask("sql", children)["rows"] == [[2]]
    run("forget", firing.id, "--yes")
    assert [archived(word) for word in ("askotter", "saysalmon", "with thanks")] == [0, 0, 0]


def test_a_hand_off_of_a_hand_off_has_both_and_keeps_what_is_its_own(home, firing):
    first, file = hand(home, firing.id, "pi")
    say_in_pi(file, "Now the ownowl")
    _, second = hand(home, first, "claude")
    text = second.read_text()
    assert [text.count(word) for word in ("saysalmon", "ownowl", "began in another")] == [1, 1, 1]
    run("forget", firing.id, "--yes")
    assert archived("saysalmon") == 0
    assert [hit["session_id"] for hit in ask("search", "ownowl")["hits"]] == [first]


def test_forgetting_a_message_ends_earlier_copies_but_not_later_ones(home, firing):
    hand(home, firing.id, "codex")
    _, unseen = hand(home, firing.id, "codex")
    aside = unseen.rename(home / "aside")
    run("forget", "--message", firing.private, "--yes")
    aside.rename(unseen)
    assert archived("Privatepuffin") == 0
    later, file = hand(home, firing.id, "pi")
    assert "Privatepuffin" not in file.read_text()
    assert "saysalmon" in hand(home, later, "claude")[1].read_text()


def test_forgetting_a_copy_leaves_the_original(home, firing):
    run("forget", hand(home, firing.id, "claude")[0], "--yes")
    assert len(ask("search", "askotter saysalmon")["hits"]) == 2


def test_a_long_session_gives_its_start_its_brief_and_its_end(home, firing):
    for number in range(60):
        firing.user(f"Step {number}.")
        firing.say("窑" * 2000)
        if number == 3:
            firing.edit("middle.go", "a", "b")
    firing.say("huge " * 100_000 + "lastlark")
    text = hand(home, firing.id, "claude")[1].read_text()
    assert len(text.encode()) < MOST_BYTES * 1.2
    assert all(word in text for word in ("askotter", "changed: middle.go", "Step 59.", "lastlark"))
    assert "Step 3." not in text


def test_a_codex_fork_brings_the_history_that_it_leaves_in_another_file(home):
    def rollout(name, day, text, **header):
        said = {"type": "message", "role": "user", "content": text}
        records = (
            ("session_meta", {"id": name, "cwd": str(home), **header}),
            ("response_item", said),
        )
        time = f"2026-03-0{day}T09:00:00Z"
        lines = (json.dumps({"timestamp": time, "type": t, "payload": p}) for t, p in records)
        (home / ".codex/sessions").mkdir(parents=True, exist_ok=True)
        (home / f".codex/sessions/rollout-{name}.jsonl").write_text("\n".join(lines) + "\n")

    rollout("elder", 1, "eldereel")
    rollout("fork", 2, "forkfinch", forked_from_id="elder", history_base={"thread_id": "elder"})
    text = hand(home, "fork", "pi")[1].read_text()
    assert text.index("eldereel") < text.index("forkfinch")
    run("forget", "elder", "--yes")
    assert archived("eldereel") == 0


def test_the_client_takes_over_in_the_folder_of_a_restored_session(home, firing):
    written = firing.path.read_bytes()
    run("sync")
    shutil.rmtree(home / ".claude/projects/kiln")
    (program := home / "claude").write_text('#!/bin/sh\necho "$PWD" "$@"; exit 7\n')
    program.chmod(0o700)
    path = {**os.environ, "PATH": str(home)}
    done = pondpool("resume", firing.id[:8], "--", "--model", "m", env=path, expect=7)
    assert done.stdout == f"{firing.cwd} --resume {firing.id} --model m\n"
    assert firing.path.read_bytes() == written


def test_a_subagent_resumes_as_its_parent_and_is_handed_off_as_itself(home, firing):
    child = Coding(home, "child", cwd=firing.cwd)
    child.path = firing.path.with_suffix("") / "subagents/agent-a1.jsonl"
    child.path.parent.mkdir(parents=True)
    child.user("Count the subsnail")
    assert ask("resume", f"{firing.id}/agent-a1")["command"] == ["claude", "--resume", firing.id]
    text = hand(home, f"{firing.id}/agent-a1", "pi")[1].read_text()
    assert "subsnail" in text
    assert "askotter" not in text
    run("forget", firing.id, "--yes")
    assert archived("subsnail") == 0


def test_a_missing_folder_or_client_is_named_before_anything_is_written(home, firing, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    assert "pi is not on PATH" in run("resume", firing.id, "--in", "pi", expect=1).stderr
    Path(firing.cwd).rmdir()
    assert "--folder" in run("resume", firing.id, "--in", "pi", "--print", expect=1).stderr
    assert not (home / ".pi").exists()
    printed = run("resume", firing.id, "--in", "pi", "--print", "--folder", home).stdout
    assert printed.startswith(f"cd {home} && pi --session ")


def test_codex_is_told_the_users_own_provider(home, firing):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text('\ufeffmodel_provider = "ollama"\r\n')
    header = hand(home, firing.id, "codex")[1].read_text().partition("\n")[0]
    assert json.loads(header)["payload"]["model_provider"] == "ollama"


def test_a_copy_of_a_chat_is_a_chat(home):
    origin = Origin("openclaw", "a chat", is_chat=True)
    copy = Coding(home, "copy", cwd=str(home))
    copy.user(f"{origin.label('Poor you.')}\nMy knee hurts")
    copy.say("Poor you.")
    run("--no-chats", "resume", copy.id, "--in", "pi", "--print", expect=1)
    again, _ = hand(home, copy.id, "pi")
    run("--no-chats", "session", again, expect=1)
    run("session", again)
