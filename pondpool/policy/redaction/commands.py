"""Passwords that only their place gives away: after a program's short flag, or piped to it."""

import re
from collections.abc import Iterable, Iterator

from pondpool.policy.redaction.rule import QUOTE, SAME_COMMAND, WORD_START, Match, Rule, Span
from pondpool.policy.redaction.values import is_placeholder, is_stand_in

_GAP = r"(?:[ \t]|\\\r?\n)+"
_OPERAND = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s|;&-][^\s|;&]*)"""
# Few bare words, so that a sentence about the program does not reach another program's flag.
_OPTIONS = rf"(?:{_GAP}{_OPERAND})?(?:{_GAP}-[^\s|;&]+(?:{_GAP}{_OPERAND})?)*?"
_ANYTHING = rf"(?: {SAME_COMMAND})?"
BARE = r"""[^\s"'\\`]"""
VALUE = rf"""('[^\s'][^\n']*'|"[^\s"\\][^\n"\\]*"|{QUOTE}?[^\s"'\\`-]{BARE}*)"""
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
    rf"nmcli{_ANYTHING}{_GAP}(?:password|wifi-sec\.psk){_GAP}",
    rf"htpasswd{_GAP}-[A-Za-z]*b[A-Za-z]*{_GAP}{_OPERAND}{_GAP}{_OPERAND}{_GAP}",
)
_WITH_USER = (
    rf"curl{SAME_COMMAND}\s(?:-[fiIkLsSv]*[uU] ?|--(?:proxy-)?user[= ]){QUOTE}?[^\s:]+:",
    rf"(?:smbclient|rpcclient){_OPTIONS}{_GAP}(?:-U ?|--user[= ]){QUOTE}?[^\s%]+%",
    rf"pass(?:in|out|word)? {QUOTE}?pass:",
)
_FROM_STDIN = r"--(?:passw(?:or)?d-(?:on-)?stdin|passphrase-fd|with-token)"
_ASKS = r"(?:sudo(?: -[A-Za-z]+(?: \w+)?)* (?:-[A-Za-z]*S|--stdin)|su|kinit|passwd|cryptsetup)"
_READS_A_PASSWORD = rf"(?:(?:sudo )?{_ASKS}|{SAME_COMMAND} {_FROM_STDIN})\b"
_PIPED_CUE = rf"\| *(?:su|kinit|\w*passwd|cryptsetup)|sudo -S|{_FROM_STDIN}"
_PRINTS = rf"""{WORD_START}(?:echo(?: -[ne]+)?|printf(?: {QUOTE}%s(?:\\n)?{QUOTE})?) +"""
_PRINTED = r"""('[^\n']+'|"[^\n"]+"|\\"[^\n"]+"|[^\s"'|;&]+)"""
_PIPED = (
    rf"{_PRINTS}{_PRINTED} *\| *{_READS_A_PASSWORD}",
    rf"""{_PRINTS}{QUOTE}?[\w.$-]+:([^\s"'|\\]+){QUOTE}? *\| *(?:sudo )?chpasswd""",
    rf"(?:sudo -S|--password-stdin){SAME_COMMAND} <<< ?{_PRINTED}",
)
_LOGS_IN = (
    rf"""(?:[Aa]uth ?= ?|BasicAuth|\.login)\({QUOTE}[^\s"']+{QUOTE}, ?("[^\n"]+"|'[^\n']+')"""
)


def passwords(text: bytes, matches: Iterable[Match], group: int = 1) -> Iterator[Span]:
    """The matched values, less their quotes, unless they only stand for a password."""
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


RULES = (
    *(Rule(rf"{WORD_START}{flag}{VALUE}", passwords) for flag in _FLAGS),
    *(Rule(rf"""{WORD_START}{user}([^\s"'\\]+)""", passwords) for user in _WITH_USER),
    *(Rule(pattern, passwords, _PIPED_CUE) for pattern in _PIPED),
    Rule(_LOGS_IN, passwords),
)
