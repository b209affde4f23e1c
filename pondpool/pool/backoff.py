"""When a lost worker may be started again. Pure: the caller brings the time."""

import math
import random
from collections import deque

FIRST_DELAY_SECONDS = 0.5
LONGEST_DELAY_SECONDS = 30.0
KILLS_FORGIVEN = 10
_JITTER = 1.25


class Backoff:
    """The earliest next start of one slot's worker, given how its predecessors ended."""

    def __init__(self) -> None:
        self._delay = FIRST_DELAY_SECONDS
        self._restarts = deque([-math.inf] * 2, maxlen=2)
        self._kills = 0
        self.not_before = -math.inf

    def reset(self) -> None:
        self._kills = 0
        self._delay = FIRST_DELAY_SECONDS

    def restart_promptly(self, now: float) -> None:
        """After a worker that had proved itself: at once, but at most twice a second."""
        self.reset()
        self._restart_soon(now)

    def forgive_kill(self, now: float) -> bool:
        """After a worker was killed young: as promptly, unless so many were that it is a rule."""
        self._kills += 1
        if self._kills <= KILLS_FORGIVEN:
            self._restart_soon(now)
        return self._kills <= KILLS_FORGIVEN

    def restart_later(self, now: float) -> None:
        """After any other: twice as late each time."""
        self.not_before = now + self._delay * random.uniform(1, _JITTER)
        self._delay = min(2 * self._delay, LONGEST_DELAY_SECONDS / _JITTER)

    def _restart_soon(self, now: float) -> None:
        self.not_before = max(now, self._restarts[0] + 1)
        self._restarts.append(self.not_before)
