from datetime import UTC, datetime, timedelta

import genai_prices
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from pondpool.config.settings import Price
from pondpool.contract import jobs
from pondpool.contract.layouts import money
from pondpool.contract.scope import EVERYTHING
from pondpool.contract.usage import UsageRequest
from pondpool.engine.usage.prices import Prices, Tokens, cost_of
from pondpool.recall import Client, check
from tests.support.history import assistant, write_session
from tests.support.recall import LocalRecall
from tests.work.coding import Coding

COUNTS = st.sampled_from([0, 1, 900, 100_000, 200_000, 300_000])


def usage(config, **arguments):
    client = Client(whole=True)
    return LocalRecall(config).answer(check(config, UsageRequest, arguments, client), client)


@given(
    st.sampled_from(["claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro", "deepseek-chat", "o3"]),
    st.datetimes(datetime(2025, 1, 1), datetime(2026, 9, 1), timezones=st.just(UTC)),
    st.tuples(*[COUNTS] * 5),
)
def test_a_price_is_the_librarys_own(model, when, counts):
    tokens = Tokens(*counts[:4], min(counts[3:]))
    theirs = genai_prices.Usage(
        input_tokens=tokens.context,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    listed = genai_prices.calc_price(theirs, model, genai_request_timestamp=when).total_price
    tariff = Prices({}).tariff(model, int(when.timestamp()) * 1000)
    assert cost_of(tariff, "assistant", tokens) == pytest.approx(float(listed))


@pytest.mark.parametrize(
    "model",
    [
        "anthropic/claude-sonnet-4.5",
        "openrouter/anthropic/claude-sonnet-4.5",
        "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "claude-sonnet-4-5[1m]",
    ],
)
def test_a_model_is_known_by_its_other_names(model):
    assert 3 <= Prices({}).tariff(model, 0).cost(Tokens(10**6, 0, 0, 0, 0)) <= 3.3


def test_each_response_is_priced_by_its_own_context_and_day(home, config):
    session = Coding(home, "long")
    for tokens in (150_000, 150_000, 300_000):  # past 200,000, all cost $10 a million and not $5
        session.say("a", "claude-opus-4-6", input_tokens=tokens)
    session.time += timedelta(days=30)  # that surcharge has ended
    session.branch = "glaze"
    session.say("b", "claude-opus-4-6", input_tokens=300_000)

    def costs(**arguments):
        return {row.key: round(row.dollars, 6) for row in usage(config, **arguments).rows}

    assert costs(by="month") == {"2026-03": 4.5, "2026-04": 1.5}
    assert costs(by="week") == {"2026-03-02": 4.5, "2026-03-30": 1.5}
    assert costs(by="branch", top=1) == {"main": 4.5}
    assert costs(by="session", branch="glaze") == {session.id: 1.5}
    assert costs(project="elsewhere") == {}
    assert usage(config, top=1).total.dollars == pytest.approx(6)
    summed = LocalRecall(config).rows("SELECT round(sum(estimated_cost_usd), 6) FROM messages")
    assert summed == [(6,)]


def test_a_total_never_stands_bare_over_tokens_with_no_price(home, config):
    spent = {"input": 1_000_000, "output": 0}
    recorded = assistant("a") | {"usage": spent | {"cost": {"total": 0.02}}}
    unknown = assistant("b") | {"usage": spent | {"cost": {"total": 0}}}
    write_session(home, "s1", [recorded, unknown])

    partial = usage(config)
    assert (partial.total.cost_usd, partial.total.unpriced_tokens) == (0.02, 1_000_000)
    assert money.cost(partial.total) == "$0.02+?"
    assert "1.0M tokens of test-model have no price" in next(money.legend(partial))

    priced = usage(replace(config, prices={"Test-Model": Price(input=2, output=9)})).total
    assert (priced.cost_usd, priced.estimated_cost_usd, priced.unpriced_tokens) == (0.02, 2, 0)
    assert money.cost(priced) == "~$2.02"


def test_a_router_has_no_price_of_its_own():
    assert Prices({}).tariff("auto", 0) is None


def test_usage_crosses_a_workers_pipe(home, config):
    Coding(home, "short").say("a", input_tokens=1000)
    request = check(config, UsageRequest, {"by": "session", "branch": "main"}, Client())
    sent, scope = jobs.from_arguments(request.name, jobs.as_arguments(request, EVERYTHING))
    answer = LocalRecall(config).engine.run(sent, scope)
    assert sent == request
    assert jobs.answer_in({"answer": msgspec.to_builtins(answer)}, request) == answer
