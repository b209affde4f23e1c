"""Each promise of compaction, over generated conversations."""

import re
import tempfile
from itertools import pairwise
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.compaction.conversations import (
    assert_nothing_lost,
    assert_paired,
    assert_prompt_survives,
    assert_within,
    budgets,
    compact,
    conversations,
    counted_tokens,
    settings,
)

any_case = given(conversations(), budgets, settings, st.booleans())


def model_calls(messages):
    """The conversation as it stood before each of the model's answers."""
    return [messages[:at] for at, each in enumerate(messages) if each["role"] == "assistant"]


@any_case
def test_every_message_is_in_the_tail_or_in_a_range(config, messages, budget, settings, force):
    assert_nothing_lost(messages, compact(config, messages, budget, settings, force=force))


@any_case
def test_calls_stay_with_their_results(config, messages, budget, settings, force):
    assert_paired(messages, compact(config, messages, budget, settings, force=force))


@any_case
def test_the_current_prompt_survives(config, messages, budget, settings, force):
    assert_prompt_survives(messages, compact(config, messages, budget, settings, force=force))


@any_case
def test_it_fits_or_says_that_it_cannot(config, messages, budget, settings, force):
    done = compact(config, messages, budget, settings, force=force)
    if done.problem is None:
        assert_within(budget, messages, done)
    else:
        assert "cannot fit" in done.problem
        prompt = [each["content"] for each in messages if each["role"] == "user"][-1:]
        assert len("".join(prompt).encode()) / 4 + 150 > budget * 0.8, "it gave up too soon"


@any_case
def test_equal_input_gives_equal_bytes(config, messages, budget, settings, force):
    first, second = (compact(config, messages, budget, settings, force=force) for _ in range(2))
    assert first == second


@any_case
def test_quoted_text_stays_inside_short_quotes(config, messages, budget, settings, force):
    done = compact(config, messages, budget, settings, force=force)
    assert all(each["role"] != "system" for each in done.apply(messages))
    text = done.summary["summary"] if done.summary else ""
    assert not re.search(r"</summary|<\||\x1b|\u202e", text)
    for line in text.splitlines()[2:]:
        if line.startswith("- "):
            assert len(line) <= settings["entry_char_limit"]
            assert re.fullmatch(r"- [\w :-]+: `[^`]+`((, | → )`[^`]+`)*", line)
        else:
            assert re.fullmatch(r"## Messages [\w :,-]+", line)


@given(conversations(), settings)
def test_with_room_the_recent_messages_stay(config, messages, settings):
    done = compact(config, messages, 10**7, settings, force=True)
    assert len(messages) - done.cut >= min(settings["keep_recent_messages"], len(messages))


@given(conversations(), settings)
def test_with_room_a_short_history_is_left_alone(config, messages, settings):
    threshold = int(counted_tokens(messages) * 4) + 20 * len(messages)
    done = compact(config, messages, 10**7, settings | {"compression_threshold": threshold})
    assert done.apply(messages) == messages


@given(conversations(), budgets, settings)
def test_the_cut_only_advances_and_the_summary_changes_only_with_it(
    config, messages, budget, settings
):
    steps = [compact(config, so_far, budget, settings) for so_far in model_calls(messages)]
    for before, after in pairwise(steps):
        assert after.cut >= before.cut
        if (after.cut, after.prompt) == (before.cut, before.prompt):
            assert after.summary == before.summary


@given(conversations(), budgets, settings)
def test_a_restart_changes_nothing(config, messages, budget, settings):
    with tempfile.TemporaryDirectory() as folder:
        for so_far in model_calls(messages):
            resumed = compact(config, so_far, budget, settings, save=True, folder=Path(folder))
            assert resumed.apply(so_far) == compact(config, so_far, budget, settings).apply(so_far)


@given(conversations(), conversations(), budgets, budgets, settings)
def test_no_saved_cut_breaks_a_rule(config, other, messages, earlier_budget, budget, settings):
    with tempfile.TemporaryDirectory() as folder:
        saving = {"save": True, "folder": Path(folder)}
        compact(config, other, earlier_budget, settings, force=True, **saving)
        done = compact(config, messages, budget, settings, **saving)
    assert_nothing_lost(messages, done)
    assert_paired(messages, done)
    assert_prompt_survives(messages, done)
    if done.problem is None:
        assert_within(budget, messages, done)


@given(conversations(), budgets, settings, st.booleans())
def test_a_forced_cut_lasts_and_never_costs_more(config, messages, budget, settings, overflowed):
    with tempfile.TemporaryDirectory() as folder:
        saving = {"save": True, "folder": Path(folder)}
        plain = compact(config, messages, budget, settings, **saving)
        forcing = {"force": True, "overflowed": overflowed}
        forced = compact(config, messages, budget, settings, **forcing, **saving)
        later = compact(config, messages, budget, settings, **saving)
    assert forced.estimated_tokens <= forced.tokens_before == plain.estimated_tokens
    assert later.apply(messages) == forced.apply(messages)
