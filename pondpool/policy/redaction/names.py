"""Secrets that only their name gives away: `password=…`, `"apiKey": "…"`, `--token …`.

RE2 finds the names. What follows one is judged by its first bytes alone, and then either skipped
or masked to its end, so that no byte is read more than a fixed number of times.
"""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import lru_cache

from pondpool.policy.redaction.rule import QUOTE, Match, Rule, Span
from pondpool.policy.redaction.values import (
    describes_a_token,
    is_placeholder,
    is_plain_words,
    is_stand_in,
)

_GLANCE = 200

_VARIANT = r"(?:[_-]?\d\d?|[_-](?:prod|production|dev|staging|live|old|new|backup|b64|base64))"
_NAME = (
    r"[\w.-]*(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|credentials?|authorization|cookie|jwt"
    r"|psk|(?:bind|root|_)pw"
    r"|auth|session|code|sig(?:nature)?|cv[cv]|card[_-]?number|secret[_-]?(?:value|input)"
    r"|key[_-]?(?:material|base)|jwt-assertion|(?:api|access|secret|license) key)"
    rf"{_VARIANT}?"
)
_SIGN = r"(?:: ?&?[\w\[\]]+ = |:=|=>|:\*\* |[:=]|：)"
_ASSIGNS = rf"(?:{QUOTE}\]?|\*\*)?[ \t]*{_SIGN}[ \t]*(?:\r?\n[ \t]+)?"


class _Kind(Enum):
    """The sort of secret that a name announces."""

    PASSWORD = auto()
    """People choose these, so even a plain word is one."""
    TOKEN = auto()
    """Machines make these, so a short plain word is prose or code."""
    KEY = auto()
    """Any `…_KEY`, which as often names an entry in a table: plain words are a constant."""
    PARAMETER = auto()
    """An everyday word, which names a secret only in a URL or a form."""


_KINDS = {
    _Kind.PASSWORD: re.compile(
        r"(?:pass(?:word|wd|phrase|code)|._pass|_pwd|_psk|._pw|(?:bind|root)pw|_cv[cv]|card_?number"
        r"|security_?code)$"
    ),
    _Kind.TOKEN: re.compile(
        r"(?:token|secret|credentials?|authorization|cookie|jwt|jwt_assertion|^_pass"
        r"|secret_?(?:value|input|key_base)|key_?material"
        r"|(?:api|access|secret|private|signing|encryption|master|license|account|auth|shared)_?key)$"
    ),
    _Kind.PARAMETER: re.compile(r"^_(?:key|auth|session|code|sig|(?:x_\w+_)?signature)$"),
}
_NO_SECRET = re.compile(
    r"_(?:(?:primary|foreign|sort|partition|cache|storage|public|meta|env)_key|(?:per|next|page)_token"
    r"|(?:first|second|last|single|render|compute|forward|backward)_pass)$"
)
_VARIANT_AT_END = re.compile(f"{_VARIANT}$", re.IGNORECASE)
_WORD_BREAK = re.compile(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])")

_QUOTED = re.compile(
    rb"""(?:[bfru]|\$)?(?:
        (\"\"\"|''')(?P<long>(?:(?!\1)[\s\S])*+)
      | (["'`])(?P<plain>(?:\\.|\3\3(?=\w)|(?!\3)[^\r\n])*+)
      | (\\{1,7}["'])(?P<escaped>(?:(?!(?<!\\)\5)[^\r\n])*+)
    ) | [|>][+-]?\r?\n([ \t]{1,64}+)(?P<block>[^\n]*+(?:\n\7[^\n]*+)*+)""",
    re.VERBOSE,
)
_BARE = re.compile(rb"""(?:[^\s"'`\\]|["'`](?=\w)|\\(?![nr"'\\]))++""")
_BARE_IN_JSON = re.compile(rb"""[^\s"'\\,{}\[\]]++""")
_BARE_IN_URL = re.compile(rb"""[^\s"'`\\&#<>]++""")
_REST_OF_LINE = re.compile(rb"(?:[^\s]|[ \t](?![ \t#]))++")
_NEXT_PARAMETER = re.compile(rb"&[\w.-]+=")

