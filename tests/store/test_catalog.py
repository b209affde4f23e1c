"""What is derived: owners, forks, usage, labels, and redaction."""

import json
from contextlib import closing
from datetime import timedelta

import pytest

from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.catalog import schema
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.writer import check
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.stats import stats
from pondpool.engine.upkeep.verify import verify
from pondpool.harnesses.claude_code.parser import ClaudeCodeParser
from pondpool.harnesses.events import Facts
from pondpool.policy.redaction import MASK
from tests.store.histories import (
    answer,
    append,
    archived,
    derived,
    line,
    rows,
    said,
    tamper,
    traces,
    transcript,
    uid,
)
from tests.support.history import START, write_session


def build(config):
    with closing(Catalog(config)) as catalog:
        return catalog.build


def test_a_reader_starts_empty_and_follows_imports_and_rebuilds(config, home):
    catalog = Catalog(config)
    seen = []

    def look():
        with catalog.snapshot():
            found = catalog.db.execute("SELECT text_id, slot FROM message").fetchall()
            seen.append((catalog.version, [catalog.parts(*row)[0].text for row in found]))

    look()
    for word in ("one", "two"):
        append(transcript(home, "s"), line(word, word))
        sync(config)
        look()
    verify(config, rebuild=True)
    look()
    assert [texts for _, texts in seen] == [[], ["one"], ["one", "two"], ["one", "two"]]
    assert len({version for version, _ in seen}) == 4


def test_a_snapshot_holds_still_while_a_writer_commits(config, home):
    path = append(transcript(home, "s"), line(1, "one"))
    sync(config)
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        append(path, line(2, "two"))
        assert sync(config).messages == 1
        [row] = catalog.db.execute("SELECT text_id, slot FROM message")
        assert catalog.parts(*row)[0].text == "one"


def test_equal_ids_of_two_agents_or_harnesses_stay_apart(config, home):
    write_session(home, "same", ["for main"])
    write_session(home, "same", ["for other"], key="agent:other:main")
    append(transcript(home, "same"), line(1, "for claude"))
    sync(config)
    assert sorted(rows(config, "SELECT project, messages FROM session")) == [
        ("/work/app", 1),
        ("agent:main:main", 1),
        ("agent:other:main", 1),
    ]


def test_a_key_that_is_learnt_late_makes_new_rows_and_is_never_lost(config, home):
    index = write_session(home, "s", ["hello"], key="agent:main:x").with_name("sessions.json")
    listed = index.read_text()
    index.write_text("{}")
    sync(config)
    [(first, project)] = rows(config, "SELECT id, project FROM session")
    assert project == "agent:main"
    for text in (listed, "{}"):
        index.write_text(text)
        sync(config)
        assert rows(config, "SELECT id > ?, project FROM session", first) == [(1, "agent:main:x")]
    assert rows(config, "SELECT count(*) FROM retired") == [(1,)]


def test_a_parent_key_names_the_session_that_was_current(config, home):
    hour = timedelta(hours=1)
    key = "agent:main:subagent:1"
    write_session(home, "child", ["task"], key=key, parent="agent:main:main", start=START + hour)
    sync(config)
    for name, hours in [("older", -5), ("parent", 0), ("newer", 2)]:
        write_session(home, name, ["hello"], start=START + hours * hour)
    sync(config)
    sql = "SELECT session_id, parent_session_id FROM session WHERE parent_session_id NOTNULL"
    assert rows(config, sql) == [("child", "parent")]


def test_a_response_in_several_lines_counts_once_with_its_last_report(config, home):
    for n, output in enumerate([1, 7, 30]):
        append(transcript(home, "s"), answer(n, f"part {n}", response="r", output=output))
        sync(config)
    sql = "SELECT count(output_tokens), sum(input_tokens), sum(output_tokens) FROM message"
    assert rows(config, sql) == [(1, 100, 30)]


