"""A secret in a session cannot be had through any tool, whole or in pieces."""

import json
import re

import pytest

from pondpool.config import load_config
from pondpool.policy.redaction import MASK
from tests.service.fronts import configure
from tests.store.histories import append, line, transcript, uid
from tests.support.history import assistant, result, user, write_session
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool, pondpool_json
from tests.work.coding import Coding

CORE = "Vx9Qk7Jw3Zp5Hq8Xv2Kj6Wz4Qy1Fb0Gm"
TOKEN = f"ghp_{CORE}"
PASSWORD = "wqzxjvkpfy"
LONG = "".join(f"{number:05} {TOKEN} " for number in range(5000))


@pytest.fixture
def recall(home, config):
    call = ("c1", "write", {"path": f"/keys/{TOKEN}", "password": PASSWORD, "text": f"a\n{TOKEN}"})
    messages = [
        user(f"deploy with {TOKEN} please") | {"__openclaw": {"senderName": TOKEN}},
        assistant(f"deploy uses password={PASSWORD}", thinking=f"it is {TOKEN}", call=call),
        result("c1", "write", f"deploy failed\nCookie: sid={CORE}", failed=True),
        assistant(LONG),
    ]
    write_session(home, "s1", messages)
    return LocalRecall(config)


def assert_clean(text):
    for secret in (CORE.lower(), PASSWORD):
        for start in range(len(secret) - 5):
            piece = secret[start : start + 6]
            assert piece not in text.lower()
            assert piece.encode().hex() not in text.lower()
    assert CORE[:6].encode().hex() not in text.lower()


def test_search_neither_shows_nor_confirms_it(recall):
    for arguments in ({"query": "deploy"}, {"query": "deploy", "role": "tool"}, {"tool": "write"}):
        text = recall.call("pond_search", arguments).text
        assert "s1" in text
        assert_clean(text)
    guesses = [TOKEN, CORE, CORE[:-1], f"{CORE[:8]}*", f"ghp_{CORE[:3]}*", PASSWORD, PASSWORD[:-1]]
    for guess in guesses:
        answer = recall.call("pond_search", {"query": guess}).answer
        assert not answer.groups, guess
        assert_clean(" ".join(answer.notes).replace(guess.rstrip("*"), ""))
    for name in ("file", "sender"):
        assert not recall.call("pond_search", {name: TOKEN}).answer.sessions


def test_no_page_and_no_offset_cuts_into_it(recall):
    assert_clean(recall.call("pond_get_session", {"id": "s1"}).text)
    for offset in range(60):
        for message in ("s1-m1", "s1-m2", "s1-m3"):
            arguments = {"id": message, "offset": offset, "context_after": 0}
            assert_clean(recall.call("pond_get_message", arguments).text)
    pages, offset = [], "0"
    while offset:
        pages.append(recall.call("pond_get_message", {"id": "s1-m4", "offset": int(offset)}).text)
        offset = "".join(re.findall(r"offset=(\d+)", pages[-1])[-1:])
    assert len(pages) > 2
    assert f"04999 {MASK}" in pages[-1]
    assert_clean("".join(pages))


def test_sql_cannot_spell_it_out_of_any_column(recall):
    columns = recall.rows(
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_name != 'fts'"
    )
    assert {("parts", "variant_data"), ("files", "path"), ("sessions", "title")} <= set(columns)
    for table, column in columns:
        start = f'substr("{column}", 1, 400)'
        pieces = f"hex({start}), replace({start}, 'ghp_', ''), substr({start}, 18, 12)"
        assert_clean(str(recall.rows(f"SELECT {pieces} FROM {table}")))
        guess = f"""("{column}" LIKE '%{CORE[:5]}%' OR instr("{column}", '{PASSWORD[:5]}'))"""
        assert recall.rows(f"SELECT count(*) FROM {table} WHERE {guess}") == [(0,)]
    assert recall.rows(f"SELECT count(*) FROM parts WHERE instr(variant_data, '{MASK}')") != [(0,)]


def test_a_search_for_it_says_why_it_finds_nothing(recall):
    for guess in (TOKEN, CORE, f"password={PASSWORD}", "Tr0ub4dor-88x"):
        assert "forget --matching - --dry-run" in recall.call("pond_search", {"query": guess}).text
        assert "not indexed" in pondpool_json("search", guess)["notes"][-1]
    for query in ("deploy", "zeppelin", "reset the password"):
        assert "not indexed" not in recall.call("pond_search", {"query": query}).text


def test_a_folders_name_is_masked_wherever_it_shows(home):
    folder = home / "acme-merger"
    (folder / ".git").mkdir(parents=True)
    append(transcript(home, "s"), line(1, "kiln", cwd=str(folder)))
    configure('[redaction]\npatterns = ["acme-merger"]\n')
    for words in (["session"], ["session", "s"], ["search", "kiln"], ["message", uid(1)]):
        shown = str(pondpool_json(*words))
        assert MASK in shown
        assert "acme-merger" not in shown


def test_it_is_in_nothing_that_tells_of_the_work_wherever_that_is_cut(home, config):
    session = Coding(home, "work", cwd=str(home), branch=f"try-{TOKEN}")
    many = f"{TOKEN} x" * 300
    session.user(f"Never print {many}")
    saved = session.path.with_suffix("") / "tool-results/b1.txt"
    saved.parent.mkdir(parents=True)
    saved.write_text(f"preview\n{many}")
    session.run("env", f"<persisted-output>Full output saved to: {saved}\n\npreview")
    session.run(f"make test {many}", f"error: {many}", failed=True)
    session.edit(".env", f"DB_PASSWORD={PASSWORD}", f"glaze {many}")
    session.run("git commit -am x", f"[try-{TOKEN} 5d6e7f8] Use {many}")
    session.say(many)
    typed = {"sessionId": session.id, "display": f"aside {many}", "timestamp": 1772460000000}
    (home / ".claude/history.jsonl").write_text(json.dumps(typed) + "\n")
    recall = LocalRecall(config)
    for tool, arguments in [
        ("pond_get_session", {"id": session.id, "brief": True}),
        ("pond_get_session", {"id": session.id, "tools": "calls"}),
        ("pond_search", {"brief": True}),
        ("pond_search", {"written": "glaze"}),
        ("pond_search", {"query": "preview aside"}),
        ("pond_sql", {"query": "SELECT hex(branch), hex(subject), subject FROM commits"}),
    ]:
        text = recall.call(tool, arguments).text
        assert MASK in text, arguments
        assert_clean(text)
    pondpool_json("resume", session.id, "--in", "pi")
    [handed] = (home / ".pi").rglob("*.jsonl")
    for text in (pondpool("export", session.id).stdout, handed.read_text()):
        assert MASK in text
        assert_clean(text)


def test_an_error_does_not_repeat_it(recall):
    for tool, arguments in [("pond_get_session", {"id": TOKEN}), ("pond_sql", {"query": TOKEN})]:
        reply = recall.call(tool, arguments)
        assert reply.is_error
        assert_clean(reply.text)


def test_a_new_pattern_takes_effect_on_what_is_already_archived(recall):
    assert recall.call("pond_search", {"query": "please"}).answer.groups
    stricter = LocalRecall(load_config({"redaction": {"patterns": ["ple+ase"]}}))
    assert not stricter.call("pond_search", {"query": "please"}).answer.groups
    assert stricter.rows("SELECT count(*) FROM parts WHERE variant_data LIKE '%please%'") == [(0,)]
