"""Respell a word that no message has, where it is likelier a slip than a word of its own.

There is no dictionary here. A question is full of sound words that the history happens to lack,
and a short word is one letter away from many others. So the shorter it is, the fewer slips count.
"""

import re
import string

from pondpool.engine.index import analysis
from pondpool.engine.search.query import Keyword, plain_keyword
from pondpool.engine.search.subset import Subset

_SHORTEST = 5
_SHORTEST_FOR_ANY_SLIP = 8  # or one less, where the word is all that the query has
_LONGEST = 24
_SHORTEST_HALF = 3
_ALPHABETS = (
    string.ascii_lowercase,
    "".join(map(chr, range(0x3B1, 0x3CA))),  # Greek
    "".join(map(chr, range(0x430, 0x450))),  # Cyrillic
)
_ENDING = re.compile("(?<=.{4})(?:[eo]rs?|e[ds]|en|est|ly|y|al|ish|ist|ive)$")


def respelt(keyword: Keyword, subset: Subset, *, is_alone: bool) -> Keyword | None:
    word = keyword.text.lower()
    if not (_SHORTEST <= len(word) <= _LONGEST and word.isalpha()):
        return None
    # `getUsers` is a name of its own, however near `getUser` is.
    corrected = None if keyword.parts else _corrected(word, subset, is_alone=is_alone)
    return corrected or _parted(word, subset)


def _corrected(word: str, subset: Subset, *, is_alone: bool) -> Keyword | None:
    spellings = _near_spellings(word, is_alone=is_alone)
    by_term: dict[str, str] = {}
    for spelling, term in zip(spellings, analysis.terms(" ".join(spellings)), strict=False):
        by_term.setdefault(term, spelling)
    frequency = subset.view.doc_freq
    known = [
        plain_keyword(spelling)
        for term, spelling in by_term.items()
        if frequency("said", term) or frequency("work", term)
    ]
    best = max(known, key=subset.count, default=None)
    return best if best and subset.count(best) else None


def _near_spellings(word: str, *, is_alone: bool) -> list[str]:
    """List what the word may be a slip for, likeliest first."""
    letters = next((alphabet for alphabet in _ALPHABETS if word[0] in alphabet), sorted(set(word)))
    # Another ending makes another word: `linker` is no slip for `linked`.
    ending = _ENDING.search(word)
    cuts = [(word[:at], word[at:]) for at in range(ending.start() if ending else len(word))]
    near = [left + right[1] + right[0] + right[2:] for left, right in cuts if len(right) > 1]
    near += [left + right[1:] for left, right in cuts if left[-1:] == right[0]]
    near += [left + right[0] + right for left, right in cuts]
    # A slip in the first letter is rare, and another first letter is mostly another word.
    later = cuts[1:]
    is_long = len(word) >= _SHORTEST_FOR_ANY_SLIP - is_alone
    if is_long or is_alone:
        near += [left + letter + right for left, right in later for letter in letters]
    if is_long:
        near += [left + right[1:] for left, right in later]
        near += [left + letter + right[1:] for left, right in later for letter in letters]
    return [spelling for spelling in dict.fromkeys(near) if spelling != word]


def _parted(word: str, subset: Subset) -> Keyword | None:
    """Try a word as two: `leftpad` may have been written `left-pad`."""
    for at in range(_SHORTEST_HALF, len(word) - _SHORTEST_HALF + 1) if word.isascii() else ():
        parts = plain_keyword(word[:at]), plain_keyword(word[at:])
        text = f"{word[:at]} {word[at:]}"
        parted = Keyword(text, (parts[0].terms + parts[1].terms,), parts=parts)
        if all(subset.count(each) for each in (*parts, parted)):
            return parted
    return None
