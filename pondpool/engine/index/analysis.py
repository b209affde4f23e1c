"""Text to terms, by one route for messages and for queries, so that the two always agree.

tantivy splits at whatever is no letter or digit, folds case and stems. The steps that it lacks
are taken here first: accents, scripts without spaces, and the parts of `camelCase`
and `name15`.
"""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

LONGEST_TERM = 64  # bytes: a SHA-256 fits

_UNSPACED = (
    "\u0e01-\u0eff\u1000-\u103f\u1780-\u17d3"  # Thai, Lao, Burmese, Khmer
    "\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"  # kana
    "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"  # Han
    "\uac00-\ud7a3"  # Hangul, whose particles cling to the word
)
_UNSPACED_RUN = re.compile(f"([{_UNSPACED}]+)")
_BEYOND_ASCII = re.compile("([^\x00-\x7f][^\x00-\x7f]*)")  # `+` would search at half the speed
_ASCII = bytes(range(128))
# Dashes, quotes, arrows, borders and emoji. Most text holds nothing else beyond ASCII.
_SIGNS = re.compile(
    "[\u2012-\u2016\u2018-\u2023\u2190-\u2199\u2500-\u2767\ufe0f\U0001f300-\U0001f6d7]*"
)
# Accents, vowel points, tone marks and invisible joiners, at which tantivy would split a word.
_MARKS = re.compile(
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u093c\u094d"
    "\u0e47-\u0e4e\u0ec8-\u0ecd\u1037\u1039\u103a\u17c9-\u17d3\u200c\u200d\u2060]"
)
_INFLECTED = {
    "russian": re.compile("[а-я]", re.IGNORECASE),
    "greek": re.compile("[α-ω]", re.IGNORECASE),
}
_SHORTEST_ROOT = 4
_SHORT_RUN = 100  # a word, or a line of a table's border
_LANGUAGES = {"c++": "cpp", "c#": "csharp", "f#": "fsharp"}
_LANGUAGE = re.compile(r"(?<![A-Za-z0-9_.#-])(?:[Cc]\+\+|[CcFf]#)(?![A-Za-z+#])")
_PLUSES = re.compile(r"\+\+(?<=[Cc]\+\+)")
_SHARP = re.compile("#(?<=[CcFf]#)")
_PART = re.compile("[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")
_SHAPES = b"".join(
    b"a" if byte.islower() else b"A" if byte.isupper() else b"0" if byte.isdigit() else b" "
    for byte in (bytes([number]) for number in range(256))
)
# These two match shapes, up to a word's end. Starting with a literal makes their search fast.
_HUMP = re.compile(rb"A(?:(?<=[a0]A)|(?<=AA)[a0])[aA0]*")
_NUMBERED = re.compile(rb"0(?<=[aA]{3}0)0{0,3}(?![aA0])")


def _builder() -> TextAnalyzerBuilder:
    return (
        TextAnalyzerBuilder(Tokenizer.simple())
        .filter(Filter.remove_long(LONGEST_TERM + 1))
        .filter(Filter.lowercase())
        .filter(Filter.ascii_fold())
    )


ANALYZER = _builder().filter(Filter.stemmer("english")).build()
UNSTEMMED = _builder().build()


def terms(text: str) -> list[str]:
    """Return the terms that the index holds for `text`, in order."""
    return ANALYZER.analyze(_spaced(text))


def words(text: str) -> list[str]:
    """Return the same words as `terms`, one for one, but not stemmed."""
    return UNSTEMMED.analyze(_spaced(text))


def indexable(text: str) -> str:
    """Prepare a text for tantivy: normalise it, and append the parts of its compound words."""
    spaced = _spaced(text)
    data = spaced.encode()
    shapes = data.translate(_SHAPES)
    smaller: list[str] = []
    if b"A" in shapes:
        smaller += chain.from_iterable(map(parts, _words_with(_HUMP, data, shapes)))
    if b"0" in shapes:
        smaller += filter(None, map(_unnumbered, _words_with(_NUMBERED, data, shapes)))
    if not spaced.isascii():
        smaller += sorted(set("".join(_UNSPACED_RUN.findall(_beyond_ascii(spaced)))))
    return " ".join([spaced, *smaller])


@lru_cache(maxsize=8192)
def parts(word: str) -> tuple[str, ...]:
    """Split `HTTPServerError` into HTTP, Server and Error. Plain or random words give nothing."""
    found = _PART.findall(word) if word.isascii() and len(word) <= LONGEST_TERM else []
    is_name = (
        len(found) > 1
        and 2 * len(found) <= len(word)
        and not word.isupper()
        and _HUMP.search(word.encode().translate(_SHAPES)) is not None
    )
    return tuple(found) if is_name else ()


def root(word: str) -> str | None:
    """Find how every form of a Russian or Greek word begins. The index stems only English."""
    language = next((name for name, script in _INFLECTED.items() if script.search(word)), None)
    if language is None:
        return None
    stemmer = _builder().filter(Filter.stemmer(language)).build()
    stem = "".join(words(" ".join(stemmer.analyze(word))))
    return stem if len(stem) >= _SHORTEST_ROOT else None


def signed(term: str) -> str | None:
    """Return the language name that is indexed as this term, as `c++` is as `cpp`."""
    return next((name for name, spelt in _LANGUAGES.items() if spelt == term), None)


def is_unspaced(word: str) -> bool:
    return _UNSPACED_RUN.match(word) is not None


def _unnumbered(word: str) -> str | None:
    """Turn `postgres15` into `postgres`. A hash, or a piece of one, gives nothing."""
    letters = word.rstrip(string.digits)
    return letters if letters.isalpha() and letters.strip(string.hexdigits) else None


def _words_with(ending: re.Pattern[bytes], data: bytes, shapes: bytes) -> Iterable[str]:
    """Find the distinct words whose shape ends so. Matching whole words would be far slower."""
    ends = map(re.Match.end, ending.finditer(shapes))
    return map(bytes.decode, {data[shapes.rfind(b" ", 0, end) + 1 : end]: None for end in ends})


def _spaced(text: str) -> str:
    if not text.isascii():
        text = _folded(text)
    # A test for one character costs a fraction of a search, and that a fraction of `sub`.
    if ("+" in text and _PLUSES.search(text)) or ("#" in text and _SHARP.search(text)):
        text = _LANGUAGE.sub(lambda found: f"{_LANGUAGES[found[0].lower()]} ", text)
    return text


def _beyond_ascii(text: str) -> str:
    return (
        text.encode(errors="surrogatepass").translate(None, _ASCII).decode(errors="surrogatepass")
    )


def _folded(text: str) -> str:
    if _SIGNS.fullmatch(_beyond_ascii(text)):
        return text.encode("ascii", errors="replace").decode()  # a `?` parts words just as well
    pieces = _BEYOND_ASCII.split(text)
    pieces[1::2] = [
        _fold_short(run) if len(run) <= _SHORT_RUN else _fold(run) for run in pieces[1::2]
    ]
    return "".join(pieces)


def _fold(run: str) -> str:
    """Strip accents, and write scripts without spaces as overlapping pairs of characters."""
    run = "".join(" " if unicodedata.category(c) in ("So", "Cs") else c for c in run)
    bare = _MARKS.sub("", unicodedata.normalize("NFKD", run))
    pieces = _UNSPACED_RUN.split(unicodedata.normalize("NFC", bare))
    pieces[1::2] = [
        f" {' '.join(piece[at : at + 2] for at in range(max(1, len(piece) - 1)))} "
        for piece in pieces[1::2]
    ]
    return "".join(pieces)


_fold_short = lru_cache(maxsize=2048)(_fold)
