"""Tokens and cost in few characters. A cost always shows whether it is exact, and whole."""

from collections.abc import Iterator

from pondpool.contract.rows import Spent, Usage

_MOST_MODELS = 5


def cost(spent: Spent) -> str:
    """`~` marks an estimate, and `+?` a sum that leaves out tokens with no price."""
    if spent.unpriced_tokens and not spent.dollars:
        return "?"
    mark = "~" if spent.estimated_cost_usd else ""
    return mark + _amount(spent.dollars) + ("+?" if spent.unpriced_tokens else "")


def _amount(dollars: float) -> str:
    return "<$0.01" if 0 < dollars < 0.005 else f"${dollars:,.2f}"


def tokens(count: int) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def legend(usage: Usage) -> Iterator[str]:
    """The sentences that explain the marks of `cost`."""
    total = usage.total
    if total.estimated_cost_usd:
        recorded = f"; harnesses recorded {_amount(total.cost_usd)}" if total.cost_usd else ""
        yield f"~ {_amount(total.estimated_cost_usd)} is an estimate from list prices{recorded}."
    if total.unpriced_tokens:
        models = ", ".join(usage.unpriced_models[:_MOST_MODELS])
        others = " and others" * (len(usage.unpriced_models) > _MOST_MODELS)
        yield (
            f"? The cost is partial: {tokens(total.unpriced_tokens)} tokens of {models}{others} "
            'have no price. Give one under [prices."MODEL"] in the config file.'
        )
