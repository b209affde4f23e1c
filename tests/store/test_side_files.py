"""What a harness keeps beside a transcript is archived, searched, erased and restored with it."""

import json
import os
import shutil

import pytest

from pondpool.contract.errors import RecallError
from pondpool.engine.archive.store import Archive
from pondpool.engine.catalog import side_files as deriving
from pondpool.engine.sync import side_files as copying
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.stats import stats
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import (
    append,
    archive_rows,
    derived,
    line,
    said,
    traces,
    transcript,
    uid,
    zero_page,
)
from tests.store.sides import forget, hits, log, saved_call, session_with_output, side_file, tree
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool

KEY = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"


@pytest.fixture
def whole(home):
    """A session with an output, a subagent that has one too, notes, a log and a picture."""
    session_with_output(home, "s1", "ash")
    side_file(home, "s1", "tool-results/birch.txt", log("birch"))
    side_file(
        home, "s1", "subagents/agent-a1.jsonl", line("task", "Count") + saved_call("s1", "birch")
    )
    side_file(home, "s1", "subagents/agent-a1.meta.json", '{"description":"Count cedarshelves"}')
    side_file(home, "s1", "subagents/model-calls/calls.jsonl.record", '{"sent":"ashhead"}\n')
    side_file(home, "s1", "session-memory/summary.md", f"Notes on elmglaze\0 with {KEY}")
    side_file(home, "s1", "tool-results/page.jpg.zst", b"\xff\xd8\0\0firbytes}\r{")
    side_file(home, "s1", "empty", "")
    return home / ".claude"


def test_each_word_is_found_once_in_the_session_that_it_belongs_to(whole, config):
    for word in ("ashhead", "ashmiddle", "ashtail", "elmglaze"):
        assert hits(config, word) == [("s1", "tool")]
    assert hits(config, "birchhead") == hits(config, "birchtail") == [("s1/agent-a1", "tool")]
    assert log("ash") in said(config, "s1")[2]
    assert KEY not in repr(derived(config))


def test_it_all_comes_back_even_from_a_salvaged_archive(whole, config, tmp_path):
    before = tree(whole)
    sync(config)
    shutil.rmtree(whole)
    sync(config)
    zero_page(config.places.archive, 1)
    assert not verify(config).faults
    assert hits(config, "ashmiddle") == [("s1", "tool")]
    restored = restore(config, "s1", whole)
    assert tree(whole) == before
    assert restored.files[0].endswith("/s1.jsonl")
    assert sync(config).messages == 0
    assert restore(config, "s1/agent-a1", whole).files == ()


def test_restore_leaves_what_is_there_but_refuses_over_a_transcript(whole, config, home):
    sync(config)
    with pytest.raises(RecallError, match=r"s1\.jsonl exists"):
        restore(config, "s1", whole)
    transcript(home, "s1").unlink()
    notes = side_file(home, "s1", "session-memory/summary.md", "newer")
    restored = restore(config, "s1", whole)
    assert restored.files == (str(transcript(home, "s1")),)
    assert str(notes) in restored.kept
    assert notes.read_text() == "newer"


def test_a_session_whose_source_is_gone_is_marked_and_has_no_resume_command(whole, config):
    def listed():
        return json.loads(pondpool("session", "s1", "--json").stdout)["session"]

    assert "claude --resume s1" in listed()["resume"]
    shutil.rmtree(whole)
    assert (listed()["gone"], listed()["resume"]) == (True, None)
    assert "pondpool resume s1" in pondpool("search", "ashmiddle").stdout
    assert "source gone" in LocalRecall(config).call("pond_search", {"project": "app"}).text
    restore(config, "s1", whole)
    assert "claude --resume s1" in listed()["resume"]


@pytest.mark.parametrize("steps", ["file line", "line file", "half line file"])
def test_any_order_of_arrival_gives_what_a_rebuild_does(steps, config, home):
    append(transcript(home, "s1"), line("ask", "Run it"))
    for step in steps.split():
        if step == "line":
            append(transcript(home, "s1"), saved_call("s1", "ash"))
        else:
            side_file(
                home, "s1", "tool-results/ash.txt", log("ash")[: 999 if step == "half" else None]
            )
        sync(config)
    assert hits(config, "ashhead") == hits(config, "ashtail") == [("s1", "tool")]
    assert not stats(config).problems
    live = derived(config)
    verify(config, rebuild=True)
    assert derived(config) == live