# What follows the quote that closes a prompt, as in `input("Password: ")`.
_AFTER_STRING = re.compile(rb"[),;\]]+(?:\s|$)|\s+[+%]\s|\+[A-Za-z_.]+[+),]|\.format\(")
_EXPRESSION = re.compile(
    rb"""=\W | :\w | [\[{(](?:\W|$) | \[redacted\]$ | &(?:\[|'|(?:[A-Z][a-z]+)+\W*$) | ::
       | [&*!(]*[A-Za-z_$]+(?:\d{1,2}[A-Za-z_]*)?(?:(?:\??\.|::|->)[A-Za-z_]\w*)*
         (?:[(\[](?:[A-Za-z_.]*(?:\W|$)|\d\W)|<[A-Za-z&])
       | [&*]?(?:self|this|cls|os|process|env|args|opts|options|config|cfg|settings|req)\.\w""",
    re.VERBOSE,
)
# In code these are variables; in a shell or in YAML they are poor passwords.
_VARIABLE = re.compile(
    rb"""[&*]?[A-Za-z_]+(?:(?:\??\.|::|->)[A-Za-z_]+)+[!?]?
       | [A-Za-z_]*(?:_(?i:key|token|secret|password)|[a-zI](?:Key|Token|Secret|Password))""",
    re.VERBOSE,
)
_LINK = re.compile(rb"https?://[a-z.-]+(?:/[a-z/#-]*)?$")
_TYPE_OR_CONSTANT = re.compile(rb"(?:[A-Z][a-z]+)+(?:Token|Error)|[A-Z_]+_(?:KEY|TOKEN)")
_ALONE_ON_ITS_LINE = re.compile(
    rb"""(?:"[^"\n]+"|'[^'\n]+'|(?=\S*\d)[\w+/.-]{6,}=*),?\r?(?:\n|$)"""
)
# `pass` is also a verb and a test's verdict. It names a password beside a user's name.
_USER_NEARBY = re.compile(rb"(?i)(?:user(?:name)?|login|e-?mail|host)\W{0,2} ?[:=]")


def is_secret_field(name: str, value: str) -> bool:
    """For a name and a literal value that something else has already told apart."""
    encoded = name[-_GLANCE:].encode(errors="replace")
    return _is_secret(encoded, value[:_GLANCE].encode(errors="replace"))


def _is_secret(name: bytes, literal: bytes) -> bool:
    kind = _kind(name)
    if kind in (None, _Kind.PARAMETER) or is_placeholder(literal):
        return False
    if kind is _Kind.KEY:
        return not is_plain_words(literal)
    # People choose an application's secret as they do a password, so any words may be one.
    is_issued = kind is _Kind.TOKEN and b"secret" not in name.lower()
    return not (is_issued and describes_a_token(literal))


@lru_cache(maxsize=1024)
def _kind(name: bytes) -> _Kind | None:
    spelled = _VARIANT_AT_END.sub("", name.decode(errors="replace"))
    words = "_" + _WORD_BREAK.sub("_", spelled).lower().strip("_")
    if spelled == "PWD" or _NO_SECRET.search(words):
        return None
    kind = next((kind for kind, names in _KINDS.items() if names.search(words)), None)
    is_constant = spelled.isupper() and spelled.endswith("KEY")
    return _Kind.KEY if is_constant and kind in (None, _Kind.PARAMETER) else kind


def _values(text: bytes, heads: Iterable[Match]) -> Iterator[Span]:
    done = 0
    for head in heads:
        start, end = head.span()
        if end > done and (span := _value(text, start, head.span(1)[1], end)):
            done = span[1]
            yield span


def _value(text: bytes, start: int, name_end: int, at: int) -> Span | None:
    name = text[max(start, name_end - _GLANCE) : name_end]
    kind = _kind(name)
    if kind is None:
        return None
    sign = text[name_end:at]
    if sign == b"=" and _is_in_url(text, start, at):
        found = _BARE_IN_URL.match(text, at, at + _GLANCE)
        is_secret = found and not is_placeholder(found[0])
        return _to_its_end(_BARE_IN_URL, text, at) if is_secret else None
    if kind is _Kind.PARAMETER or _is_verdict(text, start, name, sign):
        return None
    if sign == b":" and text.endswith(b"${", 0, start) and text[at : at + 1] in b"-=?+":
        return None  # the shell's `${NAME:-default}` has a rule of its own
    if b"\n" in sign and not _ALONE_ON_ITS_LINE.match(text, at, at + _GLANCE):
        return None  # the body of an `if token:`, or a nested table
    if quoted := _QUOTED.match(text, at, at + _GLANCE):
        literal = quoted[quoted.lastgroup or 0]
        if not _is_secret(name, literal) or _AFTER_STRING.match(literal):
            return None
        return _to_its_end(_QUOTED, text, at)

    bare = _BARE_IN_JSON if sign.lstrip(b"\\").startswith(b'"') else _BARE
    found = bare.match(text, at, at + _GLANCE)
    if not found or not _is_literal(kind, name, sign, found[0]):
        return None
    if kind is _Kind.PASSWORD and sign == b": " and _starts_line(text, start):
        return _to_its_end(_REST_OF_LINE, text, at)  # YAML needs no quotes around several words
    _, end = _to_its_end(bare, text, at)
    return at, at + len(text[at:end].rstrip(b",;"))


def _is_verdict(text: bytes, start: int, name: bytes, sign: bytes) -> bool:
    """As in `--- PASS: TestParse` or `all tests pass: 12 of 12`."""
    if name.lower() != b"pass" or not sign.lstrip(b"* ").startswith(b":"):
        return False
    if text.endswith(b"--- ", 0, start):
        return True
    is_setting = name.islower() and _starts_line(text, start)
    return not (is_setting or _USER_NEARBY.search(text, max(0, start - 60), start))


