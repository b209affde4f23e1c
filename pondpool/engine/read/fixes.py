"""Under a hit on a command that failed, put what made it pass."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from pondpool.contract.layouts.calls import subject
from pondpool.contract.rows import Aside, AsideKind, Hit, SearchAnswer, WholeMessage
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.engine.read.rows import MessageRow
from pondpool.engine.read.work import SessionWork
from pondpool.work import outputs
from pondpool.work.calls import as_call
from pondpool.work.failures import is_error, is_remedy, is_retry
from pondpool.work.steps import Step, Timeline

_MOST_HITS = 3  # following a failure costs about as much as a tenth of the search
_RESULT_TO_CALL = 8  # messages
_PATIENCE = 80  # messages
_COMMAND_CHARS = 200


def with_fixes(catalog: Catalog, ids: Ids, answer: SearchAnswer) -> SearchAnswer:
    hits = ((group.session.session_id, hit) for group in answer.groups for hit in group.hits)
    at_work = (each for each in hits if each[1].labels)  # speech has no label of its kind
    fixed: dict[Hit, Hit] = {}
    told: set[Aside] = set()
    for session_id, hit in islice(at_work, _MOST_HITS):
        for message in ids.messages_in(session_id, hit.message_id)[:1]:
            asides = tuple(_fix(catalog, ids, message))
            if not told.issuperset(asides):
                told.update(asides)
                fixed[hit] = replace(hit, asides=asides)
    groups = (
        replace(group, hits=tuple(fixed.get(hit, hit) for hit in group.hits))
        for group in answer.groups
    )
    return replace(answer, groups=tuple(groups)) if fixed else answer


def _fix(catalog: Catalog, ids: Ids, hit: MessageRow) -> Iterator[Aside]:
    parts = catalog.parts(hit.text_id, hit.slot)
    if not any(
        (part.kind == "tool_call" and Step.of(part, "").command)
        or (part.kind == "tool_result" and (part.is_failure or outputs.may_have_failed(part.text)))
        for part in parts
    ):
        return
    work = SessionWork(catalog, ids, hit.session, f"rewound = {hit.rewound}")
    steps = _finished(work.messages(hit.position - _RESULT_TO_CALL, hit.position + _PATIENCE))
    own = (step for step in steps if hit.message_id in (step.message_id, step.result_id))
    failed = next(own, None)
    if failed is None or failed.command is None or not is_error(failed):
        return
    remedy = None
    for step in steps:
        if not is_retry(failed, step):
            remedy = step if is_remedy(step) else remedy
        elif step.outcome == "ok":
            if remedy:
                yield _aside("changed", remedy)
            yield _aside("passed", step)
            return


def _finished(messages: Iterator[WholeMessage]) -> Iterator[Step]:
    timeline = Timeline()
    return (step for message in messages for step in timeline.add(message))


def _aside(kind: AsideKind, step: Step) -> Aside:
    text = subject(as_call(step), _COMMAND_CHARS)
    return Aside(kind, step.message_id, text if step.command else f"{step.tool} {text}")
