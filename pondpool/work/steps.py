"""A step is a tool call with its result. This pairs the two, and judges how the step went."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from pondpool.contract.rows import Outcome, Part, WholeMessage
from pondpool.work import outputs
from pondpool.work.arguments import (
    Arguments,
    Change,
    changes_in,
    command_in,
    decoded,
    subject_of,
)
from pondpool.work.scripts import Script, may_check, read_script


class Step:
    """A call, with its result once that is known. Most steps are only counted, so all is lazy."""

    def __init__(
        self, tool: str, given: object, message_id: str = "", call_id: str | None = None
    ) -> None:
        self.tool = tool
        self.message_id = message_id
        self.call_id = call_id
        self.result_id: str | None = None
        self.output = ""
        self._given = given
        self._is_flagged = False

    @classmethod
    def of(cls, call: Part, message_id: str) -> "Step":
        return cls(call.tool_name or "tool", call.text, message_id, call.call_id)

    def finish(self, output: str, is_flagged: bool, result_id: str = "") -> None:
        self.output, self._is_flagged, self.result_id = output, is_flagged, result_id

    @cached_property
    def arguments(self) -> Arguments:
        return decoded(self._given)

    @cached_property
    def subject(self) -> str:
        return subject_of(self.arguments)

    @cached_property
    def changes(self) -> list[Change]:
        return changes_in(self.tool, self.arguments)

    @cached_property
    def command(self) -> str | None:
        """The shell script that it ran. A patch that came by way of the shell is none."""
        command = command_in(self.arguments)
        return command if command == self.subject else None

    @cached_property
    def script(self) -> Script | None:
        return None if self.command is None else read_script(self.command)

    @property
    def is_check(self) -> bool:
        """Whether it ran tests, a build or a linter."""
        if not (self.command and may_check(self.command)):
            return False
        return bool(self.script and any(command.is_check for command in self.script.commands))

    @property
    def outcome(self) -> Outcome:
        if self.result_id is None or (self._is_flagged and outputs.is_cancelled(self.output)):
            return "no result"
        if self._is_flagged and outputs.is_refusal(self.output):
            return "refused"
        return "failed" if self._has_failed else "ok"

    @cached_property
    def _has_failed(self) -> bool:
        if outputs.is_empty_search(self.output):
            return False
        if self._is_flagged or self.command is None:
            return self._is_flagged
        if outputs.ends_in_bad_exit(self.output):
            return True
        hides_status = self.is_check and self.script and self.script.hides_status
        return bool(hides_status) and outputs.shows_failure(self.output)


class Timeline:
    """The steps of the messages that it has been given, in the order of their calls."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._waiting: dict[str | None, Step] = {}

    def add(self, message: WholeMessage) -> list[Step]:
        """Take the next message, and return the steps that it finishes."""
        finished = []
        for part in message.parts:
            if part.kind == "tool_call":
                self._waiting[part.call_id] = step = Step.of(part, message.message_id)
                self.steps.append(step)
            elif part.kind == "tool_result" and part.call_id in self._waiting:
                finished.append(self._waiting.pop(part.call_id))
                finished[-1].finish(part.text, part.is_failure, message.message_id)
        return finished


def steps_backwards(newest_first: Iterable[WholeMessage]) -> Iterator[Step]:
    """Yield steps from the last, reading no more messages than the caller needs."""
    results: dict[str | None, tuple[Part, str]] = {}
    for message in newest_first:
        for part in reversed(message.parts):
            if part.kind == "tool_result":
                results[part.call_id] = part, message.message_id
            elif part.kind == "tool_call":
                step = Step.of(part, message.message_id)
                if part.call_id in results:
                    result, result_id = results.pop(part.call_id)
                    step.finish(result.text, result.is_failure, result_id)
                yield step