@pytest.mark.parametrize("first", ["parent", "fork"])
def test_the_elder_session_holds_the_originals_whichever_is_read_first(config, home, first):
    common = line("q", "question", second=5) + answer("a", "reply", second=6)
    files = {
        "parent": line("p", "opening") + common,
        "fork": common + answer("f", "more", second=9),
    }
    for name in sorted(files, key=first.__ne__):
        append(transcript(home, name), files[name])
        sync(config)
    assert rows(
        config,
        "SELECT session_id, count(copy_of), sum(output_tokens) FROM message m"
        " JOIN session s ON s.id = m.session GROUP BY 1",
    ) == [("fork", 2, 5), ("parent", 0, 5)]
    with closing(Catalog(config)) as catalog:
        assert check(config, catalog) == []


def call(name, call_id, tool, **arguments):
    return answer(name, [{"type": "tool_use", "id": call_id, "name": tool, "input": arguments}])


def outcome(name, call_id, text, *, failed):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": failed}
    return line(name, [block])


@pytest.mark.parametrize("in_steps", [False, True])
def test_later_records_amend_earlier_rows(config, home, in_steps):
    lines = [
        line("start", "the   first\nprompt"),
        answer("ok", "fine", parent="start"),
        line("wrong", "abandoned", parent="ok"),
        line("right", "kept", parent="ok"),
        call("plan", "c1", "ExitPlanMode", plan="use pnpm"),
        outcome("verdict", "c1", "User has approved your plan.", failed=False),
        call("read", "c2", "Read", file_path="/work/app/a.py"),
        call("edit", "c3", "Edit", file_path="/work/app/b.py"),
        outcome("failure", "c3", "no such text", failed=True),
    ]
    for chunk in lines if in_steps else [b"".join(lines)]:
        append(transcript(home, "s"), chunk)
        sync(config)
    assert rows(config, "SELECT message_id FROM message WHERE rewound") == [(uid("wrong"),)]
    assert rows(config, "SELECT message_id FROM message WHERE approved") == [(uid("plan"),)]
    assert rows(config, "SELECT path, action FROM file") == [("/work/app/a.py", "read")]
    assert rows(config, "SELECT title, messages, spoken FROM session") == [
        ("the first prompt", 9, 5)
    ]


def test_turns_have_no_gaps_when_a_new_form_gains_or_loses_speech(config, home):
    path = append(transcript(home, "s"), line(1, "q"), answer(2, []), answer(3, "later"))
    sql = "SELECT turn, output_tokens FROM message ORDER BY position"
    for content, turns in [("now it speaks", [0, 1, 2]), ([], [0, None, 1])]:
        sync(config)
        append(path, answer(2, content), answer(3, "later"))
        sync(config)
        assert rows(config, sql) == list(zip(turns, [None, 5, 5], strict=True))
    assert verify(config).repaired == []


def test_resets_start_stretches_but_never_empty_ones(config, home):
    reset = json.dumps({"type": "reset", "id": "r", "reason": "new"}).encode() + b"\n"
    path = append(write_session(home, "s", []), reset)
    write_session(home, "s", ["one"])
    append(path, reset, reset)
    sync(config)
    write_session(home, "s", ["two"])
    append(path, reset)
    sync(config)
    assert rows(config, "SELECT stretch FROM message") == [(1,), (2,)]
    assert rows(config, "SELECT stretches FROM session") == [(2,)]


def test_a_parser_that_crashes_costs_one_record(config, home, monkeypatch):
    read = ClaudeCodeParser.read
    monkeypatch.setattr(
        ClaudeCodeParser, "read", lambda self, e: 1 / (e["uuid"] != uid(2)) and read(self, e)
    )
    append(transcript(home, "s"), line(1, "one"), line(2, "two"), line(3, "three"))
    [problem] = sync(config).problems
    assert (problem.line, said(config, "s")) == (2, ["one", "three"])
    monkeypatch.setattr(ClaudeCodeParser, "read", read)
    monkeypatch.setattr(schema, "DERIVATION", schema.DERIVATION + 1)
    transcript(home, "s").unlink()
    sync(config)
    assert said(config, "s") == ["one", "two", "three"]
    assert stats(config).problems == ()


