"""Exact Jaccard ranking over sets of slots, each held as the bits of one integer.

Adding up the query words' sets, as binary counters, gives every atom's overlap at once. Jaccard
depends only on that overlap and the atom's size, so pairs of the two can be visited best first.
"""

import heapq
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

_WORD = re.compile(r"\w+")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")


def words_of(text: str) -> set[str]:
    """Split a text into lower-case words or, in scripts without spaces, pairs of characters."""
    if not text.isascii():
        text = _UNSPACED.sub(_pairs, unicodedata.normalize("NFC", text))
    return set(_WORD.findall(text.lower()))


def _pairs(run: re.Match[str]) -> str:
    return "".join(f" {run[0][at : at + 2]} " for at in range(max(len(run[0]) - 1, 1)))


def ranked(
    holders: Iterable[int], query_size: int, by_size: Mapping[int, int], among: int
) -> Iterator[tuple[float, int]]:
    """Each Jaccard value above 0, from the highest, with the set of atoms that have it.

    `holders` has, for each query word, the atoms that hold it; `by_size` groups atoms by how many
    words they have.
    """
    digits = _count(holders)
    sizes = sorted(by_size)

    @cache
    def sharing(overlap: int) -> int:
        found = among
        for place, digit in enumerate(digits):
            found = found & digit if overlap >> place & 1 else found ^ (found & digit)
        return found

    def enqueue(overlap: int, position: int) -> None:
        if position < len(sizes):
            jaccard = overlap / (query_size + sizes[position] - overlap)
            heapq.heappush(queue, (-jaccard, overlap, position))

    queue: list[tuple[float, int, int]] = []
    for overlap in range(1, min(1 << len(digits), query_size + 1)):
        enqueue(overlap, bisect_left(sizes, overlap))
    while queue:
        best, tied = queue[0][0], 0
        while queue and queue[0][0] == best:
            _, overlap, position = heapq.heappop(queue)
            if sharing(overlap):
                tied |= sharing(overlap) & by_size[sizes[position]]
                enqueue(overlap, position + 1)
        if tied:
            yield -best, tied


def _count(sets: Iterable[int]) -> list[int]:
    """Count for every slot the sets that hold it. Item n has the slots whose nth bit is 1."""
    digits: list[int] = []
    for carry in sets:
        for place, digit in enumerate(digits):
            digits[place], carry = digit ^ carry, digit & carry
        if carry:
            digits.append(carry)
    return digits


def members(slots: int) -> Iterator[int]:
    while slots:
        slot = slots.bit_length() - 1
        slots ^= 1 << slot
        yield slot
