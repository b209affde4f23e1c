import json
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from pondpool.cli.forget import command
from pondpool.contract.errors import RecallError
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.sync import sync, writer
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.sources.samples import meta, says, turn
from tests.store.histories import (
    answer,
    append,
    archived,
    derived,
    filler,
    line,
    rows,
    said,
    traces,
    transcript,
    uid,
)
from tests.support.history import START, write_session
from tests.support.shell import pondpool, pondpool_json

WORD = "quokkazork"
SECRET = f"the heron is called {WORD}"


def record(**fields):
    return json.dumps(fields).encode() + b"\n"


def forget(config, **wish):
    sync(config)
    made = plan(config, ForgetRequest(**wish))
    assert carry_out(config, made) == []
    return made


@pytest.fixture
def history(home):
    append(transcript(home, "other"), line("o", "heron", cwd="/work/application", second=900))
    return append(
        transcript(home, "s"),
        record(type="queue-operation", content=SECRET),
        line("secret", SECRET),
        record(type="last-prompt", lastPrompt=f"{SECRET}…"),
        answer("reply", "noted", second=60),
    )


@pytest.mark.parametrize(
    ("wish", "left"),
    [
        ({"session": "s"}, []),
        ({"project": "/work/app"}, []),
        ({"before": int(START.timestamp() + 30) * 1000}, ["noted"]),
        ({"before": int(START.timestamp() + 90) * 1000}, []),
        ({"message": uid("secret")}, ["noted"]),
        ({"matching": WORD.upper()}, ["noted"]),
    ],
)
def test_no_trace_is_left_and_nothing_comes_back(config, history, wish, left):
    reader = Catalog(config)  # as a running service's, which keeps the logs from being deleted
    sync(config)
    assert {"a block", "a message", "the index"} <= set(traces(config, WORD))
    assert reader.build != "empty"
    forget(config, **wish)
    assert (traces(config, WORD), said(config, "s")) == ([], left)

    append(history, record(type="last-prompt", lastPrompt=SECRET), line("new", "later", second=99))
    sync(config)
    history.write_bytes(history.read_bytes().replace(b"\n", b"\r\n"))
    sync(config)
    assert (traces(config, WORD), said(config, "s")) == ([], [*left, "later"])
    before = derived(config)
    assert verify(config, rebuild=True).faults == []
    assert (traces(config, WORD), derived(config)) == ([], before)
    assert said(config, "other") == ["heron"]


def test_the_other_records_keep_their_bytes_and_the_source_is_untouched(config, home):
    data = filler("s", range(150)) + line("secret", SECRET) + filler("s", range(150, 300))
    path = append(transcript(home, "s"), data)
    forget(config, matching=WORD)
    [kept] = archived(config, "s")
    pairs = zip(kept.splitlines(), data.splitlines(), strict=True)
    [husk] = [json.loads(now) for now, before in pairs if now != before]
    assert (husk["uuid"], husk["message"]) == (uid("secret"), {"role": "user"})
    assert path.read_bytes() == data
    path.touch()
    sync(config)
    assert archived(config, "s") == [kept]


@pytest.mark.parametrize(
    "data",
    [
        line(1, SECRET).replace(b"q", b"\\u0071"),
        b'{"broken": "' + SECRET.encode() + b"\n",
        line(1, SECRET)[:-3],
        record(type="custom-title", customTitle=SECRET),
        record(type="unknown", inner=json.dumps({"deep": SECRET})),
        answer(1, [{"type": "tool_use", "id": "c", "name": "Bash", "input": {WORD: 1}}]),
    ],
    ids=["escaped", "broken", "unfinished", "title", "JSON in JSON", "key of an argument"],
)
def test_matching_finds_the_text_wherever_it_hides(config, home, data):
    path = append(transcript(home, "s"), line(0, "heron"), data)
    assert [each.records for each in forget(config, matching=WORD).selections] == [1]
    path.touch()
    sync(config)
    assert (traces(config, WORD), said(config, "s")) == ([], ["heron"])
    assert b"uokkazork" not in archived(config, "s")[0]


def test_restore_leaves_out_what_was_forgotten(config, history, tmp_path):
    forget(config, matching=WORD)
    [file] = restore(config, "s", tmp_path / "a", all_generations=False).files
    assert Path(file).read_bytes() == answer("reply", "noted", second=60)
    forget(config, session="s")
    with pytest.raises(RecallError, match="has been forgotten"):
        restore(config, "s", tmp_path / "b", all_generations=False)


def test_matching_ignores_the_words_of_the_format(config, home):
    write_session(home, "s", ["hello"])
    sync(config)
    for word in ("text", "content", "user", "message"):
        assert plan(config, ForgetRequest(matching=word)).selections == []