def test_an_event_that_cannot_be_stored_costs_one_record(config, home, monkeypatch):
    read = ClaudeCodeParser.read

    def faulty(self, entry):
        read(self, entry)
        if entry["uuid"] == uid(2):
            self.events.append(Facts(title="\ud83d"))

    monkeypatch.setattr(ClaudeCodeParser, "read", faulty)
    append(transcript(home, "s"), line(1, "one"), line(2, "two"), line(3, "three"))
    [problem] = sync(config).problems
    assert (problem.line, said(config, "s")) == (2, ["one", "three"])


def patterned(*patterns):
    return load_config({"redaction": {"patterns": patterns}})


def test_derived_data_is_redacted_but_owners_and_the_archive_are_not(home):
    config = patterned("hush[0-9]+")
    title = json.dumps({"type": "custom-title", "customTitle": "on hush3"}).encode() + b"\n"
    path = append(
        transcript(home, "hush0"),
        line(1, "say hush1", cwd="/work/hush9"),
        call(2, "c", "Read", file_path="/hush2.txt"),
        title,
    )
    sync(config)
    assert [word for word in ("hush1", "hush2", "hush3") if word in repr(derived(config))] == []
    assert rows(config, "SELECT session_id, project FROM session") == [("hush0", "/work/hush9")]
    assert archived(config, "hush0") == [path.read_bytes()]


def test_editing_the_patterns_rebuilds_what_is_derived(config, home):
    append(transcript(home, "s"), line(1, "say hush1"))
    sync(config)
    config.places.config_file.write_text('[redaction]\npatterns = ["hush[0-9]"]\n')
    with closing(Catalog(config)) as reader:
        assert reader.build != "empty"
        sync(load_config())
        assert set(traces(config, "hush1")) <= {"a block", "archive.sqlite"}
    config.places.config_file.write_text("")
    sync(load_config())
    assert said(config, "s") == ["say hush1"]


def test_pondpools_that_disagree_settle_on_the_stricter(config, home):
    append(transcript(home, "s"), line(1, "alpha beta gamma"))
    write_session(home, "claw", ["hello"])
    config.places.config_file.parent.mkdir()
    config.places.config_file.write_text('[redaction]\npatterns = ["gamma"]\n')
    stale = load_config()
    sync(stale)
    config.places.config_file.write_text("")
    others = [patterned("alpha"), patterned("beta"), load_config({"sources": ["openclaw"]}), stale]
    builds = []
    for each in others * 3:
        sync(each)
        builds.append(build(config))
    assert len(set(builds[len(others) - 1 :])) == 1
    assert said(config, "s") == [f"{MASK} {MASK} gamma"]
    assert rows(config, "SELECT sum(deleted) FROM session") == [(0,)]
    verify(patterned("beta"), rebuild=True)
    assert said(config, "s") == [f"alpha {MASK} gamma"]


@pytest.mark.parametrize(
    ("store", "sql"),
    [
        ("archive", "PRAGMA user_version = 99"),
        ("catalog", "PRAGMA user_version = 99"),
        ("catalog", "UPDATE meta SET value = 9999 WHERE name = 'derivation'"),
    ],
)
def test_a_newer_format_stops_all_writing(config, home, store, sql):
    path = append(transcript(home, "s"), line(1, "one"))
    sync(config)
    tamper(getattr(config.places, store), sql)
    files = [config.places.archive, config.places.catalog]
    before = [file.read_bytes() for file in files]
    append(path, line(2, "two"))
    with pytest.raises(RecallError, match=r"newer pondpool.*upgrade"):
        sync(config)
    assert [file.read_bytes() for file in files] == before
