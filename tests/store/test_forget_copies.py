"""Copies go with their original, whenever they arrive, and a backup brings nothing back."""

import json
import shutil

import pytest

from pondpool.config import load_config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import erasures
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.verify import verify
from tests.sources.samples import envelope, meta, says, turn
from tests.store.histories import append, line, rows, said, tamper, traces, transcript, uid
from tests.store.test_forget import SECRET, WORD, forget, record
from tests.support.shell import pondpool_json

LONG = f"{WORD} is the word.\nKeep it " + "well " * 60


def fork(home, name, parent, text, title=None):
    """A fork that gives its copy a new id and a new time, as Claude Code's SDK does."""
    origin = {"sessionId": parent, "messageUuid": uid(parent)}
    copy = json.loads(line(name, text, second=ord(name))) | {"forkedFrom": origin}
    title = title or " ".join(text.split())[:100] + " (Branch)"
    own = line(f"{name}-own", "own", second=999)
    append(
        transcript(home, name), record(type="custom-title", customTitle=title), record(**copy), own
    )


def rollout(home, name, *entries, **header):
    path = home / ".codex" / "sessions" / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    top = [] if path.exists() else [meta(name)]
    for entry in top:
        entry["payload"] |= header
    append(path, *(record(**entry) for entry in (*top, *entries)))


def first_message(config, session):
    sync(config)
    sql = "SELECT message_id FROM message m JOIN session s ON s.id = m.session WHERE session_id = ?"
    return rows(config, f"{sql} ORDER BY position", session)[0][0]


@pytest.mark.parametrize("is_later", [False, True])
@pytest.mark.parametrize("wish", [{"session": "s"}, {"message": uid("s")}, {"matching": WORD}])
def test_forks_with_new_ids_and_their_titles(config, home, wish, is_later):
    append(transcript(home, "s"), line("s", LONG))
    if is_later:
        forget(config, **wish)
    fork(home, "a", "t", LONG)
    sync(config)
    fork(home, "t", "s", LONG)
    sync(config) if is_later else forget(config, **wish)
    assert (traces(config, WORD), said(config, "t"), said(config, "a")) == ([], ["own"], ["own"])


def test_a_message_named_in_a_fork_goes_from_its_parent_too(config, home):
    append(transcript(home, "s"), line("s", SECRET))
    fork(home, "t", "s", SECRET)
    fork(home, "u", "s", SECRET)
    forget(config, message=uid("t"))
    assert traces(config, WORD) == []


def test_a_later_fork_is_not_named_after_a_forgotten_title(config, home):
    append(transcript(home, "s"), line("s", "hello"), record(type="ai-title", aiTitle=WORD))
    rollout(home, "c", turn(1), says("user", SECRET))
    forget(config, session="s")
    forget(config, session="c")
    fork(home, "t", "s", "hello", title=f"{WORD} (fork)")
    rollout(home, "d", turn(2), says("user", "own"), forked_from_id="c")
    (home / ".codex/session_index.jsonl").write_bytes(record(id="d", thread_name=SECRET))
    sync(config)
    assert (traces(config, WORD), said(config, "d")) == ([], ["own"])


def test_the_same_words_in_a_stranger_stay(config, home):
    append(transcript(home, "s"), line("s", "continue"))
    forget(config, session="s")
    title = record(type="custom-title", customTitle="continue")
    append(transcript(home, "t"), line("t", "continue"), title)
    sync(config)
    assert rows(config, "SELECT title, messages FROM session") == [("continue", 1)]


@pytest.mark.parametrize("is_later", [False, True])
@pytest.mark.parametrize("text", ["zqx", LONG], ids=["short", "long"])
def test_request_logs_and_compactions(config, home, text, is_later):
    def echo():
        content = f"<system-reminder>\nBe brief.\n</system-reminder>\n{text}"
        blob = record(type="api-request-blob", message={"role": "user", "content": content})
        append(transcript(home, "s"), blob)
        history = [says("user", text)["payload"]]
        rollout(home, "c", envelope("compacted", message="So far.", replacement_history=history))

    append(transcript(home, "s"), line("s", text), line("kept", "kept", second=1))
    rollout(home, "c", turn(1), says("user", text), says("assistant", "kept"))
    if not is_later:
        echo()
    forget(config, message=uid("s"))
    forget(config, message=first_message(config, "c"))
    if is_later:
        echo()
        sync(config)
    assert said(config, "s") == said(config, "c") == ["kept"]
    assert [place for place in traces(config, text.split()[0]) if " " in place] == []


