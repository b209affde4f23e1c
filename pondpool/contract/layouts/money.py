"""Tokens and cost in few characters. A cost always shows whether it is exact, and whole."""

from collections.abc import Iterator

from pondpool.contract.rows import Spent, Usage

_MOST_MODELS = 5


def cost(spent: Spent) -> str:
    """`~` marks an estimate, and `+?` a sum that leaves out tokens with no price."""
    if spent.unpriced_tokens and not spent.dollars:
        return "?"
    mark = "~" if spent.estimated_cost_usd else ""
    amount = "<$0.01" if 0 < spent.dollars < 0.005 else f"${spent.dollars:,.2f}"
    return mark + amount + ("+?" if spent.unpriced_tokens else "")


def tokens(count: int) -> str:
    for unit, size in (("G", 10**9), ("M", 10**6), ("k", 10**3)):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def legend(usage: Usage) -> Iterator[str]:
    """The sentences that explain the marks of `cost`."""
    total = usage.total
    if total.estimated_cost_usd:
        recorded = f"; harnesses recorded ${total.cost_usd:,.2f}" if total.cost_usd else ""
        yield f"~ ${total.estimated_cost_usd:,.2f} is an estimate from list prices{recorded}."
    if total.unpriced_tokens:
        models = ", ".join(usage.unpriced_models[:_MOST_MODELS])
        others = " and others" * (len(usage.unpriced_models) > _MOST_MODELS)
        yield (
            f"? The cost is partial: {tokens(total.unpriced_tokens)} tokens of {models}{others} "
            'have no price. Give one under [prices."MODEL"] in the config file.'
        )