def test_only_blocks_that_may_tell_of_an_output_are_read_again(config, home, monkeypatch):
    def noting(archive, generation):
        read.extend(blocks := unfollowed(archive, generation))
        return blocks

    read, unfollowed = [], Archive.unfollowed
    monkeypatch.setattr(Archive, "unfollowed", noting)
    append(transcript(home, "s1"), *(line(f"m{n}", "glaze " * 3000) for n in range(6)))
    sync(config)
    assert read == []
    append(transcript(home, "s1"), saved_call("s1", "ash"))
    side_file(home, "s1", "tool-results/ash.txt", log("ash"))
    sync(config)
    assert len(read) == 1
    assert hits(config, "ashtail") == [("s1", "tool")]


def test_a_growing_file_is_stored_once_and_a_rewritten_one_is_searched_as_it_now_is(config, home):
    append(transcript(home, "s1"), line("ask", "Run it"))
    for text in ("first", "first second", "third"):
        side_file(home, "s1", "notes.md", text)
        sync(config)
        assert said(config, "s1") == ["Run it", text]
    assert archive_rows(config, "SELECT size FROM generation")[1:] == [(12,), (5,)]


def test_a_bad_file_costs_only_itself_and_is_reported(config, home, tmp_path, monkeypatch):
    monkeypatch.setattr(deriving, "SEARCHED_BYTES", 10_000)
    monkeypatch.setattr(copying, "MOST_BYTES", 20_000)
    (tmp_path / "private.txt").write_text("outsideword")
    append(
        session_with_output(home, "s1", "ash"), saved_call("s1", "lost"), saved_call("s1", "link")
    )
    folder = side_file(home, "s1", "tool-results/binary", b"\0\1").parent
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    os.mkfifo(folder / "pipe")
    side_file(home, "s2", "large", "word " * 3000)
    side_file(home, "s2", "huge", "word " * 5000)
    side_file(home, "s2", "elsewhere", "").with_name("linked").symlink_to(tmp_path)
    append(transcript(home, "s2"), line("two", "Hello"))
    found = {
        problem.location.rpartition("/")[2]: problem.message for problem in sync(config).problems
    }
    expected = {
        "lost.txt": "missing",
        "link.txt": "a link",
        "linked": "a link",
        "binary": "not UTF-8 text",
        "pipe": "as a file",
        "large": "archived but not searchable",
        "huge": "left out",
    }
    assert found.keys() == expected.keys()
    assert all(expected[name] in message for name, message in found.items())
    assert len(stats(config).problems) == len(expected)
    assert not sync(config).problems
    assert hits(config, "ashtail") == hits(config, "losthead") == [("s1", "tool")]
    assert not traces(config, "outsideword")
    assert any("lost.txt" in gap for gap in restore(config, "s1", tmp_path / "out").missing)


def test_no_path_leads_out_of_the_project(config, home, tmp_path):
    outside = tmp_path / "other" / "tool-results" / "oak.txt"
    outside.parent.mkdir(parents=True)
    outside.write_text("outsideword")
    (transcript(home, "s1").parent / "linked").symlink_to(outside.parents[1])
    for path in (
        outside,
        "../../../../other/tool-results/oak.txt",
        "/x/linked/tool-results/oak.txt",
    ):
        append(transcript(home, "s1"), saved_call("s1", f"oak{len(str(path))}", path=path))
    sync(config)
    assert not traces(config, "outsideword")


def test_forgetting_a_session_takes_all_its_files_for_good(whole, config, home):
    sync(config)
    forget(config, session="s1")
    side_file(home, "s1", "session-memory/summary.md", "More on elmglaze")
    words = ("ashmiddle", "birchmiddle", "elmglaze", "cedarshelves", "firbytes")
    for _ in range(2):
        sync(config)
        assert [word for word in words if traces(config, word)] == []
        shutil.rmtree(config.places.data)


def test_forgetting_a_message_takes_its_output_also_from_a_later_fork(config, home):
    path = session_with_output(home, "s1", "ash")
    side_file(home, "s1", "tool-results/yew.txt", log("yew"))
    append(path, saved_call("s1", "yew", second=5))
    sync(config)
    forget(config, message=uid("ash"))
    shutil.copy(path, transcript(home, "s2"))
    assert hits(config, "yewmiddle") == [("s1", "tool")]
    assert not traces(config, "ashmiddle")


@pytest.mark.parametrize("word", ["ashmiddle", "elmglaze", "firbytes", "cedarshelves"])
def test_text_that_only_a_side_file_holds_is_forgotten_alone(word, whole, config, home):
    sync(config)
    shutil.copy(transcript(home, "s1"), transcript(home, "fork"))
    sync(config)
    forget(config, matching=word.upper())
    append(transcript(home, "s1"), line("more", "Go on", second=9))
    assert hits(config, "birchmiddle") == [("s1/agent-a1", "tool")]
    assert len(hits(config, "ashhead")) == 1
    assert not traces(config, word)
    assert not verify(config).faults