def test_a_title_from_outside_the_records_goes_too(config, home):
    index = write_session(home, "s", ["hello"]).with_name("sessions.json")
    index.write_text(json.dumps({"agent:main:main": {"sessionId": "s", "label": SECRET}}))
    sync(config)
    assert rows(config, "SELECT title FROM session") == [(SECRET,)]
    forget(config, matching=WORD)
    write_session(home, "s", ["more"])
    sync(config)
    assert (traces(config, WORD), said(config, "s")) == ([], ["hello", "more"])


def test_a_message_goes_from_forks_old_and_new(config, home, history):
    append(transcript(home, "t"), history.read_bytes())
    forget(config, message=uid("secret"))
    append(transcript(home, "u"), line("secret", SECRET), line("u", "own"))
    sync(config)
    assert traces(config, WORD) == []
    assert (said(config, "t"), said(config, "u")) == (["noted"], ["own"])


@pytest.mark.parametrize("wish", [{}, {"matching": WORD}])
def test_a_fork_loses_its_copies_and_keeps_its_own(config, home, history, wish):
    sync(config)
    append(transcript(home, "t"), history.read_bytes(), line("own", "own", second=99))
    made = forget(config, session="s", **wish)
    assert (traces(config, WORD), said(config, "t")[-1]) == ([], "own")
    assert ("session", "t") in [(remnant.kind, remnant.name) for remnant in made.remains]


def test_forgetting_a_fork_spares_the_originals_and_names_them(config, home, history):
    sync(config)
    append(transcript(home, "t"), history.read_bytes(), line("own", "own", second=99))
    made = forget(config, session="t")
    assert ("session", "s") in [(remnant.kind, remnant.name) for remnant in made.remains]
    assert verify(config, rebuild=True).faults == []
    assert (said(config, "s"), said(config, "t")) == ([SECRET, "noted"], [])
    assert rows(config, "SELECT count(copy_of), sum(output_tokens) FROM message") == [(0, 5)]


def test_a_session_takes_its_subagents_along(config, home, history):
    folder = history.with_suffix("") / "subagents"
    folder.mkdir(parents=True)
    append(folder / "agent-1.jsonl", line("task", f"find {WORD}"))
    forget(config, session="s")
    assert traces(config, WORD) == []


def test_what_remains_is_listed(config, history, tmp_path):
    append(history, answer("quote", f"you said: {SECRET}!", second=70))
    append(transcript(history.parents[3], "stranger"), line("pasted", f"she wrote: {SECRET}"))
    sync(config)
    backup(config, tmp_path / "a copy")
    (aside := config.places.data / "archive.damaged-1").touch()
    made = forget(config, message=uid("secret"))
    assert [(remnant.kind, remnant.name) for remnant in made.remains] == [
        ("source", str(history)),
        ("backup", str(tmp_path / "a copy")),
        ("damaged archive", str(aside)),
        ("message", uid("quote")),
        ("message", uid("pasted")),
    ]


def test_an_id_that_two_sessions_use_must_be_narrowed(config, home):
    for agent in ("main", "other"):
        write_session(home, "s", [f"for {agent}"], key=f"agent:{agent}:main")
    sync(config)
    for wish in (ForgetRequest(session="s"), ForgetRequest(message="s-m1")):
        with pytest.raises(RecallError, match="s@main, s@other"):
            plan(config, wish)
    forget(config, session="s@other", message="s-m1")
    assert said(config, "s") == ["for main"]


def test_the_next_sync_finishes_a_forget_that_was_cut_short(config, history, monkeypatch):
    sync(config)
    made = plan(config, ForgetRequest(matching=WORD))
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(writer.index, "erase", lambda *_: 1 / 0)
        carry_out(config, made)
    assert "the index" in traces(config, WORD)
    sync(config)
    assert traces(config, WORD) == []


def test_a_reader_in_the_log_is_reported_and_outwaited(config, history, monkeypatch):
    monkeypatch.setattr(writer, "_READERS_PATIENCE_MS", 10)
    sync(config)
    made = plan(config, ForgetRequest(matching=WORD))
    with closing(Catalog(config)) as reader:
        with reader.snapshot():
            assert [remnant.kind for remnant in carry_out(config, made)] == ["log"]
        sync(config)
        assert traces(config, WORD) == []


def test_the_command_erases_only_when_told_to(config, history):
    assert "--yes" in pondpool("forget", "s", expect=2, input="").stderr
    shown = pondpool_json("forget", "--matching", "-", "--dry-run", input=f"{WORD}\n")
    assert (shown["messages"], shown["records"], shown["dry_run"]) == (1, 3, True)
    assert traces(config, WORD)
    output = pondpool("forget", "--before", "2026-03-02T09:00:30Z", "--yes").stdout
    assert "Erased 1 message" in output
    assert str(history) in output
    assert traces(config, WORD) == []
    assert "whole path" in pondpool("forget", "--project", "app", "--yes").stderr
    assert "not found" in pondpool("forget", "nonesuch", "--yes", expect=1).stderr


