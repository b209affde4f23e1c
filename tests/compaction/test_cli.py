import json

import pytest

from tests.compaction.conversations import chat, stamped
from tests.support.history import user
from tests.support.shell import pondpool, pondpool_json

MESSAGES = stamped([*chat(40), {"role": "user", "content": "half \ud83d", "own": [1.5, None]}])


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "messages.json"
    path.write_text(json.dumps(MESSAGES))
    return path


def test_it_prints_a_summary_and_the_untouched_tail(file):
    answer = pondpool_json("compact", file, "--budget", 8000)
    summary, *tail = answer["messages"]
    assert summary["role"] == "compactionSummary"
    assert len(tail) >= 12
    assert tail == MESSAGES[-len(tail) :]
    assert answer["fits"]
    assert 0 < answer["estimated_tokens"] <= 6400
    assert not list(file.parent.rglob("*.md"))

    piped = pondpool("compact", "-", "--budget", 8000, input=file.read_text())
    assert json.loads(piped.stdout) == answer
    file.write_text(json.dumps(MESSAGES, indent=2), encoding="utf-16", newline="\r\n")
    assert pondpool_json("compact", file, "--budget", 8000) == answer


def test_with_a_session_id_it_cites_and_saves(file):
    answer = pondpool_json("compact", file, "--budget", 8000, "--session-id", "abc")
    assert "id=`abc`" in answer["messages"][0]["summary"]
    assert "id=`abc`" in (file.parent / "abc.clawmind.md").read_text()


def test_it_says_when_it_cannot_fit(file):
    messages = [*chat(3), user("p" * 8000)]
    file.write_text(json.dumps(messages))
    done = pondpool("compact", file, "--budget", 1000, expect=1)
    assert "cannot fit the budget" in done.stderr
    answer = json.loads(done.stdout)
    assert (answer["fits"], answer["messages"][-1]) == (False, messages[-1])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"messages": []}', "Expected `array`"),
        (b'[{"role": "user"}, {"content": "x"}]', "`role` - at `$[1]`"),
        (b'[{"role": "user"', "line 1"),
        (b'[{"role": "user", "content": "caf\xe9"}]', "utf-8"),
    ],
)
def test_bad_input_is_explained(file, content, cause):
    file.write_bytes(content)
    assert cause in pondpool("compact", file, "--budget", 1000, expect=1).stderr


def test_a_null_among_the_blocks_is_passed_over(file):
    messages = [{"role": "user", "content": [None, {"type": "text", "text": "hello"}]}]
    file.write_text(json.dumps(messages))
    assert pondpool_json("compact", file, "--budget", 8000)["messages"] == messages
