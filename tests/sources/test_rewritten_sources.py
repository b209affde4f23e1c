"""Sources that are written anew, or that change in place, cost what changed and lose nothing."""

import json
import os
import zipfile
from contextlib import closing

import apsw
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.engine.sync import sync, watches
from pondpool.harnesses import documents, exports
from pondpool.harnesses.base import BadContent
from pondpool.harnesses.events import Facts
from tests.sources import homes
from tests.store.histories import append, archive_rows, line, said, transcript
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool, pondpool_json

values = st.recursive(
    st.text(st.characters(), max_size=4) | st.integers() | st.none(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "item"]), inner)
    ),
    max_leaves=5,
)


def rewound(config):
    sql = "SELECT search_text FROM messages WHERE rewound AND search_text > ''"
    return [text for (text,) in LocalRecall(config).rows(sql)]


@given(
    st.lists(st.lists(values, max_size=4), min_size=1, max_size=3),
    st.sampled_from([None, 0, "\t"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_a_document_comes_back_as_it_last_was(tmp_path_factory, versions, indent, end, encoding):
    path, log, cursor = tmp_path_factory.mktemp("documents") / "chat.json", [], None
    for number, items in enumerate(versions):
        text = json.dumps({"before": "[]", "messages": items, "after": number}, indent=indent)
        path.write_text(f" {text}\n" + " " * number, encoding, newline=end)
        rows = documents.Document(path, "messages").stream("s", "chat.json", Facts()).read(cursor)
        log += rows.records
        cursor = rows.cursor
        assert not any(b"\n" in record for record in log)
        assert documents.rebuild(log) == path.read_bytes()


def test_a_file_that_is_rewritten_at_each_turn_costs_what_changed(home, config):
    path = homes.cline(home)
    chat = json.loads(path.read_text())
    for turn in range(40):
        chat["messages"].append(
            {"id": f"t{turn}", "role": "user", "content": os.urandom(500).hex()}
        )
        homes.put(path, {"updated_at": turn} | chat)
        sync(config, changed=[str(path)])
    [(stored,)] = archive_rows(config, "SELECT sum(size) FROM block")
    assert stored < 1.3 * path.stat().st_size
    assert len(said(config, homes.ID)) == 44


def test_a_half_written_document_waits_and_one_that_stays_broken_is_kept(home, config):
    path = homes.cline(home)
    path.write_text(path.read_text()[:200])
    assert "not whole JSON yet" in sync(config).problems[0].message
    os.utime(path, (1, 1))
    assert "archived but not searchable" in sync(config).problems[0].message


def test_rows_that_are_deleted_or_switched_off_stay_as_rewound(home, config):
    path = homes.hermes(home)
    sync(config)
    with closing(apsw.Connection(str(path))) as db:
        db.execute("ALTER TABLE messages ADD active DEFAULT 1; DELETE FROM messages WHERE id = 4")
        db.execute(
            "INSERT INTO messages (id, session_id, role, content, active) VALUES"
            " (5, ?1, 'user', 'undone', 0), (6, ?1, 'user', 'kept', 1)",
            (homes.ID,),
        )
    assert rewound(config) == [homes.ANSWER, "undone"]


def test_a_later_export_adds_only_what_is_new_and_an_earlier_one_nothing(home, config):
    first = homes.chatgpt_export(home).rename(home / "first.zip")
    assert pondpool_json("import", "export", first)["messages"] == 7
    assert rewound(config) == ["An answer that was tried again"]
    with zipfile.ZipFile(first) as archive:
        [chat] = json.loads(archive.read("conversations.json"))
    said_later = {"author": {"role": "user"}, "content": {"parts": ["Back to that one"]}}
    chat["mapping"]["i"] = {"parent": "h", "message": said_later}
    later = homes.put(home / "later.json", [chat | {"current_node": "i", "update_time": 2e9}])
    assert pondpool_json("import", "export", later)["messages"] == 1
    later.unlink()
    assert pondpool_json("import", "export", first)["messages"] == 0
    assert rewound(config) == [homes.ANSWER]
    assert LocalRecall(config).rows("SELECT deleted FROM sessions") == [(0,)]


def test_an_export_is_read_a_conversation_at_a_time(home, monkeypatch):
    monkeypatch.setattr(exports, "_FIRST_READ", 7)
    chats = [{"uuid": str(number), "name": "é], " * number} for number in range(20)]
    path = homes.put(home / "conversations.json", chats)
    assert list(exports.conversations(path)) == chats
    monkeypatch.setattr(exports, "MAX_CONVERSATION_CHARS", 50)
    with pytest.raises(BadContent, match="larger than"):
        list(exports.conversations(path))


@pytest.mark.parametrize("content", ["", "{}", "[]", '[{"a": 1}]', "[" * 100_000, "PK\3\4"])
def test_a_file_that_is_no_export_is_refused_by_name(home, content):
    path = homes.put(home / "notes.json", content)
    assert "notes.json" in pondpool("import", "export", path, expect=1).stderr


def test_aider_is_found_in_a_repository_that_the_archive_knows(home, config):
    history = homes.aider(home)
    config.places.config_file.unlink()
    (history.parent / ".git").mkdir()
    assert sync(config).sessions == 0
    append(transcript(home, "s"), line(1, "kiln", cwd=str(history.parent)))
    sync(config)
    sync(config)
    assert LocalRecall(config).call("pond_search", {"query": "otter"}).answer.groups
    assert str(history.parent) in [watch.folder for watch in watches(config)]
    append(history, b"\n#### now for the celadon  \n")
    assert sync(config, changed=[str(history)]).messages == 1