@pytest.mark.parametrize("is_whole", [False, True])
def test_approval_reviews(config, home, is_whole):
    def review(name):
        quoted = says("user", f">>> TRANSCRIPT START\n[1] user: {SECRET}\n>>> TRANSCRIPT END")
        source = {"subagent": {"other": "guardian"}}
        entries = (quoted, says("assistant", f"allow {WORD}"))
        rollout(home, name, *entries, source=source, parent_thread_id="c")

    rollout(home, "c", turn(1), says("user", SECRET), says("assistant", "done"))
    review("before")
    assert [each["session_id"] for each in pondpool_json("session")["sessions"]] == ["c"]
    assert rows(config, "SELECT count(*) FROM message WHERE role = 'user'") == [(1,)]
    forget(config, **({"session": "c"} if is_whole else {"message": first_message(config, "c")}))
    assert traces(config, WORD) == []
    review("after")
    sync(config)
    assert traces(config, WORD) == []


def test_a_subagents_report_goes_from_its_parents_events(config, home):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "c"}}}
    start = (turn(1), says("user", "hello"))
    history = [start[1]["payload"]]
    report = envelope("event_msg", type="agent_message", message=f"It says: {SECRET}")
    rollout(home, "c", *start, report, envelope("compacted", message="So far.", history=history))
    rollout(home, "helper", *start, turn(2), says("assistant", SECRET), source=source)
    forget(config, session="helper")
    assert (traces(config, WORD), said(config, "c")) == ([], ["hello", "So far."])


def test_a_codex_session_takes_its_subagents_along(config, home):
    rollout(home, "c", turn(1), says("user", "hello"))
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "c"}}}
    rollout(home, "helper", turn(2), says("user", SECRET), source=source)
    forget(config, session="c")
    assert traces(config, WORD) == []


@pytest.mark.parametrize("client", ["claude-code-2.1.358", "codex-0.177.3"])
def test_a_prompt_goes_from_what_real_clients_wrote(config, home, shared, client):
    shutil.copytree(shared / "clients" / client / "home", home, dirs_exist_ok=True)
    sync(config)
    [hit, *_] = rows(config, "SELECT session_id FROM session ORDER BY created_at")
    sql = "SELECT message_id FROM message m JOIN session s ON s.id = m.session WHERE session_id = ?"
    ids = [row[0] for row in rows(config, f"{sql} ORDER BY position", *hit)]
    [prompt] = [id for id, text in zip(ids, said(config, *hit), strict=True) if "userotter" in text]
    forget(config, message=prompt)
    assert traces(config, "userotter") == []


def go_back(config, copy):
    shutil.rmtree(config.places.data)
    config.places.data.mkdir(0o700)
    shutil.copy(copy, config.places.archive)


@pytest.mark.parametrize("is_from_0_1", [False, True])
def test_going_back_to_a_backup_brings_nothing_back(config, home, tmp_path, is_from_0_1):
    append(transcript(home, "s"), line(1, "kept"), line(2, SECRET), line(3, SECRET)[:-9])
    sync(config)
    backup(config, tmp_path / "b")
    append(transcript(home, "younger"), line(4, SECRET))
    forget(config, matching=WORD)
    if is_from_0_1:  # which kept the digests in the archive alone
        shutil.rmtree(erasures.folder(config.places))
        tamper(config.places.archive, "DELETE FROM meta WHERE name LIKE 'applied %'")
        verify(config, rebuild=True)
    go_back(config, tmp_path / "b")
    with pytest.raises(RecallError, match="yet to be erased"):
        restore(config, "s", tmp_path / "out", all_generations=False)
    assert verify(config).faults == []
    assert (traces(config, WORD), said(config, "s")) == ([], ["kept"])
    assert "backup" in [remnant.kind for remnant in forget(config, session="s").remains]


def test_erasures_outlive_the_data_folder_and_merge_by_copying(config, home, tmp_path):
    append(transcript(home, "s"), line(1, "kept"), line(2, SECRET), line(3, "heron"))
    other = load_config(environ={"HOME": str(home), "PONDPOOL_HOME": str(tmp_path / "other")})
    forget(config, matching=WORD)
    forget(other, matching="heron")
    ours, theirs = erasures.folder(config.places), erasures.folder(other.places)
    shutil.copytree(ours, theirs, dirs_exist_ok=True)
    shutil.copytree(theirs, ours, dirs_exist_ok=True)
    shutil.rmtree(config.places.data)
    for each in (config, other):
        sync(each)
        assert (traces(each, WORD), said(each, "s")) == ([], ["kept"])
    (ours / "0.erasure").write_bytes(b"damaged")
    with pytest.raises(RecallError, match=r"0\.erasure is damaged"):
        sync(config)
