import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pondpool.atoms import Store, erase, index
from pondpool.contract.errors import RecallError
from pondpool.contract.scope import EVERYTHING, Caller, Owner
from pondpool.policy.scope import operator_scope, resolve

MAIN = Owner("openclaw", "agent:main:main", "main")
GROUP = Owner("openclaw", "agent:main:telegram:group:7", "main")
SECRET = "ghp_" + "a1B2c3D4e5" * 4

PLUGIN_SCHEMA = """
CREATE TABLE IF NOT EXISTS atoms (id INTEGER PRIMARY KEY, session TEXT NOT NULL,
  text TEXT NOT NULL UNIQUE, score REAL NOT NULL DEFAULT 0,
  created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE INDEX IF NOT EXISTS by_session ON atoms(session);
"""


@pytest.fixture
def store(config):
    with closing(Store(config)) as store:
        yield store


def as_the_plugin(path, query, *values):
    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(PLUGIN_SCHEMA)
        return db.execute(query, values).fetchall()


def plugin_adds(path, text, session="old"):
    as_the_plugin(path, "INSERT OR REPLACE INTO atoms (session, text) VALUES (?, ?)", session, text)


def reach_of(owner):
    return resolve(Caller(owner.project), None)


def found(store, query, scope=EVERYTHING, k=5):
    return [atom.text for atom in store.search(query, k, scope)]


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


phrases = st.lists(st.sampled_from("abcdefgh"), min_size=1, max_size=6).map(" ".join)
extractions = st.tuples(
    st.integers(0, 5), st.lists(phrases, max_size=12), st.sampled_from([0.7, 0.8, 1, None])
)


@settings(max_examples=30)
@given(st.lists(extractions, max_size=10), phrases, st.integers(1, 20), st.sampled_from([2, 400]))
def test_the_index_ranks_as_a_plain_scan_does(config, monkeypatch, history, query, k, few_ties):
    monkeypatch.setattr(index, "_CHUNK_BITS", 8)
    monkeypatch.setattr(index, "_FEW_TIES", few_ties)
    asked = set(f"{query} unknown".split())
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(config, Path(folder, "a"))) as store,
    ):
        held = {}
        for session, texts, score in history:
            store.record(f"s{session}", (MAIN, GROUP)[session % 2], dict.fromkeys(texts), score)
            held[session] = set(texts) if score else held.get(session, set()) & set(texts)
        rows = as_the_plugin(store.path, "SELECT text, score, id FROM atoms")
        for scope, sessions in (EVERYTHING, range(6)), (reach_of(GROUP), (1, 3, 5)):
            visible = set().union(*(held.get(session, ()) for session in sessions))
            scan = sorted(
                (-len(asked & words) / len(asked | words), -score, id)
                for text, score, id in rows
                if text in visible and asked & (words := set(text.split()))
            )
            ranked = store.search(" ".join(asked), k, scope)
            assert [(-atom.overlap, -atom.score, atom.id) for atom in ranked] == scan[:k]
        assert {text for text, *_ in rows} == set().union(*held.values())


def test_words_are_found_in_any_case_and_script(store):
    store.record("s", MAIN, {"明天开项目评审会议": None, "Größe PRÜFEN": None}, 1)
    assert found(store, "评审") == ["明天开项目评审会议"]
    assert found(store, "pru\u0308fen") == ["Größe PRÜFEN"]
    assert found(store, "'; -- *") == []


def test_a_group_gets_nothing_of_a_direct_chat_not_even_its_name(store):
    store.record("private", MAIN, {"deploy with the blue key": "m1", "deploy on friday": "m2"}, 1)
    store.record("shared", GROUP, {"deploy on friday": "g1"}, 0.8)
    (atom,) = store.search("deploy with the blue key", 1, reach_of(GROUP))
    assert (atom.text, atom.session_id, atom.message_id) == ("deploy on friday", "shared", "g1")
    assert len(store.newest(None, reach_of(GROUP))) == 1
    assert len(found(store, "deploy", reach_of(MAIN))) == 2


def test_the_plugins_store_opens_as_it_is_and_stays_its_own(config, tmp_path):
    path = tmp_path / "atoms.db"
    plugin_adds(path, f"restart the gateway with {SECRET}")
    before = as_the_plugin(path, "SELECT * FROM atoms")
    with closing(Store(config, path)) as store:
        (text,) = found(store, "restart")
        assert SECRET not in text
        assert found(store, SECRET) == []
        assert as_the_plugin(path, "SELECT * FROM atoms") == before

        store.record("new", MAIN, {"restart nothing": "m1"}, 0.9)
        plugin_adds(path, "restart later")
        as_the_plugin(path, "DELETE FROM atoms WHERE id = 1")
        assert sorted(found(store, "restart")) == ["restart later", "restart nothing"]
    assert as_the_plugin(path, "SELECT session, score FROM atoms") == [("new", 0.9), ("old", 0)]
    assert as_the_plugin(path, "PRAGMA journal_mode") == [("delete",)]


