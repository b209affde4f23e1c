"""Choose what a brief says of a session's prompts and steps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from pondpool.contract.rows import Quote, WholeMessage, speech
from pondpool.work import prompts
from pondpool.work.failures import still_open
from pondpool.work.steps import Step

_GOAL_CHARS = 300
_PROMPT_CHARS = 160
_MOST_RULES = 4
_OWN_WORDS = 1500  # characters: the rest of a longer prompt is mostly pasted
_RECENT_STEPS = 60  # an error before these was worked around, or no longer matters
_COMMAND_PATIENCE = 20  # steps, for a command that is no check
_TOOL_PATIENCE = 5  # steps: an agent soon finds another way than a tool that failed
_PASTED = re.compile(r"```(?s:.*?)(?:```|\Z)|^(?:\t|  |[>$❯|+]).*", re.MULTILINE)
_NO_RULE = re.compile(
    r"(?i)\?\W*$|\b(?:i|we|they) (?:do not|don['’]?t) (?:know|think|see|have|understand|get|mind)"
)


def quote(message_id: str, text: str, chars: int) -> Quote:
    """The start of a text, on one line."""
    words = " ".join(text[: 4 * chars].split())
    if len(words) > chars or len(text) > 4 * chars:
        words = (words[:chars].rpartition(" ")[0] or words[:chars]) + "…"
    return Quote(message_id, words)


def goal(asked: Iterable[WholeMessage]) -> Quote | None:
    """The first prompt that says something, or else the first."""
    first = None
    for message in asked:
        if text := prompts.asked(message.parts):
            said = quote(message.message_id, re.sub(r"(?m)^#+ ", "", text), _GOAL_CHARS)
            if not prompts.is_slight(text):
                return said
            first = first or said
    return first


def latest(newest_first: Iterable[WholeMessage], chars: int = _PROMPT_CHARS) -> Quote | None:
    """The last prompt that says something."""
    said = ((message.message_id, prompts.asked(message.parts)) for message in newest_first)
    return next((quote(*each, chars) for each in said if not prompts.is_slight(each[1])), None)


def rules(newest_first: Iterable[WholeMessage], shown: str) -> list[Quote]:
    """The latest rules and corrections that are not in `shown`, oldest first."""
    found: dict[str, Quote] = {}
    for message in newest_first:
        rule = quote(message.message_id, _rule_in(speech(message.parts)), _PROMPT_CHARS)
        if rule.text.removesuffix("…") not in shown:
            found.setdefault(rule.text, rule)
        if len(found) == _MOST_RULES:
            break
    return list(found.values())[::-1]


def _rule_in(text: str) -> str:
    if prompts.is_plan(text):
        return ""
    own = _PASTED.sub("", text[:_OWN_WORDS]) if "\n" in text else text[:_OWN_WORDS]
    if prompts.objects(own) and not prompts.is_slight(own):
        return own
    said = prompts.sentences(own) if prompts.sets_rule(own) else ()
    return " ".join(each for each in said if prompts.sets_rule(each) and not _NO_RULE.search(each))


def standing(newest_first: Iterator[Step]) -> tuple[Step | None, list[Step]]:
    """The last test or build that ran to its end, and the other errors that are still open."""
    recent = list(islice(newest_first, _RECENT_STEPS))
    checks = (step for step in chain(recent, newest_first) if step.is_check)
    check = next((step for step in checks if step.outcome in ("ok", "failed")), None)
    errors = (step for step in still_open(reversed(recent)) if step is not check)
    return check, [step for step in errors if _still_matters(step, recent)]


def _still_matters(error: Step, recent: Sequence[Step]) -> bool:
    patience = _COMMAND_PATIENCE if error.script else _TOOL_PATIENCE
    return error.is_check or error in recent[:patience]
