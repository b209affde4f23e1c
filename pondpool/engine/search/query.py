"""Parse a query into keywords. Any text is a query: there is no such thing as a syntax error."""

import re
from collections.abc import Container
from itertools import pairwise

from msgspec import Struct

from pondpool.engine.index import analysis
from pondpool.files import well_formed

MOST_CHARS = 8_000
MOST_KEYWORDS = 64
_MOST_TERMS = 32  # of one phrase
_MOST_PASTED = 256


def _set(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


STOP_WORDS = _set(
    """a about after also am an and any are as at be been before being but by can could d did didn
    do does doesn doing don for from had has have having he her hers him his how i if in into is it
    its just ll m me my of on or our re s she should so some such t than that the their them then
    there these they this those to us ve was we were what when where which while who whom whose
    why will with would you your"""
)
_FRAMING = frozenset(
    analysis.terms(
        """actually agree although any back because cause chat choose chose conclude conversation
        couldn decide decision discuss end even ever find get go got happen instead isn kind let
        like longer made make more no not one out pick rather really reason recall remember remind
        session settle simply since still talk thing though time try up wasn way went whether
        wouldn wrong"""
    )
)
_COMMANDS = _set(
    """apt awk brew cargo cat cc chmod chown clang cmake cp curl cut df docker du ffmpeg find g++
    gcc git go grep head java javac journalctl kill kubectl ln ls lsof make mkdir mv mvn netstat
    node npm npx openssl pacman perl pip pnpm ps psql pytest python python3 rg rm rsync scp sed set
    sort ss ssh sudo tail tar terraform uname unzip uv wget xargs xcodebuild yarn zip"""
)
_LONG_FLAGS = _set(
    """alh bench classpath config count cover delete depth exec help iname jar ldflags maxdepth
    mindepth mtime name newer nodes noout path perm print prune race regex run scheme size tags
    target text timeout tulpn type var verbose version"""
)
_PIECE = re.compile(r'(?<!\S)(-?)["“„]([^"“”]*)["”“](?!\w)|\S+')
_PREFIX = re.compile(r"(?<=\w\w)\*[?.,]?$")
_CLITIC = re.compile(r"(?<=[^\W\d])['’](?:s|t|d|m|re|ve|ll)\b")
_APART = re.compile(r"[,;|()\[\]{}<>\"“”—–…、。，；！？]+")
_COMPILER_FLAG = re.compile(r"-(?:W(?:all|error|extra|no-|unused)|D[A-Z_]{2}|X[mXs])")
_TECHNICAL = re.compile(r"[\d_:/=()\[\]{}<>`@\\]|\w\.\w")
_REPORTED = re.compile(r"[a-z]:\d|(?:error|exception|fatal|panic|warning):$", re.IGNORECASE)
_PASTED_PIECES = 5
_PASTED_SHARE = 0.15
_VERSION = re.compile(r"v?(\d+)")


class Keyword(Struct, frozen=True):
    """One thing to look for: a word, or several that must stand in a row."""

    text: str
    forms: tuple[tuple[str, ...], ...]
    """Sequences of terms, of which any one is a match. The first is as typed."""
    prefix: str | None = None
    """Any term that starts with this matches too."""
    parts: tuple["Keyword", ...] = ()
    """The words of an identifier, a path or a phrase."""

    @property
    def terms(self) -> tuple[str, ...]:
        return self.forms[0]

    @property
    def is_one_term(self) -> bool:
        return len(self.forms) == len(self.terms) == 1 and not self.prefix


class ParsedQuery(Struct, frozen=True):
    """A query's plain words, quoted phrases and exclusions."""

    words: tuple[Keyword, ...] = ()
    phrases: tuple[Keyword, ...] = ()
    excluded: tuple[Keyword, ...] = ()
    verbatim: Keyword | None = None
    """The query as one phrase: all of a pasted text, or a question without the words that ask."""
    framing: frozenset[str] = frozenset()
    """The terms that only make a question of it, such as `decide` and `because`."""
    pasted: tuple[str, ...] = ()
    """Its terms in order, if it looks like a program's output or a command and not like prose."""


def parse(query: str, known_flags: Container[str] = ()) -> ParsedQuery:
    """`known_flags` has the words with a dash that the history shows to be no exclusions."""
    query = well_formed(query[:MOST_CHARS])
    pieces = list(_PIECE.finditer(query))
    flags = _flags([piece[0] for piece in pieces])
    words: list[Keyword] = []
    phrases: list[Keyword] = []
    excluded: list[Keyword] = []
    for piece in pieces:
        if piece[2] is not None:
            (excluded if piece[1] else phrases).extend(_whole(piece[2]))
        elif piece[0].startswith("-") and piece[0] not in flags and piece[0] not in known_flags:
            excluded += _keywords(piece[0][1:])
        else:
            words += _keywords(piece[0])
    is_pasted = _looks_pasted([piece[0] for piece in pieces if piece[2] is None])
    if is_pasted:  # so the quotation marks are the program's, and what they hold may have changed
        words, phrases = [*words, *phrases], []
    if not words and not phrases:  # nothing to exclude them from, so they were pasted
        words, excluded = excluded, []
    telling = [keyword for keyword in words if not _is_stop(keyword)]
    keywords = _distinct(telling if telling or phrases else words)
    is_sentence = not is_pasted and len(telling) < len(words)
    is_plain = len(words) + len(phrases) > 1 and not excluded
    return ParsedQuery(
        keywords,
        _distinct(phrases),
        _distinct(excluded),
        verbatim=_verbatim(query, is_sentence=is_sentence) if is_plain else None,
        framing=_FRAMING if is_sentence else frozenset(),
        pasted=tuple(analysis.terms(query)[:_MOST_PASTED]) if is_pasted else (),
    )


def plain_keyword(word: str) -> Keyword:
    return Keyword(word, (tuple(analysis.ANALYZER.analyze(word)),))


def _looks_pasted(pieces: list[str]) -> bool:
    technical = sum(_TECHNICAL.search(piece) is not None for piece in pieces)
    asks = bool(pieces) and (pieces[0].lower() in STOP_WORDS or pieces[-1].endswith("?"))
    if len(pieces) < _PASTED_PIECES or (asks and 3 * technical < len(pieces)):
        return False
    return technical >= _PASTED_SHARE * len(pieces) or any(map(_REPORTED.search, pieces))


def _verbatim(query: str, *, is_sentence: bool) -> Keyword | None:
    words, terms = analysis.words(query), analysis.terms(query)
    telling = [
        at
        for at, (word, term) in enumerate(zip(words, terms, strict=True))
        if word not in STOP_WORDS and term not in _FRAMING
    ]
    kept = slice(telling[0], telling[-1] + 1) if is_sentence and len(telling) > 1 else slice(None)
    phrase = tuple(terms[kept][:_MOST_TERMS])
    return Keyword(" ".join(words[kept])[:80], (phrase,)) if phrase else None


def _flags(pieces: list[str]) -> set[str]:
    """Pick the pieces whose dash makes them a pasted command's flag, and not an exclusion."""
    dashed = {piece for piece in pieces if piece.startswith("-") and piece[1:2] not in '"“„'}
    plain = {piece for piece in dashed if _could_be_word(piece[1:])}
    if any(piece.startswith("--") and piece[2:3].isalpha() for piece in dashed):
        return dashed
    # "What does -pedantic do?" speaks of a flag, and so does -Wall anywhere.
    plain -= {piece for before, piece in pairwise(pieces) if before.lower() in STOP_WORDS}
    plain -= {piece for piece in plain if _COMPILER_FLAG.match(piece)}
    if _COMMANDS.isdisjoint(pieces):
        return dashed - plain
    likely = {piece for piece in plain if _looks_like_flag(piece[1:])}
    return dashed if likely or dashed - plain else set()


def _could_be_word(name: str) -> bool:
    if not name.isascii():
        return name[0].isalpha()
    return len(name) > 2 and name[0].isalpha() and "=" not in name


def _looks_like_flag(name: str) -> bool:
    if name in _COMMANDS:
        return False
    return len(name) <= 3 or name in _LONG_FLAGS or not name.islower() or not set(name) & {*"aeiou"}


def _keywords(piece: str) -> list[Keyword]:
    starred = _PREFIX.search(piece)
    bare = _CLITIC.sub("", piece[: starred.start()] if starred else piece)
    keywords = [keyword for chunk in _APART.split(bare) for keyword in _whole(chunk)]
    if starred and keywords:
        keywords[-1:] = _starred(keywords[-1])
    return keywords


def _whole(text: str) -> list[Keyword]:
    terms = tuple(analysis.terms(text))[:_MOST_TERMS]
    if not terms:
        return []
    words = analysis.words(text)[:_MOST_TERMS]
    humps = [part for word in re.findall(r"[^\W_]+", text) for part in analysis.parts(word)]
    if len(terms) == 1 and not humps:
        return [Keyword(words[0], ((terms[0],),), prefix=analysis.root(text))]
    forms = [terms, *_respelt(words, terms)]
    if len(terms) == 1:
        forms.append(tuple(analysis.terms(" ".join(humps))))
    smaller = [*(words if len(terms) > 1 else ()), *(hump.lower() for hump in humps)]
    parts = _distinct([keyword for keyword in map(plain_keyword, smaller) if not _is_stop(keyword)])
    return [Keyword(text.strip(" \t\n.:?!'`*-"), tuple(forms), parts=parts)]


def _respelt(words: list[str], terms: tuple[str, ...]) -> list[tuple[str, ...]]:
    """List other spellings: `1.2.3` is also `v1.2.3`, and `user_name` is also `userName`."""
    if len(words) == 1:
        return []
    if (number := _VERSION.fullmatch(words[0])) and words[1][0].isdigit():
        other = number[1] if words[0].startswith("v") else f"v{number[1]}"
        return [(other, *terms[1:])]
    joined = "".join(words)
    if len(words) <= 3 and joined.isascii() and joined.isalpha():
        return [form for form in [tuple(analysis.terms(joined))] if form]
    return []


def _starred(keyword: Keyword) -> list[Keyword]:
    *before, last = analysis.words(keyword.text)[:_MOST_TERMS] or [""]
    if analysis.is_unspaced(last) or len(last) < 2:
        return [keyword]
    # The index holds stems, and `configura*` is longer than that of `configuration`.
    endings = ("", "e", "y", "g", "d", "n", "s", "t", "l", "ed", "ng", "on", "ing", "ion", "tion")
    stems = {stem for ending in endings for stem in analysis.terms(last + ending)}
    forms = [
        plain_keyword(last).terms,
        *((stem,) for stem in sorted(stems) if last.startswith(stem)),
    ]
    starred = Keyword(f"{last}*", tuple(dict.fromkeys(forms)), prefix=last)
    return [*_whole(" ".join(before)), starred]


def _is_stop(keyword: Keyword) -> bool:
    return keyword.text in STOP_WORDS or not keyword.terms


def _distinct(keywords: list[Keyword]) -> tuple[Keyword, ...]:
    first: dict[object, Keyword] = {}
    for keyword in keywords:
        first.setdefault((keyword.terms, keyword.prefix), keyword)
    return tuple(first.values())[:MOST_KEYWORDS]
