"""One compaction, from messages to a summary and a cut."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from pondpool.compaction.cuts import Cut, Planner, room_in
from pondpool.compaction.entries import Entries
from pondpool.compaction.files import SummaryFile
from pondpool.compaction.messages import ChatMessage, read_messages, tokens_of
from pondpool.compaction.summary import FRAME_TOKENS, smallest_summary, summarise
from pondpool.config import Config
from pondpool.policy.redaction import Redactor

log = logging.getLogger("pondpool.compaction")


class Compacted(Struct, frozen=True):
    """The result: the model sees `summary`, the message at `prompt`, then all from `cut` on."""

    summary: dict[str, Any] | None
    cut: int
    prompt: int | None
    tokens_before: int
    """The size of the whole conversation or, when forced, of what the model would have seen."""
    estimated_tokens: int
    problem: str | None = None
    """Why the result does not fit the budget."""
    file: str | None = None
    """Where the summary is saved. None if it is not, and a forced cut then does not last."""

    def apply(self, messages: Sequence[Any]) -> list[Any]:
        summary = [] if self.summary is None else [self.summary]
        prompt = [] if self.prompt is None else [messages[self.prompt]]
        return [*summary, *prompt, *messages[self.cut :]]


class Compactor:
    """Fits conversations into token budgets, under one configuration."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._settings = config.compaction
        redactor = Redactor(config.redaction.patterns)
        self._entries = Entries(redactor, self._settings.entry_char_limit)

    def compact(
        self,
        data: bytes | str,
        budget: int,
        *,
        session_id: str | None = None,
        save: bool = False,
        folder: Path | None = None,
        force: bool = False,
        overflowed: bool = False,
    ) -> Compacted:
        """Compact `data`, a JSON list of messages. Saving needs the `session_id`.

        `overflowed` says that the model refused a request that was within the budget: something
        that is not counted here takes room. A forced cut then aims to halve the request.
        """
        messages = read_messages(data)
        file = SummaryFile(self._config, session_id, folder) if save and session_id else None
        smallest = smallest_summary(session_id)
        planner = Planner(messages, self._settings, room_in(budget), smallest)
        whole = before = planner.kept_tokens(Cut())

        def carry_out(cut: Cut) -> tuple[int, Cut, str]:
            if not cut.index:
                return whole, cut, ""
            text = summarise(messages[: cut.index], session_id, cut.allowance, self._entries)
            return tokens_of(text) + FRAME_TOKENS + planner.kept_tokens(cut), cut, text

        tokens, cut, text = carry_out(planner.plan(file.cut_in(messages) if file else Cut()))
        if force:
            room = min(tokens, room_in(budget)) // 2 if overflowed else room_in(budget)
            forcing = Planner(messages, self._settings, room, smallest)
            before, forced = tokens, carry_out(forcing.force(forcing.plan(cut)))
            if forced[0] < before:
                tokens, cut, text = forced
        if self._settings.debug:
            log.info(
                "session %s: %d of %d messages summarised; %d tokens, down from %d; budget %d",
                *(session_id, cut.index, len(messages), tokens, whole, budget),
            )
        problem = _problem(tokens, budget)
        if not cut.index:
            return Compacted(None, 0, None, before, tokens, problem)
        saved = _save(file, text, cut, messages[cut.index - 1]) if file else None
        summary = _as_message(text, messages[: cut.index])
        return Compacted(summary, cut.index, cut.prompt, before, tokens, problem, saved)


def _as_message(text: str, covered: Sequence[ChatMessage]) -> dict[str, Any]:
    """Wrap a summary in the role that hosts give the model as a user's, never the system's."""
    return {
        "role": "compactionSummary",
        "summary": text,
        "tokensBefore": sum(message.tokens for message in covered),
        "timestamp": covered[-1].timestamp or 0,
    }


def _save(file: SummaryFile, text: str, cut: Cut, last: ChatMessage) -> str | None:
    try:
        file.save(text, cut, last.timestamp)
    except OSError as error:  # a full disk must not cost the turn its summary
        log.warning("cannot save %s: %s; check summary_dir", file.path, error.strerror)
        return None
    return str(file.path)


def _problem(tokens: int, budget: int) -> str | None:
    if tokens <= room_in(budget):
        return None
    return (
        f"cannot fit the budget: the current prompt and the shortest summary take {tokens} tokens, "
        f"and a budget of {budget} leaves {room_in(budget)} beside the reply; "
        "raise the budget or shorten the prompt"
    )
