"""The index follows the catalog, whatever happens to its files."""

import json
import os
import shutil
import stat

import pytest

from pondpool.contract.errors import RecallError
from pondpool.contract.notes import is_partial
from pondpool.contract.requests import SearchRequest
from pondpool.contract.scope import EVERYTHING
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout, reader, writer
from pondpool.engine.read.visibility import Visible
from pondpool.engine.search import Searcher, candidates, ranking
from pondpool.engine.sync import sync
from tests.support.shell import pondpool


@pytest.fixture
def filled(archive):
    archive.add("a", "the kiln is hot", "Good.")
    archive.add("b", "the zirconium glaze")
    archive.sync()
    return archive


def folder(config):
    (only,) = (path for path in config.places.index.iterdir() if path.is_dir())
    return only


def state_file(config):
    return layout.state_file(config.places.index)


def test_a_commit_that_a_kill_left_unrecorded_is_not_indexed_twice(filled, config):
    before = state_file(config).read_bytes()
    filled.add("a", "the kiln is cold")
    filled.sync()
    state_file(config).write_bytes(before)
    assert writer.is_behind(config, Catalog(config))
    filled.sync()
    assert filled.search("kiln").matched == 2
    assert writer.check(config, Catalog(config)) == []


def flip_a_bit(path):
    with path.open("r+b") as file:
        first = file.read(1)[0]
        os.pwrite(file.fileno(), bytes([first ^ 1]), 0)


@pytest.mark.parametrize(
    "harm",
    [
        lambda config: shutil.rmtree(config.places.index),
        lambda config: state_file(config).write_bytes(b"\xff\x00{"),
        lambda config: state_file(config).write_text("[]"),
        lambda config: (folder(config) / "meta.json").write_text(""),
        lambda config: next(folder(config).glob("*.idx")).unlink(),
        lambda config: next(folder(config).glob("*.term")).write_bytes(b"cut"),
        lambda config: flip_a_bit(next(folder(config).glob("*.idx"))),
    ],
)
def test_the_next_sync_replaces_a_lost_or_damaged_index(filled, config, harm):
    assert filled.sessions("kiln") == ["a"]
    harm(config)
    filled.sync()
    assert writer.check(config, Catalog(config)) == []
    assert filled.sessions("kiln") == ["a"]


def test_a_flipped_bit_is_found_and_mended(filled, config):
    path = next(folder(config).glob("*.pos"))
    flip_a_bit(path)
    assert path.name in writer.check(config, Catalog(config))[0]
    writer.erase(config, Catalog(config))
    assert writer.check(config, Catalog(config)) == []


def test_a_reader_notices_damage_inside_a_file(filled, config, monkeypatch):
    monkeypatch.setattr(reader, "_TRUST_SECONDS", 0)
    assert filled.sessions("kiln") == ["a"]
    flip_a_bit(next(folder(config).glob("*.idx")))
    assert is_partial(filled.search("kiln").notes)


def test_search_works_where_no_lock_can_be_taken(filled, config):
    """As in a read-only folder, which root would write to all the same."""
    lock = folder(config) / ".tantivy-meta.lock"
    lock.unlink()
    lock.mkdir()
    assert filled.sessions("kiln") == ["a"]


def test_a_newer_format_is_refused_and_left_alone(filled, config):
    newer = json.dumps({"format": layout.FORMAT + 1})
    state_file(config).write_text(newer)
    with pytest.raises(RecallError, match="newer pondpool"):
        writer.catch_up(config, Catalog(config))
    assert "newer pondpool" in filled.recall.call("pond_search", {"query": "kiln"}).text
    assert state_file(config).read_text() == newer


def test_forget_leaves_no_term_behind(filled, config):
    assert layout.open_index(folder(config)).searcher().doc_freq("said", "zirconium") == 1
    pondpool("forget", "b", "--yes")
    assert layout.open_index(folder(config)).searcher().doc_freq("said", "zirconium") == 0
    assert filled.sessions("zirconium kiln") == ["a"]


def test_small_commits_merge_and_files_are_private(filled, config):
    for number in range(12):
        filled.add("a", f"word{number}")
        filled.sync()
    assert layout.open_index(folder(config)).searcher().num_segments < 9
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder(config).iterdir()} == {0o600}


def test_a_commit_is_searchable_before_its_merge_is_waited_for(filled, monkeypatch):
    found, close = [], writer.Draft.close

    def search_and_close(draft):
        found.append(filled.recall.call("pond_search", {"query": "celadon"}).answer.matched)
        close(draft)

    monkeypatch.setattr(writer.Draft, "close", search_and_close)
    filled.add("a", "a celadon bowl")
    filled.sync()
    assert found == [1]


def test_very_common_words_still_find_an_old_message_that_has_them_all(archive, monkeypatch):
    monkeypatch.setattr(candidates, "MOST_SCORED", 10)
    monkeypatch.setattr(candidates, "MOST_COUNTED", 40)
    archive.add("old", "kiln glaze")
    for number in range(12):
        archive.add(f"s{number}", *["kiln", "glaze"] * 4)
    answer = archive.search("kiln glaze", limit=11)
    assert "old" in [group.session.session_id for group in answer.groups]
    assert len(answer.groups) == 11
    assert 50 < answer.matched <= 97
    assert [("estimate" in note, "newer" in note) for note in answer.notes] == [(1, 0), (0, 1)]


def test_a_bug_of_ours_is_not_taken_for_damage(filled, config, monkeypatch):
    def bug(*_):
        raise ValueError("ours")

    before = folder(config)
    monkeypatch.setattr(ranking, "score_turns", bug)
    catalog = Catalog(config)
    searcher = Searcher(config, catalog, Visible(config, catalog))
    with pytest.raises(ValueError, match="ours"), catalog.snapshot():
        searcher.search(SearchRequest(query="kiln"), EVERYTHING)

    filled.add("a", "the kiln is cold")
    with monkeypatch.context() as patch, pytest.raises(ValueError, match="ours"):
        patch.setattr(writer, "documents", bug)
        sync(config)
    assert folder(config) == before  # no rebuild began


def test_tantivy_failing_is_damage(filled, config):
    (folder(config) / "meta.json").write_text("{")
    with pytest.raises(layout.IndexDamaged):
        layout.open_index(folder(config))
