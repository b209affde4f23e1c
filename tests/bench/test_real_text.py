"""The scale corpus that is grown from a real history."""

import json
import uuid

import click
import pytest

from bench.corpus import transcripts
from bench.real_text import History

OWN_WORDS = ["thermocouple", "marmalade", "quarterdeck"]


@pytest.fixture
def history(tmp_path):
    folder = transcripts(tmp_path / "source") / "-app"
    folder.mkdir(parents=True)
    for number, word in enumerate(OWN_WORDS):
        session = str(uuid.uuid5(uuid.NAMESPACE_URL, word))
        records = [
            {
                "type": "assistant",
                "sessionId": session,
                "uuid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{word}{turn}")),
                "timestamp": "2026-03-01T10:00:00.000Z",
                f"onlyInFile{number}": True,
                "message": {"content": [{"type": "text", "text": f"Rewrote {word}\nhandling é"}]},
            }
            for turn in range(2)
        ]
        lines = [*map(json.dumps, records), '{"cut short']
        (folder / f"{session}.jsonl").write_text("\n".join(lines))
    return History(tmp_path / "source")


def grown(history, home, messages):
    history.write(home, messages)
    files = transcripts(home).rglob("*.jsonl")
    return [(path, json.loads(line)) for path in files for line in path.read_text().splitlines()]


def said(record):
    return record["message"]["content"][0]["text"]


def test_copies_have_their_own_ids_days_and_rare_words(history, tmp_path):
    written = grown(history, tmp_path / "home", 17)
    records = [record for _, record in written]
    assert len({record["uuid"] for record in records}) == len(records) == 17
    assert all(path.stem == record["sessionId"] for path, record in written)
    days = {record["timestamp"][:10] for record in records}
    assert days == {"2026-03-01", "2026-01-30", "2025-12-31"}
    words = {word for record in records for word in said(record).split()}
    assert len(words - {"Rewrote", "handling", "é"}) == 9
    assert words >= set(OWN_WORDS)
    assert all(record.keys() & {"onlyInFile0", "onlyInFile1", "onlyInFile2"} for record in records)


def test_questions_are_about_what_was_written_and_none_comes_twice(history, tmp_path):
    records = [record for _, record in grown(history, tmp_path / "home", 18)]
    questions = history.questions(18)
    rare = questions.draw({"rare": 1}, 4) + questions.draw({"rare": 1}, 50)
    assert sorted(question.arguments["query"] for question in rare) == sorted(
        {said(record).split()[1] for record in records}
    )
    pages = questions.draw({"session": 1}, 50)
    assert {page.arguments["id"] for page in pages} == {record["sessionId"] for record in records}


def test_a_folder_without_a_history_is_refused(tmp_path):
    with pytest.raises(click.ClickException, match="holds no Claude Code conversation"):
        History(tmp_path)
