"""Speech in a damaged record or file is either read or reported, and never just dropped."""

import json

import pytest

from pondpool.engine.sync import sync
from tests.sources.reading import parse

SPEECH = {"role": "user", "content": "Fire the kiln"}
FOLDERS = [".openclaw/agents/main/sessions", ".codex/sessions", ".pi/agent/sessions"]


@pytest.mark.parametrize(
    ("harness", "record"),
    [
        ("openclaw", {"message": SPEECH}),
        ("openclaw", {"type": "mesage", "message": SPEECH}),
        ("openclaw", {"type": "message", "message": SPEECH | {"role": "User"}}),
        ("pi", {"type": "message", **SPEECH}),
        ("pi", SPEECH),
        ("claude-code", {"type": None, "message": SPEECH}),
        ("claude-code", {"type": "user", "message": SPEECH | {"role": 7}}),
        ("codex", {"type": 7, "payload": {"type": "message", **SPEECH}}),
        ("codex", {"type": "response_item", "payload": SPEECH}),
        ("codex", {"id": "m1", **SPEECH}),
    ],
)
def test_speech_is_read_while_anything_says_whose_it_is(harness, record):
    found = parse(harness, [record])
    assert (found.texts(role="user"), found.broken) == (["Fire the kiln"], [])


@pytest.mark.parametrize(
    ("harness", "record"),
    [
        ("openclaw", {"type": "message", "message": {"content": "Fire the kiln"}}),
        ("pi", {"type": "message", "message": "Fire the kiln"}),
        ("claude-code", {"type": "user", "message": "Fire the kiln"}),
        ("codex", {"type": "response_item", "payload": {"type": "message", "content": "Fire"}}),
    ],
)
def test_speech_of_nobody_is_reported(harness, record):
    assert len(parse(harness, [record]).broken) == 1


@pytest.mark.parametrize("folder", FOLDERS)
@pytest.mark.parametrize(
    ("end", "encoding", "cause"), [("\r", "utf-8", "CR alone"), ("\n", "utf-16", "Expecting UTF-8")]
)
def test_a_file_that_was_saved_wrongly_is_reported(config, home, folder, end, encoding, cause):
    (home / folder).mkdir(parents=True)
    line = json.dumps({"type": "message", "message": SPEECH}) + end
    (home / folder / "s1.jsonl").write_bytes((2 * line).encode(encoding))
    assert cause in sync(config).problems[0].message
