"""Judge a value by itself: does it look like a secret, or only stand where one would?"""

import re

_REFERENCE = re.compile(
    rb"""\$[A-Z_][A-Z0-9_]*$ | \$[a-z_]+$ | \$\{[\w.]+\}?(?:$|@) | \$\( | \$?\{\{
       | \{[\w.]*\}?$ | \#\{ | <[\w /|-]*>?$ | %s$ | (?:[^\w\x80-\xff]|\xe2[\x80\x97].)*$
       | (?:Bearer|Basic)\ (?:\$|\#?\{|\[redacted\]|$)
       | (?:include|omit|same-origin)$
       | [A-Za-z]+=[-?]$  # the next field, whose own value is blank""",
    re.VERBOSE,
)
_BLANKED = re.compile(
    rb"""(?:[a-z]+[_-])*(?:x{3,}|your(?:[_-][a-z]+)+) | [\[<]?redacted\b[\]>]?(?:/g)?
       | placeholder | sk-(?:ant-[a-z]+\d\d|proj|svcacct|or-v1)-""",
    re.VERBOSE | re.IGNORECASE,
)
_KEYWORDS = frozenset(
    b"true false null nil none undefined str string int bool boolean bytes number any unknown "
    b"secretstr text varchar await new yield lambda function async typeof not if or and the a an "
    b"your is to in for with flag option required optional bearer basic bot digest "
    b"range ok passed failed skipped invalid missing expired enabled disabled".split()
)
_PLAIN_WORDS = re.compile(
    rb"(?:(?:[A-Z]{1,14}+|[A-Z]?[a-z]{1,14}+(?:[A-Z][a-z]{1,14}+){0,4})(?:[ _.:/-]++|$))++"
)
_DESCRIBES_A_TOKEN = re.compile(
    rb"(?:[a-z]+[_-])+(?:key|token|)|(?:test|fake|dummy|example|mock)(?:[_-][a-z]+)*|disabled|."
)

_NO_PASSWORD = re.compile(
    r"""[(\[{&] | [a-z]+:// | [~.]{0,2}/ | [\w-]+@[\w-]+\.\w+$ | \w+(?:\.\w+)*[(\[=]
      | (?i:sha|md|aes|rsa|utf|base|argon|pbkdf|oauth|bcrypt|x|v|ipv|wpa|tls|ed)-?\d[\w.+-]*$
      | \d+[-+]?(?:[a-z-]+)?$(?<!\d) | \d+(?:[.:/-]\d+)+$ | [A-Z\d]+(?:_[A-Z\d]+)+$
      | [\w/-]+\.[a-z]{1,4}(?::\d+)*$""",
    re.VERBOSE,
)
_INNER_SYMBOL = re.compile(r"\w[!@#$%^&*+?~]+\w|[A-Z]\w+[@#$%&]$")


def is_placeholder(value: bytes) -> bool:
    """Whether this is such as `$TOKEN`, `<token>`, `xxxx`, `your_api_key` or a bare prefix."""
    return bool(_REFERENCE.match(value) or _BLANKED.fullmatch(value))


def is_stand_in(value: bytes) -> bool:
    """Whether this is a placeholder, or just a sentence's next word."""
    return is_placeholder(value) or value.lower().lstrip(b"(") in _KEYWORDS


def is_plain_words(value: bytes) -> bool:
    """Whether this is such as `stats`, `user-settings` or `lastSeenAt`."""
    return _PLAIN_WORDS.fullmatch(value[:100]) is not None


def describes_a_token(value: bytes) -> bool:
    """Whether this is such as `test-key`. No issuer makes a token of words that name it."""
    return _DESCRIBES_A_TOKEN.fullmatch(value) is not None


def looks_chosen(word: str) -> bool:
    """Whether a word of a sentence is spelled as passwords are, and as prose and code are not."""
    if len(word) < 4 or _NO_PASSWORD.match(word) or is_placeholder(word.encode(errors="replace")):
        return False
    return any(map(str.isdigit, word)) or _INNER_SYMBOL.search(word) is not None


def looks_generated(word: str) -> bool:
    """Whether a word is long and mixed enough to be a token."""
    changes = len(re.findall(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)", word))
    return len(word) >= 16 and changes >= 3 and looks_chosen(word)
