import re

import pytest

from tests.compaction.conversations import chat, compact, ran, stamped
from tests.support.history import assistant, result, user, write_session
from tests.support.recall import LocalRecall

SECRET = "ghp_" + "a1B2c3D4e5" * 4


def summary_of(config, messages, budget=16_000, settings=None):
    return compact(config, stamped(messages), budget, settings, force=True).summary["summary"]


def busywork(steps):
    return [each for n in range(steps) for each in ran(f"b{n}", f"cat notes{n}", "x" * 600)]


def test_the_threshold_counts_arguments_and_thinking(config):
    quiet = [user("go"), *(assistant("ok") for _ in range(20))]
    assert compact(config, quiet, 100_000).summary is None
    for heavy in assistant(thinking="t" * 4000), assistant(call=("c", "write", {"x": "t" * 4000})):
        assert compact(config, [heavy, *quiet], 100_000).summary is not None


def test_what_matters_most_goes_last(config):
    messages = [
        user("Move the billing job to the new queue. " + "Some detail. " * 40 + "Never use Redis."),
        assistant(call=("w", "edit", {"path": "jobs/billing.py"})),
        result("w", "edit", "done"),
        assistant(call=("w2", "edit", {"path": "jobs/untouched.py"})),
        result("w2", "edit", "no such text", failed=True),
        *ran("t1", "make lint", "Error: unused import", failed=True),
        *ran("t2", "make lint"),
        *ran("t3", "make test", "collecting\nKeyError: 'tenant'\n(Command exited with code 1)"),
        *ran("t4", "grep absent notes", "\n\nCommand exited with code 1", failed=True),
        *busywork(300),
        user("and then?"),
    ]
    text = summary_of(config, messages, budget=2500)
    assert "Move the billing job to the new queue." in text
    assert "Never use Redis." in text
    assert "- changed: `jobs/billing.py`\n" in text
    open_errors = [line for line in text.splitlines() if "open error" in line]
    assert len(open_errors) == 2
    assert "`exec make test` → `KeyError: 'tenant'" in open_errors[1]
    assert "cat notes0`" not in text


def test_older_ranges_are_coarser(config):
    ranges = re.findall(r"## Messages (\d+)-(\d+)", summary_of(config, chat(400), 100_000))
    lengths = [int(last) - int(first) for first, last in ranges]
    assert len(lengths) > 3
    assert lengths[1:] == sorted(lengths[1:], reverse=True)


def test_the_summary_is_bounded_whatever_the_budget(config):
    assert len(summary_of(config, chat(3000, size=200), 10**6)) <= 24_000


def test_a_call_keeps_its_name_and_arguments(config):
    text = summary_of(config, [user("go"), *ran("c", "uname -r", "6.8.0"), *chat(12)])
    assert "- called: `exec uname -r` → `6.8.0`" in text


def test_a_channels_wrapping_does_not_crowd_out_the_prompt(config):
    wrapped = (
        'Conversation info (untrusted metadata):\n```json\n{"chat_id": "%s"}\n```\n\n'
        "[Fri 2026-12-25 07:40 UTC] water the ferns" % ("9" * 400)
    )
    assert "user: `water the ferns`" in summary_of(config, [user(wrapped), *chat(12)])


@pytest.mark.parametrize("lead", range(90, 290, 9))
def test_a_secret_is_masked_wherever_the_entry_ends(config, lead):
    said = "w" * lead + " " + SECRET
    messages = [user(said), assistant(said), *ran("c", said[lead // 2 :], said), *chat(12)]
    assert "ghp_a" not in summary_of(config, messages)


@pytest.mark.parametrize("timestamp", [1772442000999, 1772442000, "2026-03-02T10:00:00+01:00"])
def test_times_and_colours_are_read_as_they_are_meant(config, timestamp):
    first = user("\x1b[32mgreen\x1b[0m") | {"timestamp": timestamp}
    text = compact(config, [first, *chat(12)], 16_000).summary["summary"]
    assert "- 2026-03-02T09:00:00Z user: `green`" in text


def test_an_earlier_summary_is_carried_on(config):
    earlier = {"role": "compactionSummary", "summary": "## Goal\n- ship the ferry timetable"}
    assert "ship the ferry timetable" in summary_of(config, [earlier, *chat(200)])


def test_a_result_larger_than_the_budget_is_summarised_but_its_prompt_stays(config):
    messages = stamped([user("read the log"), *ran("c", "cat big.log", "line\n" * 50_000)])
    done = compact(config, messages, 4000)
    assert done.problem is None
    assert done.apply(messages) == [done.summary, messages[0]]
    assert "cat big.log" in done.summary["summary"]


def test_the_prefix_of_a_plain_chat_seldom_changes(config):
    messages = stamped(chat(100))
    cuts = [compact(config, messages[:end], 200_000).cut for end in range(1, 200, 2)]
    assert len(set(cuts)) <= 15
    assert len(messages) - cuts[-1] <= 12 + 2 * 10 + 1


def test_forcing_leaves_room_for_the_reply(config):
    messages = stamped(chat(8, size=57_500))  # 230k tokens, in a window of 272k
    done = compact(config, messages, 272_000, force=True)
    assert done.estimated_tokens <= 272_000 - 50_000


def test_forcing_twice_claims_nothing_the_second_time(config):
    messages = stamped(chat(40))
    first, second = (compact(config, messages, 100_000, force=True, save=True) for _ in range(2))
    assert first.estimated_tokens < first.tokens_before
    assert second.estimated_tokens == second.tokens_before == first.estimated_tokens


def test_after_an_overflow_the_recent_messages_give_way(config):
    messages = stamped(chat(6, size=4000))
    assert compact(config, messages, 32_000, force=True).cut == 0
    assert compact(config, messages, 32_000, force=True, overflowed=True).estimated_tokens < 8000


def test_the_summary_leads_back_to_what_it_left_out(config, home):
    early = user("Some background. " * 40 + "The gate code is 4711.")
    messages = stamped([*chat(3), early, assistant("noted"), *chat(30, tag="later")])
    write_session(home, "s1", messages)
    text = compact(config, messages, 16_000).summary["summary"]
    assert "4711" not in text
    (session,) = re.findall(r"pond_get_session with id=`(.+?)`", text)
    (at,) = re.findall(r"- (\S+) user: `Some background", text)
    page = LocalRecall(config).call("pond_get_session", {"id": session, "at": at, "limit": 1})
    assert "The gate code is 4711." in page.text
