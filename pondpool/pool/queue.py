"""Calls that wait for a worker, served in turn by caller. Pure."""

from collections import deque
from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Generic, TypeVar

T = TypeVar("T")


class FairQueue(Generic[T]):
    """A queue with a lane for each caller, so that a flood from one delays no other."""

    def __init__(self) -> None:
        self._lanes: dict[Hashable, deque[T]] = {}  # in the order of their turns; none is empty
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        return chain.from_iterable(self._lanes.values())

    def push(self, caller: Hashable, item: T) -> None:
        self._lanes.setdefault(caller, deque()).append(item)
        self._length += 1

    def pop(self) -> T:
        """Take the oldest item of the caller whose turn it is."""
        caller = next(iter(self._lanes))
        lane = self._lanes[caller] = self._lanes.pop(caller)
        item = lane[0]
        self.remove(caller, item)
        return item

    def shed(self, newcomer: Hashable) -> T:
        """Take the newest item of the caller that has most, which on a tie is `newcomer`."""
        caller = max(self._lanes, key=lambda each: (len(self._lanes[each]), each == newcomer))
        item = self._lanes[caller][-1]
        self.remove(caller, item)
        return item

    def remove(self, caller: Hashable, item: T) -> None:
        self._lanes[caller].remove(item)
        self._length -= 1
        if not self._lanes[caller]:
            del self._lanes[caller]
