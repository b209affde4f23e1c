"""The spellings that are one slip away from a word."""

import string

_SHORTEST = 5
_SHORTEST_TO_CHANGE = 7
_SHORTEST_HALF = 3
_LONGEST = 24
_ALPHABETS = (
    string.ascii_lowercase,
    "".join(map(chr, range(0x3B1, 0x3CA))),  # Greek
    "".join(map(chr, range(0x430, 0x450))),  # Cyrillic
)


def near_spellings(word: str, *, is_alone: bool) -> list[str]:
    """List a word's misspellings, likeliest first. Short words and numbers have too many."""
    if not (_SHORTEST <= len(word) <= _LONGEST and word.isalpha()):
        return []
    letters = next((alphabet for alphabet in _ALPHABETS if word[0] in alphabet), sorted(set(word)))
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    swapped = [left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]]
    dropped = [left + right[1:] for left, right in cuts[:-1]]
    # A slip in the first letter is rare, and another first letter is mostly another word.
    added = [left + letter + right for left, right in cuts[1:] for letter in letters]
    changed = [left + letter + right[1:] for left, right in cuts[1:-1] for letter in letters]
    if len(word) < _SHORTEST_TO_CHANGE and not is_alone:
        changed = []  # "decide" is missing because nobody said it, and is no slip for "decode"
    return [near for near in dict.fromkeys(swapped + dropped + added + changed) if near != word]


def halves(word: str) -> list[tuple[str, str]]:
    """List the ways to read a word as two with the space left out."""
    if len(word) > _LONGEST or not (word.isascii() and word.isalpha()):
        return []
    cuts = range(_SHORTEST_HALF, len(word) - _SHORTEST_HALF + 1)
    return [(word[:at], word[at:]) for at in cuts]
