"""A catalog that loses commits gives the same row ids to other messages."""

import shutil
from contextlib import closing

import msgspec
import pytest

from pondpool.contract.requests import SearchRequest
from pondpool.contract.scope import EVERYTHING
from pondpool.engine.archive import database
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index import layout
from pondpool.engine.upkeep.verify import verify
from pondpool.engine.vectors import store
from pondpool.policy.scope import operator_scope
from tests.store.histories import append, line, transcript
from tests.support.history import write_session
from tests.support.recall import LocalRecall


def save(config, folder):
    shutil.copytree(config.places.data, folder)
    return folder


def put_back(config, folder):
    database.remove(config.places.catalog)
    for path in folder.glob("catalog.sqlite*"):
        shutil.copy(path, config.places.data)


def found(recall, query, scope=EVERYTHING):
    request = SearchRequest(query)
    groups = recall.engine.run(request, scope).groups
    return [(group.session.session_id, hit.snippet) for group in groups for hit in group.hits]


@pytest.fixture
def recall(config, home, tmp_path):
    """Session b has grown before a, and a catalog from before both is saved."""
    for name in "ab":
        append(transcript(home, name), line(name, "hello"))
    recall = LocalRecall(config)
    save(config, tmp_path / "earlier")
    for name, word in [("b", "heron"), ("a", "otter")]:
        append(transcript(home, name), line(word, word, second=1))
        recall.sync()
    assert found(recall, "heron") == [("b", "heron")]
    return recall


def test_search_is_marked_and_then_right(config, recall, tmp_path):
    put_back(config, tmp_path / "earlier")
    assert recall.call("pond_search", {"query": "heron"}).is_partial
    recall.sync()
    for reader in (recall, LocalRecall(config)):
        assert found(reader, "heron") == [("b", "heron")]
        assert found(reader, "otter") == [("a", "otter")]


def test_vectors_of_the_lost_commits_are_void(config, recall, tmp_path):
    config = msgspec.structs.replace(
        config, vector=msgspec.structs.replace(config.vector, enabled=True)
    )
    top, name = config.places.vectors, store.model_name(config)
    with closing(Catalog(config)) as catalog:
        with store.locked(top):
            state = store.start(top, catalog.mark, name, "files", 64)
            store.append(top, state, {"keys": b""}, 4, catalog.mark)
        assert store.backlog(config, catalog) == 0
        put_back(config, tmp_path / "earlier")
        recall.sync()
        assert store.backlog(config, catalog) == 4


def test_an_index_of_another_history_shows_nothing_and_fails_verify(config, recall, tmp_path):
    """Its mark is made to agree, so that only the second guards are left."""
    later = save(config, tmp_path / "later")
    put_back(config, tmp_path / "earlier")
    recall.sync()
    shutil.rmtree(config.places.index)
    shutil.copytree(later / "index", config.places.index)
    [folder] = [path for path in config.places.index.iterdir() if path.is_dir()]
    with closing(Catalog(config)) as catalog:
        layout.mark_file(folder).write_bytes(msgspec.json.encode(catalog.mark))

    reply = recall.call("pond_search", {"query": "heron", "session_id": "b"})
    assert (reply.code, "pondpool verify" in reply.text) == ("unavailable", True)
    assert "wrong about 2 messages" in verify(config).repaired[0]
    assert found(recall, "heron") == [("b", "heron")]


def test_a_running_reader_judges_the_scope_of_sessions_anew(config, home, tmp_path):
    for agent in ("ours", "theirs"):  # archived in this order, but with no message yet
        write_session(home, agent, [], key=f"agent:{agent}:main")
    recall, theirs = LocalRecall(config), operator_scope(agent="theirs")
    save(config, tmp_path / "earlier")
    for agent in ("theirs", "ours"):
        write_session(home, agent, [f"kiln of {agent}"], key=f"agent:{agent}:main")
        recall.sync()
    assert found(recall, "kiln", theirs) == [("theirs", "kiln of theirs")]
    put_back(config, tmp_path / "earlier")
    recall.sync()
    assert found(recall, "kiln", theirs) == [("theirs", "kiln of theirs")]
