"""Passwords in files and tables of credentials, where only their position names them."""

import re
from collections.abc import Iterable, Iterator

from pondpool.policy.redaction.commands import BARE, VALUE, passwords
from pondpool.policy.redaction.rule import QUOTE, WORD_START, Match, Rule, Span
from pondpool.policy.redaction.values import is_stand_in

_REDIS_SETTING = (
    rf"(?:(?m:^)[ +-]?|\\[nt]|\t|→|--|(?i:config set )|{QUOTE})(?:requirepass|masterauth) +"
)

# A listing may number its lines, and a diff marks them.
_SPACE = r"(?:[ \t]+|(?:[ \t]*(?:\r?\n|\\+[nr]))+[ \t]*(?:\d+(?:\t|→|:)|[+-])?(?:[ \t]|\\+t)*)"
_NETRC = (
    rf"{WORD_START}((?:machine{_SPACE}{BARE}+|default)"
    rf"(?:{_SPACE}(?:login|user|account|port){_SPACE}{BARE}+)*){_SPACE}password{_SPACE}{VALUE}"
)
_HOST = re.compile(rb"machine\s+(?:[\w-]+\.\w|localhost\b)")
_LOGIN = re.compile(rb"(?:login|user)\s+(?!(?:and|or|with|&|/)(?:\s|$))")
_GOES_ON = re.compile(rb"[a-z]+[,:]? (?!machine |default |login |account |port |macdef )[a-z]")

_LINE_START = r"""(?:(?m:^)[ +-]?|\\n|\t|→|pgpass:|["'])"""
_FIELD = r"(?:[\w.@-]+|\*)"
_PGPASS = (
    rf"{_LINE_START}(?:[A-Za-z][\w.-]*|\d+(?:\.\d+){{3}}|\*):(?:\d{{4,5}}|\*)"
    rf""":(?:[A-Za-z_][\w-]*|\*):{_FIELD}:((?:[^\s:"'\\]|\\[:\\])+)(?:[ \t]*(?m:$)|\r|\\n|["'])"""
)
_SETTING = rf"(?m:^)[+-]?[ \t]*(?:\d+(?:\t|→))?(?:bindpw|rootpw|auth_pass)[ \t]+{VALUE}"

_BARS = r"\||│|┃|,|;|\t"
_TITLE = r'[ *"]*(?:password|passwd|passwort|contraseña|senha|密码|пароль|Пароль)[ *"\r]*'
_HEADING = rf"(?i)(?:(?m:^)|{_BARS}){_TITLE}(?:{_BARS}|\n)"
_BAR = re.compile(_BARS.encode())
_COLUMN = re.compile(_TITLE.encode(), re.IGNORECASE)
_COLUMN_NAME = re.compile(rb"""[ *"+]*(?:\d+\xe2\x86\x92)?[\w \x80-\xff#/.-]{0,40}[ *"\r]*""")
_RULER = re.compile(rb"(?:[\s\d|:+=-]|\xe2[\x86\x94\x95].)*", re.DOTALL)
_CELL = re.compile(rb"""\s*["`]?([^\s"`]+)["`]?\s*""")
_LONGEST_ROW = 2000


def _netrc_passwords(text: bytes, matches: Iterable[Match]) -> Iterator[Span]:
    def is_entry(match: Match) -> bool:
        """Its keywords are plain words, as in `the default login and password`."""
        if _HOST.match(match[1]):
            return True
        return bool(_LOGIN.search(match[1])) and not _GOES_ON.match(text, match.span(2)[0])

    return passwords(text, filter(is_entry, matches), group=2)


def _password_columns(text: bytes, headings: Iterable[Match]) -> Iterator[Span]:
    """The cells below a heading, in Markdown, CSV, or what a database's shell prints."""
    done = 0
    for heading in headings:
        at = heading.span()[0]
        if at < done:
            continue
        start = text.rfind(b"\n", max(0, at - _LONGEST_ROW), at) + 1
        done = end = _line_end(text, at)
        if end - start > _LONGEST_ROW or not (bar := _BAR.search(heading[0])):
            continue
        names = text[start:end].split(bar[0])
        above = text[max(0, start - _LONGEST_ROW) : max(0, start - 1)].rpartition(b"\n")[2]
        if above.count(bar[0]) == len(names) - 1:
            continue  # a row, not the heading
        if not all(map(_COLUMN_NAME.fullmatch, names)) or (bar[0] in b",;" and b" " in heading[0]):
            continue  # code, such as a list of arguments
        columns = [number for number, name in enumerate(names) if _COLUMN.fullmatch(name)]
        while columns and end < len(text):
            start, end = end + 1, _line_end(text, end + 1)
            cells = text[start:end].split(bar[0])
            if len(cells) == len(names):
                yield from (span for n in columns if (span := _cell(cells, n, start, len(bar[0]))))
            elif start == end or not _RULER.fullmatch(text, start, end):
                break
            done = end


def _cell(cells: list[bytes], column: int, row_start: int, bar_bytes: int) -> Span | None:
    found = _CELL.fullmatch(cells[column])
    if not found or is_stand_in(found[1]):
        return None
    start = row_start + sum(map(len, cells[:column])) + column * bar_bytes
    return start + found.start(1), start + found.end(1)


def _line_end(text: bytes, start: int) -> int:
    end = text.find(b"\n", start)
    return len(text) if end < 0 else end


RULES = (
    Rule(_REDIS_SETTING + VALUE, passwords),
    Rule(_SETTING, passwords, cue="bindpw|rootpw|auth_pass"),
    Rule(_NETRC, _netrc_passwords),
    Rule(_PGPASS, passwords, cue=r":(?:\d{4,5}|\*):[A-Za-z_*][\w-]*:"),
    Rule(_HEADING, _password_columns),
)