def _is_literal(kind: _Kind, name: bytes, sign: bytes, found: bytes) -> bool:
    """Whether an unquoted value is the secret itself, rather than code or prose about it."""
    value = found.rstrip(b",;:.)]}")
    if is_stand_in(value) or not _is_secret(name, value) or _LINK.match(value):
        return False
    if name.startswith(b"--") or (name.isupper() and sign == b"="):
        return not value.startswith(b"--")  # the shell has no expressions without a `$`
    if _is_code(name, sign, found):
        return False
    if kind is _Kind.PASSWORD or sign == b"=":
        return True
    return len(value) >= (12 if _is_word(value) else 6)


def _is_code(name: bytes, sign: bytes, found: bytes) -> bool:
    value = found.rstrip(b",;:.)]}")
    if _EXPRESSION.match(found.rstrip(b",;)}")) or _TYPE_OR_CONSTANT.fullmatch(value):
        return True
    if value.lower() == name.rpartition(b".")[2].lower().lstrip(b"_"):
        return True
    if _VARIABLE.fullmatch(value):
        return sign not in (b"=", b":", b": ") or found.endswith((b",", b";", b")", b"}"))
    return _is_word(value) and found.endswith(b")" if sign == b"=" else (b",", b";", b")"))


def _is_word(value: bytes) -> bool:
    return value.replace(b"_", b"").isalpha()


def _is_in_url(text: bytes, start: int, at: int) -> bool:
    if text.endswith((b"?", b"&", b"&amp;"), 0, start):
        return True
    value = _BARE_IN_URL.match(text, at, at + 10 * _GLANCE)
    return bool(value and _NEXT_PARAMETER.match(text, value.end(), value.end() + _GLANCE))


def _starts_line(text: bytes, start: int) -> bool:
    before = text[max(0, start - _GLANCE) : start]
    return not before.rpartition(b"\n")[2].strip(b" \t-")


def _to_its_end(pattern: re.Pattern[bytes], text: bytes, at: int) -> Span:
    found = pattern.match(text, at)
    return found.span(found.lastgroup or 0) if found else (at, at)


def _literals(text: bytes, heads: Iterable[Match]) -> Iterator[Span]:
    """In code only a quoted value is the secret itself."""
    done = 0
    for head in heads:
        at = head.span()[1]
        quoted = _QUOTED.match(text, at, at + _GLANCE) if at > done else None
        if quoted and _is_secret(head[1][-_GLANCE:], quoted[quoted.lastgroup or 0]):
            start, done = _to_its_end(_QUOTED, text, at)
            yield start, done


def _shell_defaults(text: bytes, matches: Iterable[Match]) -> Iterator[Span]:
    for match in matches:
        if is_secret_field(match[1].decode(), match[2].decode(errors="replace")):
            yield match.span(2)


_READ = r"(?:get\w*|env\w*|fetch|config|setdefault|string|define|setenv|set|setHeader)"
_OR_ELSE = r"(?: (?:\|\||\?\?|\?:|or|\{) |\s*\.(?:unwrap_or\w*|orElse)\((?:\|_?\| ?)?)"
_THEN_A_STRING = rf"(?i){_NAME}{QUOTE},\s*\w?{QUOTE}"
_OR_A_STRING = rf"(?i){_NAME}(?:{QUOTE}[\])])?{_OR_ELSE}\w?{QUOTE}"
_OTHER_OPTION = r"(?:type ?= ?\w+,?\s*)?"

RULES = (
    Rule(rf"(?i)({_NAME}){_ASSIGNS}", _values),
    Rule(rf"(?i)(--{_NAME})[ \t]+", _values),
    Rule(rf"(?:\bENV|config(?:ure)? set) (?:\S*:)?((?i:{_NAME})) +", _values),
    # What code sets, or falls back on.
    Rule(rf"(?i){_READ}\({QUOTE}({_NAME}){QUOTE},\s*", _literals, _THEN_A_STRING),
    Rule(rf"(?i)(?:env\.|\$|{QUOTE})({_NAME})(?:{QUOTE}[\])])?{_OR_ELSE}", _literals, _OR_A_STRING),
    Rule(
        rf"(?i)({_NAME})(?:{QUOTE}(?:,| \{{)|: \w+ = \w+\()\s*{_OTHER_OPTION}default ?[=:] ?",
        _literals,
    ),
    Rule(r"(?i)\.(?:set_?|with_?)?(password|passphrase)\(", _literals),
    Rule(r"(?i)(password|passwd) [=!]==? ", _literals),
    Rule(rf"\$\{{((?i:{_NAME})):?[-=]([^\s{{}}]+)\}}", _shell_defaults),
    Rule(rf"(?i)(?:key|name)={QUOTE}({_NAME}){QUOTE} value=", _literals),
    # As Kubernetes lists a container's variables.
    Rule(rf"(?i)name{QUOTE}?: ?{QUOTE}?({_NAME}){QUOTE}?,?\s*{QUOTE}?value{QUOTE}?: ?", _values),
)
