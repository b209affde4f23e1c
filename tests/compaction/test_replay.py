"""Real, long sessions, compacted as a host would ask for it."""

import json
from itertools import pairwise

import msgspec
import pytest

from pondpool.compaction import Compactor
from tests.compaction.conversations import (
    assert_nothing_lost,
    assert_paired,
    assert_prompt_survives,
    assert_within,
    counted_tokens,
)

BUDGET = 16_000


@pytest.fixture(scope="module")
def sessions(shared):
    files = [f for f in (shared / "public/pi").rglob("*.jsonl") if f.stat().st_size > 500_000]
    assert files
    entries = ([json.loads(line) for line in file.read_bytes().splitlines()] for file in files)
    return [[each["message"] for each in some if each["type"] == "message"] for some in entries]


def replay(config, messages, ends):
    """Check every rule at each call, and return how many calls kept the previous one's prefix."""
    compactor = Compactor(config)
    encoded = [msgspec.json.encode(message) for message in messages]
    requests = []
    for end in ends:
        so_far = messages[:end]
        done = compactor.compact(b"[%b]" % b",".join(encoded[:end]), BUDGET, session_id="replay")
        assert done.problem is None
        assert_nothing_lost(so_far, done)
        assert_paired(so_far, done)
        assert_prompt_survives(so_far, done)
        assert_within(BUDGET, so_far, done)
        requests.append(done.apply(so_far))
    return sum(after[: len(before)] == before for before, after in pairwise(requests))


def test_before_each_model_call(config, sessions):
    for messages in sessions:
        ends = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
        assert replay(config, messages, ends) >= 0.8 * (len(ends) - 1)


def test_once_per_turn(config, sessions):
    for messages in sessions:
        ends = [at for at, each in enumerate(messages, 1) if each["role"] == "user"]
        # No engine can keep the prefix across a turn that alone is larger than the room.
        possible = sum(counted_tokens(messages[a:b]) <= BUDGET * 0.8 for a, b in pairwise(ends))
        assert replay(config, messages, ends) >= 0.8 * possible