def test_atoms_with_no_owner_are_the_operators_until_assigned(store):
    assert found(store, "tip") == []
    plugin_adds(store.path, "first tip")
    plugin_adds(store.path, "second tip")
    everyone = resolve(Caller("agent:main:main", visibility="all", sources=("*",)), None)
    assert found(store, "tip", everyone) == found(store, "tip", operator_scope(agent="main")) == []
    assert store.assign("main", [2, 99]) == 1
    assert found(store, "tip", reach_of(MAIN)) == ["second tip"]
    assert found(store, "tip", reach_of(GROUP)) == []
    assert store.assign("other") == 1
    assert found(store, "tip", reach_of(MAIN)) == ["second tip"]


def test_a_reused_id_does_not_inherit_an_owner(store):
    store.record("s", GROUP, {"for the group": None}, 1)
    as_the_plugin(
        store.path, "REPLACE INTO atoms (id, session, text) VALUES (1, 'x', 'not for it')"
    )
    assert found(store, "for", reach_of(GROUP)) == []


def test_a_second_process_sees_new_atoms(config, store):
    with closing(Store(config)) as other:
        assert found(other, "tip", reach_of(MAIN)) == []
        store.record("s", MAIN, {"a tip": None}, 1)
        assert found(other, "tip", reach_of(MAIN)) == ["a tip"]


def test_a_secret_is_never_stored_and_a_new_pattern_applies_to_old_atoms(config, store):
    store.record("s", MAIN, {f"log in with {SECRET} as badge771": None}, 1)
    assert SECRET.lower().encode() not in on_disk(config.places.data).lower()
    stricter = replace(config, redaction=replace(config.redaction, patterns=(r"badge\d+",)))
    with closing(Store(stricter)) as later:
        assert found(later, "badge771") == []
        assert "badge771" not in found(later, "log in")[0]
    assert {file.stat().st_mode & 0o777 for file in config.places.data.iterdir()} == {0o600}


def test_erase_leaves_no_trace_in_any_store(config, store, tmp_path):
    elsewhere = tmp_path / "gateway" / "atoms.db"
    elsewhere.parent.mkdir()
    plugin_adds(elsewhere, "zanzibar was listed", session="doomed")
    doomed = Owner("openclaw", "agent:main:quokka")
    with closing(Store(config, elsewhere)) as gateways:
        for each in store, gateways:
            each.record("doomed", doomed, {"zanzibar advice": "m1", "common advice": "m2"}, 1)
            each.record("kept", MAIN, {"common advice": "k1"}, 1)
        assert erase(config, ["doomed"]) == 5
        for each in store, gateways:
            (atom,) = each.search("zanzibar advice", 5, EVERYTHING)
            assert (atom.text, atom.session_id) == ("common advice", "kept")
        left = on_disk(config.places.data) + on_disk(elsewhere.parent)
        assert not [word for word in (b"zanzibar", b"doomed", b"quokka") if word in left]


def test_erase_makes_no_store(config):
    assert erase(config, ["s"]) == 0
    assert not config.places.data.exists()


def test_a_forgotten_atom_is_not_mined_again(store):
    store.record("s", MAIN, {"bad tip": None, "good tip": None}, 1)
    assert store.forget([1]) == 1
    store.record("s", MAIN, {"bad tip": None, "good tip": None}, 1)
    assert found(store, "tip") == ["good tip"]


def test_a_file_that_is_no_atom_store_is_refused_and_left_alone(config, tmp_path):
    text, other = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("my notes\n" * 200)
    with closing(sqlite3.connect(other)) as db:
        db.execute("CREATE TABLE bills (amount)")
    for path in text, other:
        before = path.read_bytes()
        with pytest.raises(RecallError, match=r"check atoms\.db_path"):
            Store(config, path).search("x", 1, EVERYTHING)
        assert path.read_bytes() == before
    assert erase(config, ["s"]) == 0, "a mistyped path must not stand in the way of forget"


def test_a_newer_format_is_refused(store):
    store.record("s", MAIN, {}, 1)
    store.close()
    as_the_plugin(store.path, "UPDATE pondpool_state SET format = 2")
    with pytest.raises(RecallError, match="newer pondpool"):
        found(store, "x")


def test_a_listed_atom_does_not_come_back_after_its_session_is_erased(config, store):
    store.record("s", MAIN, {"listed tip": None, "shared tip": None, "mined tip": "m1"}, 1)
    store.record("other", MAIN, {"shared tip": None}, 1)
    erase(config, ["s"])
    store.record_unowned("s", ["listed tip"], 1)
    store.record("later", MAIN, {"mined tip": "m9"}, 1)
    assert sorted(found(store, "tip")) == ["mined tip", "shared tip"]
