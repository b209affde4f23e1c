"""Passwords that only their place gives away: after one program's short flag, or in `.netrc`."""

import re
from collections.abc import Iterable, Iterator

from pondpool.policy.redaction.names import is_placeholder, is_stand_in
from pondpool.policy.redaction.rule import QUOTE, WORD_START, Match, Rule, Span

_GAP = r"(?:[ \t]|\\\r?\n)+"
_OPERAND = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s|;&-][^\s|;&]*)"""
# Few bare words, so that a sentence about the program does not reach another program's flag.
_OPTIONS = rf"(?:{_GAP}{_OPERAND})?(?:{_GAP}-[^\s|;&]+(?:{_GAP}{_OPERAND})?)*?"
_ANYTHING = r"(?: (?:[^\n|;&]|\\\n)*?)?"
_BARE = r"""[^\s"'\\`]"""
_VALUE = rf"""('[^\s'][^\n']*'|"[^\s"\\][^\n"\\]*"|{QUOTE}?[^\s"'\\`-]{_BARE}*)"""
_OPENING = re.compile(rb"""\\*["'`]|""")
_PORTS = re.compile(rb"(?:mysql|mariadb|mongo).*-p ?[\d.]+(?::\d+)+(?:/\w+)?$", re.DOTALL)
_NAMES_THE_FLAG = re.compile(rb"password[.,:;)]+|(?:argument|switch)[.,:;)]*")

_REGISTRIES = "docker|podman|nerdctl|buildah|skopeo|oras|helm registry|az|oc|cf"
# A rule for each flag: the first command in a text then ends first, and nothing is read twice.
_FLAGS = (
    rf"(?:mysql|mariadb)\w*{_ANYTHING}{_GAP}-p",
    rf"(?:{_REGISTRIES}) login{_ANYTHING}{_GAP}-p ?",
    rf"mongo(?:sh|dump|restore|export|import|stat|top| -u \S+){_OPTIONS}{_GAP}-p ?",
    r"sshpass(?: -v)? -p ?",
    rf"7z[arz]? [a-z]{_OPTIONS}{_GAP}-p",
    rf"(?:redis|valkey|keydb)-(?:cli|benchmark){_OPTIONS}{_GAP}-a{_GAP}",
    rf"(?:sqlcmd|ipmitool|mosquitto_[ps]ub|(?:un)?zip){_OPTIONS}{_GAP}-P ?",
    rf"ldap(?:search|add|modify|delete|passwd|whoami){_OPTIONS}{_GAP}-w ?",
    rf"keytool{_ANYTHING}{_GAP}-(?:src|dest)?storepass{_GAP}",
    rf"keytool{_ANYTHING}{_GAP}-(?:src|dest)?keypass{_GAP}",
)
_WITH_USER = (
    rf"curl(?:[^\n]|\\\n)*?\s(?:-[fiIkLsSv]*[uU] ?|--(?:proxy-)?user[= ]){QUOTE}?[^\s:]+:",
    rf"(?:smbclient|rpcclient){_OPTIONS}{_GAP}(?:-U ?|--user[= ]){QUOTE}?[^\s%]+%",
    rf"pass(?:in|out|word)? {QUOTE}?pass:",
)
_REDIS_SETTING = rf"(?:(?m:^)|\\[nt]|\t|→|--|(?i:config set )|{QUOTE})(?:requirepass|masterauth) +"

# A listing may number its lines, and a diff marks them.
_SPACE = r"(?:[ \t]+|(?:[ \t]*(?:\r?\n|\\+[nr]))+[ \t]*(?:\d+(?:\t|→|:)|[+-])?(?:[ \t]|\\+t)*)"
_NETRC = (
    rf"{WORD_START}((?:machine{_SPACE}{_BARE}+|default)"
    rf"(?:{_SPACE}(?:login|user|account|port){_SPACE}{_BARE}+)*){_SPACE}password{_SPACE}{_VALUE}"
)
_HOST = re.compile(rb"machine\s+(?:[\w-]+\.\w|localhost\b)")
_LOGIN = re.compile(rb"(?:login|user)\s+(?!(?:and|or|with|&|/)(?:\s|$))")
_GOES_ON = re.compile(rb"[a-z]+[,:]? (?!machine |default |login |account |port |macdef )[a-z]")


def _passwords(text: bytes, matches: Iterable[Match], group: int = 1) -> Iterator[Span]:
    for match in matches:
        start, end = match.span(group)
        opening = _OPENING.match(text, start, end)
        if quote := opening[0] if opening else b"":
            start += len(quote)
            end -= text.endswith(quote[-1:], start, end)
        value = text[start:end]
        # A sentence may go on after a flag, but not inside quotes or hard against it.
        may_be_prose = text[start - 1 : start].isspace()
        is_prose = may_be_prose and (is_stand_in(value) or _NAMES_THE_FLAG.fullmatch(value))
        is_harmless = is_prose or is_placeholder(value) or _PORTS.search(match[0])
        if not (value.isascii() and is_harmless):
            yield start, end


def _netrc_passwords(text: bytes, matches: Iterable[Match]) -> Iterator[Span]:
    def is_entry(match: Match) -> bool:
        """Its keywords are plain words, as in `the default login and password`."""
        if _HOST.match(match[1]):
            return True
        return bool(_LOGIN.search(match[1])) and not _GOES_ON.match(text, match.span(2)[0])

    return _passwords(text, filter(is_entry, matches), group=2)


RULES = (
    *(Rule(rf"{WORD_START}{flag}{_VALUE}", _passwords) for flag in _FLAGS),
    *(Rule(rf"""{WORD_START}{user}([^\s"'\\]+)""", _passwords) for user in _WITH_USER),
    Rule(_REDIS_SETTING + _VALUE, _passwords),
    Rule(_NETRC, _netrc_passwords),
)