@pytest.mark.parametrize(
    "arguments",
    [[], ["s", "--matching", ""], ["--project", " "], ["--matching", "a"], ["--before", "soon"]],
)
def test_a_slip_of_the_hand_erases_nothing(arguments):
    assert CliRunner().invoke(command, [*arguments, "--yes"]).exit_code == 2


def test_a_common_word_takes_only_its_own_echoes_with_it(config, home):
    title = record(type="custom-title", customTitle="How to continue the migration")
    echo = record(type="last-prompt", lastPrompt="continue")
    append(transcript(home, "s"), line(1, "start"), line(2, "continue", second=1), echo, title)
    made = forget(config, message=uid(2))
    assert ("record", "s, line 4") in [(remnant.kind, remnant.name) for remnant in made.remains]
    [kept] = archived(config, "s")
    assert kept.endswith(title)
    assert kept.count(b"continue") == 1


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (record(type="unknown", card=4111222233334444), "4111222233334444"),
        (record(type="unknown", answers={f"Is it {WORD}?": "yes"}), WORD),
        (record(type="unknown", seen={"tok_4f9a7c21": True}), "tok_4f9a7c21"),
        (line(1, "the  door\ncode"), "the door code"),
        (line(1, "cafe\u0301 noir"), "caf\u00e9 noir"),
    ],
)
def test_matching_finds_numbers_keys_and_other_spellings(config, home, data, text):
    append(transcript(home, "s"), line(0, "start"), data)
    forget(config, matching=text)
    assert archived(config, "s")[0].splitlines()[1].startswith(b'{"forgotten_by"')


@pytest.mark.parametrize("text", ["bob", "100", "content"])
def test_matching_spares_base64_counts_and_field_names(config, home, text):
    thinking = {"type": "thinking", "thinking": "hm", "signature": "xQ7" * 40 + "BoB" + "Zk" * 40}
    append(transcript(home, "s"), answer("a", [thinking]))
    sync(config)
    assert plan(config, ForgetRequest(matching=text)).selections == []


def test_resuming_a_forgotten_session_in_a_new_file_brings_nothing_back(config, home):
    append(transcript(home, "s"), line(1, SECRET))
    forget(config, session="s")
    append(transcript(home, "resumed"), line(1, SECRET), line(2, "later", second=9))
    sync(config)
    assert (traces(config, WORD), said(config, "resumed")) == ([], ["later"])


@pytest.mark.parametrize(
    "wish",
    [
        {"project": "/work/app"},
        {"before": int(START.timestamp() + 30) * 1000},
        {"session": "s", "before": int(START.timestamp() + 30) * 1000},
        {"project": "/work/app", "matching": WORD},
    ],
)
def test_a_later_fork_brings_nothing_back(config, home, history, wish):
    forget(config, **wish)
    append(transcript(home, "t"), line("secret", SECRET), line("t", "own", second=99))
    sync(config)
    assert (traces(config, WORD), said(config, "t")) == ([], ["own"])


def test_copies_go_from_forks_in_other_projects(config, home):
    own = line(3, "own", cwd="/other", second=9)
    shared, secret = line(1, "shared"), line(2, SECRET, second=1)
    append(transcript(home, "s"), shared, secret)
    sync(config)
    append(transcript(home, "t", "-other"), line(1, "shared", cwd="/other"), own)
    forget(config, project="/work/app")
    append(transcript(home, "u"), shared, secret)
    assert verify(config, rebuild=True).faults == []
    assert (traces(config, WORD), said(config, "t")) == ([], ["own"])


def test_the_same_words_later_in_one_turn_are_no_copy(config, home):
    again = says("assistant", "Running the tests.")
    entries = [meta("s"), turn(1), again, again | {"timestamp": "2026-03-02T09:01:00Z"}]
    path = home / ".codex" / "sessions" / "s.jsonl"
    path.parent.mkdir(parents=True)
    append(path, *(record(**entry) for entry in entries))
    forget(config, before=int(START.timestamp() + 30) * 1000)
    assert said(config, "s") == ["Running the tests."]


def test_matching_erases_atoms_and_summaries_of_sessions_that_are_not_archived(home, tmp_path):
    listed = home / ".openclaw" / "sessions" / "ghost.json"
    listed.parent.mkdir(parents=True)
    listed.write_text(json.dumps({"atoms": [SECRET, "another tip"]}))
    pondpool("atoms", "extract", "ghost")
    messages = tmp_path / "messages.json"
    messages.write_text(json.dumps([{"role": "user", "content": f"{WORD} " * 60}] * 30))
    pondpool("compact", messages, "--budget", 9000, "--session-id", "ghost")
    for option in "--dry-run", "--yes":
        assert (tmp_path / "ghost.clawmind.md").exists()
        erased = pondpool_json("forget", "--matching", WORD, option)
        assert (erased["atoms"], erased["summaries"]) == (1, 1)
    assert not (tmp_path / "ghost.clawmind.md").exists()
    [again] = pondpool_json("atoms", "extract", "ghost")["sessions"]
    assert [atom["text"] for atom in again["atoms"]] == ["another tip"]
