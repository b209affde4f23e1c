"""What tokens cost, by the user's own prices or else by those that genai-prices comes with.

Nothing is fetched: that library goes online only when it is told to update.
"""

from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from pondpool.config.settings import Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

_LAST_SECOND = 253_370_764_800  # of the year 9998


class Tokens(NamedTuple):
    """The figures of one response, or the sums of several."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cache_write_1h: int
    """The part of `cache_write` that is kept for an hour, which costs more."""

    @property
    def context(self) -> int:
        return self.input + self.cache_read + self.cache_write


class Tariff(NamedTuple):
    """A model's prices at one time."""

    tiers: tuple[tuple[float, Price], ...]
    """Each price with the largest context that it holds for, from the smallest."""

    @property
    def flat_up_to(self) -> float:
        return self.tiers[0][0]

    def cost(self, tokens: Tokens, context: int = 0) -> float:
        """In dollars. A response's `context` decides the price of all its tokens."""
        price = next(price for most, price in self.tiers if context <= most)
        write = price.input if price.cache_write is None else price.cache_write
        for_an_hour = min(tokens.cache_write_1h, tokens.cache_write)
        return (
            tokens.input * price.input
            + tokens.output * price.output
            + tokens.cache_read * (price.input if price.cache_read is None else price.cache_read)
            + (tokens.cache_write - for_an_hour) * write
            + for_an_hour * (write if price.cache_write_1h is None else price.cache_write_1h)
        ) / 1e6


class Prices:
    """Finds the tariff of a model at a time."""

    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = {model.lower(): Tariff(((inf, price),)) for model, price in own.items()}
        self._listed: dict[int, tuple[ModelPrice, Tariff | None]] = {}
        """By the identity of the library's price, which has no hash and is kept alive here."""

    def tariff(self, model: str | None, time: int) -> Tariff | None:
        name = (model or "unknown").lower()
        if name in self._own:
            return self._own[name]
        if model is None or (listed := _look_up(name)) is None:
            return None
        seconds = min(max(time, 0) // 1000, _LAST_SECOND)
        price = listed.get_prices(datetime.fromtimestamp(seconds, UTC))
        if id(price) not in self._listed:
            self._listed[id(price)] = price, _as_tariff(price)
        return self._listed[id(price)][1]


def cost_of(tariff: Tariff, role: str, tokens: Tokens) -> float:
    """The cost of one message. A system row sums many small calls, so it has no one context."""
    return tariff.cost(tokens, 0 if role == "system" else tokens.context)


@cache
def _look_up(model: str) -> "ModelInfo | None":
    """Harnesses name a model as its provider, a router or a cloud does."""
    from genai_prices import Usage, calc_price  # a quarter of a second

    name = model.removesuffix("[1m]")
    maker, _, bare = name.rpartition("/")
    by_maker = [(bare, maker.rpartition("/")[2]), (bare, None)] if maker else [(name, None)]
    for spelling, provider in (*by_maker, (name, "openrouter"), (name, "aws")):
        try:
            return calc_price(Usage(), spelling, provider_id=provider).model
        except LookupError:
            continue
    return None


def _as_tariff(listed: "ModelPrice") -> Tariff | None:
    if listed.input_mtok is None:  # as for a router, whose price is that of the model it picks
        return None
    rates = {name: getattr(listed, f"{name}_mtok") for name in Price.__struct_fields__}
    steps = {tier.start for rate in rates.values() for tier in getattr(rate, "tiers", ())}

    def price(context: float) -> Price:
        given = {name: _rate(rate, context) for name, rate in rates.items() if rate is not None}
        return Price(**{"output": 0, **given})

    return Tariff(tuple((most, price(most)) for most in (*sorted(steps), inf)))


def _rate(rate: "Decimal | TieredPrices", context: float) -> float:
    if isinstance(rate, Decimal):
        return float(rate)
    return float([rate.base, *(tier.price for tier in rate.tiers if context > tier.start)][-1])
