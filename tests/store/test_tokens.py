"""Every token that a harness records counts once."""

import json
from itertools import permutations

import pytest

from pondpool.engine.upkeep.stats import stats
from tests.sources.reading import parse, totals, write_lines
from tests.sources.samples import (
    MILLISECONDS,
    answers,
    asks,
    claude,
    envelope,
    meta,
    paid,
    pi,
    returns,
    says,
    tokens,
    turn,
    uses,
)
from tests.support.history import copy_data, result
from tests.support.recall import LocalRecall

BY_MODEL = (
    "SELECT model, sum(input_tokens), sum(output_tokens) FROM messages"
    " WHERE input_tokens IS NOT NULL GROUP BY model ORDER BY model"
)


def at(second, entry):
    return entry | {"timestamp": MILLISECONDS + 1000 * second, "uuid": f"{second:036}"}


def response(second, **fields):
    """It takes 100 tokens in, and gives 5 out."""
    return at(second, answers("Done.", response=f"msg_{second:024}", **fields))


def cost_state(since=0, **spent):
    usage = {
        model.replace("_", "-"): {"inputTokens": 100 * calls, "outputTokens": 5 * calls}
        for model, calls in spent.items()
    }
    return {"type": "cost-state", "startTime": MILLISECONDS + 1000 * since, "modelUsage": usage}


def write(home, name, *entries):
    lines = [{"cwd": "/srv/kiln"} | entry for entry in entries]
    write_lines(home / f".claude/projects/kiln/{name}.jsonl", lines)


def test_an_advisor_counts_once_under_its_own_model(home, config):
    steps = [
        {"type": "message", "input_tokens": 100, "output_tokens": 5},
        {"type": "advisor_message", "model": "sage-1", "input_tokens": 900, "output_tokens": 40},
    ]
    lines = [at(second, answers("Hm.", response="msg_" + "0" * 24)) for second in (1, 2)]
    for line in lines:
        line["message"]["usage"]["iterations"] = steps
    write(home, "s1", *lines)
    write(home, "fork", *lines)
    assert LocalRecall(config).rows(BY_MODEL) == [("potter-1", 100, 5), ("sage-1", 900, 40)]


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_running_totals_add_only_what_no_line_holds(home, config, order):
    start = [at(0, asks("Go")), response(1)]
    files = [
        (
            "s1",
            *start,
            cost_state(potter_1=2, namer_1=1),
            response(9),
            cost_state(potter_1=4, namer_1=1),
        ),
        ("s1/subagents/agent-a", response(2, isSidechain=True)),
        ("fork", *start, response(5), cost_state(potter_1=3, namer_1=1)),
    ]
    for number in order:
        write(home, *files[number])
        recall = LocalRecall(config)
    assert recall.rows(BY_MODEL) == [("namer-1", 100, 5), ("potter-1", 500, 25)]


def test_a_total_covers_neither_what_came_before_its_count_nor_after_it(home, config):
    write(home, "s1", response(1), response(3), cost_state(2, potter_1=2), response(4))
    assert LocalRecall(config).rows(BY_MODEL) == [("potter-1", 400, 20)]


def test_a_total_under_a_gateways_name_for_the_model_doubles_nothing(home, config):
    write(home, "s1", response(1), response(2), cost_state(alias_1=2, namer_1=1))
    assert LocalRecall(config).rows(BY_MODEL) == [("namer-1", 100, 5), ("potter-1", 200, 10)]


@pytest.mark.parametrize("label", ["relay", "chatcmpl-0000000000000000"])
def test_a_relay_that_repeats_one_id(label):
    def line(second, block, size):
        entry = at(second, answers(block, response=label))
        entry["message"]["usage"] = {"input_tokens": size, "output_tokens": 1}
        return entry

    lines = claude(
        at(0, asks("Go")),
        line(1, uses("a", "Read"), 100),
        at(2, returns("a", "ok")),
        line(3, uses("b", "Read"), 100),  # a parallel call of the same response
        at(4, returns("b", "ok")),
        line(5, "Read.", 200),
        at(6, asks("Again")),
        line(7, "Hm.", 0),
        line(8, "Done.", 200),
    )
    assert totals([parse("claude-code", lines, name) for name in ("s1", "fork")]) == [500, 3, 0, 0]


def test_codex_reports_most_responses_twice_and_a_compaction_once():
    def record(number, given=100, cached=30):
        spent = {"input_tokens": given, "cached_input_tokens": cached, "output_tokens": 5}
        return envelope("token_usage_record", response_id=f"resp_{number}", usage=spent)

    said = says("assistant", "Done.")
    entries = [meta(), turn(1), said, record(1), tokens(1), record(2, 9000, 0), tokens(1)]
    entries += [said, record(3), tokens(2), said, tokens(3)]
    assert totals([parse("codex", entries)]) == [9210, 20, 90, 0]


def test_a_codex_fork_does_not_count_the_report_that_it_starts_from():
    base = {"thread_id": "s0", "end_ordinal_exclusive": 9}
    entries = [meta(history_base=base), turn(2), tokens(1), says("assistant", "Done."), tokens(2)]
    assert totals([parse("codex", entries)]) == [70, 5, 30, 0]


def test_a_pi_tool_that_asked_a_model():
    assert totals([parse("pi", pi(paid(result("c1", "delegate", "Seven."))))]) == [100, 5, 30, 7]


@pytest.mark.parametrize(
    ("client", "unrecorded"),
    [("claude-code", None), ("codex", "title"), ("opencode", "title"), ("pi", "summary")],
)
def test_real_clients_files_hold_the_tokens_that_were_served(
    shared, home, config, client, unrecorded
):
    """Unlike the sessions of `make test-clients`, these were also held in a terminal."""
    [folder] = (shared / "clients").glob(f"{client}-[0-9]*")
    copy_data(folder / "home", home)
    served = json.loads((folder / "expected.json").read_text())["tokens_served"]
    kinds = ("input", "output", "cache_read", "cache_write")
    sums = ", ".join(f"sum({kind}_tokens)" for kind in kinds)
    assert LocalRecall(config).rows(f"SELECT {sums} FROM messages") == [
        tuple(served["all"][kind] - served.get(unrecorded, {}).get(kind, 0) for kind in kinds)
    ]
    assert stats(config).problems == ()
