"""Decide where the summary ends and the verbatim tail begins.

Moving the cut costs a provider's whole prompt cache, so it should move seldom, and only forwards.
To need no memory for that, `Planner.plan` replays the conversation and moves the cut where it would
have moved at the time. A longer conversation then extends the plan of a shorter one.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from pondpool.compaction.messages import BYTES_PER_TOKEN, ChatMessage
from pondpool.config.settings import Compaction

_REPLY_SHARE = 1 / 5
_SUMMARY_SHARE = 1 / 5
_LARGEST_SUMMARY = 6000
_PATIENCE_TURNS = 10
_PATIENCE_MESSAGES = 120


class Cut(Struct, frozen=True):
    """The place where the summary ends and the verbatim tail begins."""

    index: int = 0
    """The messages before this one are summarised."""
    prompt: int | None = None
    """The prompt of the turn in which the cut falls. It is summarised, and also kept verbatim."""
    allowance: int = 0
    """The tokens that the summary may take."""
    forced: bool = False


def room_in(budget: int) -> int:
    """Return what a budget leaves for messages once the reply has its share."""
    return int(budget * (1 - _REPLY_SHARE))


class Planner:
    """Places the cut. In its methods, `end` is the conversation's length at the time replayed."""

    def __init__(
        self,
        messages: Sequence[ChatMessage],
        settings: Compaction,
        room: int,
        smallest_summary: int,
    ) -> None:
        self._settings = settings
        self._room = room
        self._smallest = smallest_summary
        self._length = len(messages)
        self._tokens = [0, *accumulate(message.tokens for message in messages)]
        self._chars = [0, *accumulate(message.chars for message in messages)]
        self._prompts = [at for at, message in enumerate(messages) if message.role == "user"]
        self._gaps = _gaps(messages)

    def plan(self, cut: Cut) -> Cut:
        """Carry on from an earlier cut, or from `Cut()`."""
        if not self._is_sound(cut):
            cut = Cut()
        for end in self._gaps[bisect_right(self._gaps, cut.index) :]:
            if self._tokens_with(cut, end) > self._room or self._is_overgrown(cut, end):
                cut = self._move(cut, end)
            elif self._follows_long_turn(cut, end):
                cut = self._move(cut, end, share=1 / 3)
            elif self._is_starved(cut, end):
                cut = self._move(cut, end)
        # A saved cut may stand at the very end, and date from a larger budget.
        if self._tokens_with(cut, self._length) > self._room:
            cut = self._move(cut, self._length)
        return cut

    def force(self, cut: Cut) -> Cut:
        """Move the cut now, to a summary of at most half of what it replaces."""
        if self._recent(self._length) <= cut.index:
            return replace(cut, forced=True)
        moved = self._move(cut, self._length)
        saved = (self._tokens[moved.index] - self._tokens[cut.index]) // 2
        allowance = max(self._smallest, min(moved.allowance, cut.allowance + saved))
        return replace(moved, allowance=allowance, forced=True)

    def kept_tokens(self, cut: Cut) -> int:
        return self._tokens_with(cut, self._length) - cut.allowance

    def _is_sound(self, cut: Cut) -> bool:
        prompts = (self._prompt_before(cut.index), self._pinned(cut.index, self._length))
        is_gap = self._gap_before(cut.index) == cut.index
        return is_gap and cut.prompt in prompts and cut.allowance >= self._smallest

    def _is_overgrown(self, cut: Cut, end: int) -> bool:
        threshold = self._settings.compression_threshold
        wanted = self._recent(end)
        if wanted <= cut.index:
            return False
        if not cut.index:
            return self._chars[end] > threshold
        excess = self._chars[wanted] - self._chars[cut.index]
        turns = bisect_left(self._prompts, wanted) - bisect_left(self._prompts, cut.index)
        return excess > threshold and (
            excess > self._chars[cut.index]
            or turns >= _PATIENCE_TURNS
            or wanted - cut.index >= _PATIENCE_MESSAGES
        )

    def _follows_long_turn(self, cut: Cut, end: int) -> bool:
        """Whether a turn that overran the budget has just ended, so that room is needed."""
        return (
            cut.prompt is not None
            and self._prompt_before(end) == end - 1
            and self._prompt_before(end - 1) == cut.prompt
            and self._share_of_tail(cut.index, end) > 1 / 3
        )

    def _is_starved(self, cut: Cut, end: int) -> bool:
        """Whether something large squeezed the summary, and a new turn may have room again."""
        return (
            cut.index > 0
            and not cut.forced
            and self._prompt_before(end) == end - 1
            and cut.allowance < self._full_allowance(cut.index) // 2
        )

    def _move(self, cut: Cut, end: int, share: float = 2 / 3) -> Cut:
        """Keep the recent messages if they fill at most `share` of the tail's room, else fewer."""
        wanted = max(cut.index, self._recent(end))
        newest = max(wanted, self._gap_before(end - 1))
        # A tail that only just fits would be cut again at the next message.
        if wanted and self._share_of_tail(wanted, end) <= share:
            return self._cut_at(wanted, end)
        for index in self._gaps[bisect_right(self._gaps, wanted) : bisect_left(self._gaps, newest)]:
            if self._share_of_tail(index, end) <= 1 / 4:
                return self._cut_at(index, end)
        if newest and self._verbatim(newest, end) + self._smallest <= self._room:
            return self._cut_at(newest, end)
        # Even the newest exchange is too large. Only the prompt cannot be given up.
        last = newest if self._prompt_before(end) == newest else end
        return self._cut_at(last, end) if last else cut

    def _cut_at(self, index: int, end: int) -> Cut:
        allowance = min(self._full_allowance(index), self._room - self._verbatim(index, end))
        return Cut(index, self._pinned(index, end), max(allowance, self._smallest))

    def _full_allowance(self, index: int) -> int:
        always_worth = self._settings.compression_threshold // BYTES_PER_TOKEN
        worth = max(self._tokens[index] // 2, always_worth + self._smallest)
        return max(min(worth, int(self._room * _SUMMARY_SHARE), _LARGEST_SUMMARY), self._smallest)

    def _share_of_tail(self, index: int, end: int) -> float:
        return self._verbatim(index, end) / max(self._room - self._full_allowance(index), 1)

    def _verbatim(self, index: int, end: int) -> int:
        return self._tokens_with(Cut(index, self._pinned(index, end)), end)

    def _tokens_with(self, cut: Cut, end: int) -> int:
        tokens = cut.allowance + self._tokens[end] - self._tokens[cut.index]
        if cut.prompt is not None:
            tokens += self._tokens[cut.prompt + 1] - self._tokens[cut.prompt]
        return tokens

    def _pinned(self, index: int, end: int) -> int | None:
        prompt = self._prompt_before(end)
        return prompt if prompt is not None and prompt < index else None

    def _prompt_before(self, end: int) -> int | None:
        count = bisect_left(self._prompts, end)
        return self._prompts[count - 1] if count else None

    def _recent(self, end: int) -> int:
        return self._gap_before(end - self._settings.keep_recent_messages)

    def _gap_before(self, index: int) -> int:
        return self._gaps[max(bisect_right(self._gaps, index) - 1, 0)]


def _gaps(messages: Sequence[ChatMessage]) -> list[int]:
    """List the places, both ends included, at which a cut parts no result from its call."""
    gaps = [0]
    callers: dict[str | None, int] = {}
    for at, message in enumerate(messages):
        if message.role == "toolResult":
            caller = callers.get(message.answers, at - 1)
            del gaps[max(bisect_right(gaps, caller), 1) :]
        for call in message.calls:
            callers[call.id] = at
        gaps.append(at + 1)
    return gaps
