"""An answer that may lack something says so, on every front."""

import shutil
from contextlib import closing

import pytest

from pondpool.contract.notes import PARTIAL
from pondpool.engine.archive import database, locks
from pondpool.engine.sync import sync
from pondpool.engine.sync.scan import survey
from pondpool.engine.sync.writer import Writer
from tests.store.histories import answer, append, line, rows, transcript, uid
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool, pondpool_json

FTS = ("pond_sql", {"query": "SELECT count(*) FROM fts('messages', 'kiln')"})
SEARCH = ("pond_search", {"query": "kiln"})
CALLS = [
    SEARCH,
    FTS,
    ("pond_search", {"sort_by": "recency"}),
    ("pond_get_session", {"id": "s"}),
    ("pond_get_session", {"id": "later"}),
    ("pond_get_message", {"id": uid(1)}),
    ("pond_get_message", {"id": uid("later")}),
    ("pond_sql", {"query": "SELECT count(*) FROM messages"}),
    ("pond_sql", {"query": "SELECT count(*) FROM messages", "format": "ndjson"}),
]


@pytest.fixture
def recall(config, home):
    append(transcript(home, "s"), line(1, "the kiln is hot"), answer(2, "let it cool", second=1))
    return LocalRecall(config)


def marked(recall):
    replies = [recall.call(*call) for call in CALLS]
    assert {reply.code for reply in replies} <= {None, "not_found"}, list(map(str, replies))
    assert all(reply.is_partial == (f"note: {PARTIAL}" in reply.text) for reply in replies)
    return [call for call, reply in zip(CALLS, replies, strict=True) if reply.is_partial]


def test_whole_answers_have_no_such_note(recall):
    assert marked(recall) == []


def test_every_answer_says_that_an_import_is_under_way(config, recall):
    with closing(Writer(config)) as writer, writer.batch(has_more=lambda: True):
        pass
    assert marked(recall) == CALLS


def test_every_answer_says_that_the_catalog_is_lost(config, recall):
    database.remove(config.places.catalog)
    assert marked(recall) == CALLS
    recall.sync()
    assert marked(recall) == []


def test_every_answer_says_that_the_archive_is_ahead(config, home, recall, tmp_path):
    recall.engine.close()
    shutil.copytree(config.places.data, tmp_path / "before")
    append(transcript(home, "later"), line("later", "another kiln"))
    recall.sync()
    database.remove(config.places.catalog)
    for path in (tmp_path / "before").glob("catalog.sqlite*"):
        shutil.copy(path, config.places.data)
    assert marked(recall) == CALLS


def test_searches_say_that_the_index_lacks_even_one_message(config, home, recall, monkeypatch):
    append(transcript(home, "s"), line(3, "a second kiln", second=2))
    monkeypatch.setattr(Writer, "_index", lambda *_: None)  # as after a kill just before it
    recall.sync()
    assert marked(recall) == [SEARCH, FTS]


@pytest.mark.parametrize(
    "command",
    [
        ["search", "kiln"],
        ["session"],
        ["session", "s"],
        ["message", uid(1)],
        ["sql", "SELECT 1"],
        ["usage"],
    ],
    ids=" ".join,
)
def test_commands_say_that_another_process_has_yet_to_import(config, home, recall, command):
    append(transcript(home, "later"), line("later", "another kiln"))
    with locks.syncing(config.places.data):
        found, shown = pondpool_json(*command), pondpool(*command)
    assert found["partial"]
    assert f"note: {found['notes'][0]}" in shown.stdout + shown.stderr


def test_a_sync_of_changed_paths_fills_a_lost_archive_whole(config, home):
    paths = [append(transcript(home, name), line(name, "Fire the kiln")) for name in "ab"]
    sync(config)
    database.remove(config.places.archive)
    sync(config, changed=[str(paths[0])])
    assert rows(config, "SELECT session_id FROM session ORDER BY 1") == [("a",), ("b",)]


def test_an_archive_that_is_lost_after_the_scan_is_filled_whole(config, home, monkeypatch):
    paths = [append(transcript(home, name), line(name, "Fire the kiln")) for name in "ab"]
    sync(config)
    append(paths[0], line("more", "And glaze", second=1))

    def survey_and_lose(*arguments):
        found = survey(*arguments)
        database.remove(config.places.archive)
        return found

    monkeypatch.setattr("pondpool.engine.sync.run.survey", survey_and_lose)
    sync(config, changed=[str(paths[0])])
    assert rows(config, "SELECT session_id FROM session ORDER BY 1") == [("a",), ("b",)]
