"""A transcript as episodes: a prompt, the steps that the agent took, and how the user took it."""

from collections.abc import Iterable

from msgspec import Struct, field

from pondpool.contract.rows import Part, WholeMessage
from pondpool.work import outputs, prompts
from pondpool.work.arguments import Arguments, Change, path_in
from pondpool.work.scripts import Script
from pondpool.work.steps import Step


class ToolStep(Struct):
    """A tool call that got its result."""

    message_id: str
    tool: str
    arguments: Arguments
    script: Script | None
    """The parsed script, if the call was a shell command."""
    path: str | None
    changes: list[Change]
    output: str = ""
    failed: bool = False
    remark: str = ""
    """What the agent said next."""

    @property
    def is_edit(self) -> bool:
        return bool(self.changes)


class Episode(Struct):
    """A prompt, the steps that followed it, and whether the user objected to the result."""

    prompt: str
    steps: list[ToolStep] = field(default_factory=list)
    answered: bool = False
    objected: bool = False


def read_episodes(messages: Iterable[WholeMessage]) -> list[Episode]:
    episodes = [Episode("")]
    waiting: dict[str | None, ToolStep] = {}
    for message in messages:
        said = "\n".join(part.text for part in message.parts if part.kind == "text").strip()
        if said and message.role == "user":
            episodes[-1].objected = prompts.objects(said)
            episodes.append(Episode(said))
        episode = episodes[-1]
        if said and message.role == "assistant":
            episode.answered = True
            if episode.steps:
                episode.steps[-1].remark = episode.steps[-1].remark or said
        for part in message.parts:
            if part.kind == "tool_call":
                episode.answered = False
                waiting[part.call_id] = _step(message.message_id, part)
            elif part.kind == "tool_result" and (step := waiting.pop(part.call_id, None)):
                step.output, step.failed = part.text, _has_failed(step, part)
                if not (step.failed and outputs.is_refusal(part.text)):
                    episode.steps.append(step)
    return [episode for episode in episodes if episode.prompt or episode.steps]


def _step(message_id: str, call: Part) -> ToolStep:
    step = Step.of(call, message_id)
    changes = [] if step.script else step.changes
    path = changes[0].path if changes else path_in(step.arguments)
    return ToolStep(message_id, step.tool, step.arguments, step.script, path, changes)


def _has_failed(step: ToolStep, result: Part) -> bool:
    if result.is_failure or step.script is None:
        return result.is_failure
    return outputs.has_bad_exit(result.text) or (
        step.script.hides_status and outputs.shows_failure(result.text)
    )
