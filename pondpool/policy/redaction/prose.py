"""Secrets that a sentence gives away: `the password is …`, `Passwort: …`, `密码是…`.

RE2 finds the label. Only the next few words are then read, so that a sentence about passwords
costs little, and stays readable unless one of them is spelled like a password.
"""

import re
from collections.abc import Callable, Iterable, Iterator

from pondpool.policy.redaction.rule import Match, Rule, Span
from pondpool.policy.redaction.values import is_stand_in, looks_chosen, looks_generated

_GLANCE = 400

_ENGLISH = ("password", "passphrase", "passcode", "passwd")
_TRANSLATIONS = (
    "passwort", "kennwort", "mot de passe", "contraseña", "contrasena", "senha", "palavra-passe",
    "wachtwoord", "hasło", "heslo", "jelszó", "lösenord", "passord", "adgangskode", "salasana",
    "şifre", "parola", "kata sandi", "mật khẩu", "пароль", "паролем", "пароля", "κωδικός",
    "كلمة المرور", "كلمة السر", "رمز عبور", "סיסמה", "पासवर्ड", "รหัสผ่าน",
    "密码", "密碼", "口令", "パスワード", "暗証番号", "비밀번호", "비번", "암호",
)  # fmt: skip
_TOKEN_NAMES = ("api key", "access key", "secret key", "token", "secret")
_TOKEN_TRANSLATIONS = (
    "токен",
    "ключ",
    "密钥",
    "密鑰",
    "令牌",
    "トークン",
    "キー",
    "토큰",
    "schlüssel",
)

# A password ends where a script without spaces starts, or its punctuation.
_UNSPACED = r"\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_COPULA = (
    r"is|was|are|be|to|as|now|ist|war|lautet|auf|est|es|é|era|è|är|er|je|on|adalah|là|это|на|[-–—→]"
)
_LINK = (
    rf"(?:\*\*)?(?:(?: (?:{_COPULA}))+(?: (?:still|just|currently|always))?(?:[ \xa0]?:)?\s+"
    rf"|[ \xa0]?(?:[:：=]|就?是|[改设設]?[为為]|改成|[はを는은]|คือ)(?:\*\*)?[:：]?\s*)"
)
_WHOSE = r"(?: (?:for|of|on|to|für|vom|von|pour|du|de|del|para|do|da|от|для|к) [^\n,;]{1,40}?)"
_VALUE = (
    r"""(?:\\?(?P<quote>["'`«„“「])(?P<quoted>[^\s"'`»“”」\\][^\n"'`»“”」\\]{0,99})\\?["'`»“”」]"""
    rf"""|(?:\*\*)?(?P<bare>(?:[^\s"'`\\{_UNSPACED}]|\\(?![nr"']))+))"""
)
# These are slow to compile and seldom needed, so `re` compiles each at its first use.
_TOLD = rf"(?P<link>{_LINK}){_VALUE}"
_TOLD_OF = rf"{_WHOSE}(?P<link>{_LINK}){_VALUE}"
_NEXT_WORD = rf"(?P<link> ){_VALUE}"
_GLUED = rf"(?P<link>){_VALUE}"
_CLOSING = ".,;:)]}*|"
_ENDS_CLAUSE = re.compile(r"[.,;!]?(?:[ \t]*(?:\r?\n|\\n|$))|[.,;!] ")
_ENDS_LINE = re.compile(r"[ \t]*(?:\r?\n|\\n|$)")
_INTRODUCED = re.compile(rb"(?i)(?:with|using|use|try|and|mit|avec|con|com)(?: the)? $")
_CLOSES_A_STRING = re.compile(r"[,)\]}+;:]")

# What is said of a password, as opposed to what it is.
_PREDICATE = re.compile(
    r"""(?i:\w+(?:ed|ing|ly|ble|ive|al|ory|ary|ent|ant|ous|less|ful|ic|ure|en|ete|ate|where|self)
      | (?:in|un)?(?:correct|valid|set|safe|known|clear|sent) | wrong|right|empty|blank|weak|strong
      | short|long|small|large|fine|okay|good|great|lost|gone|here|there|below|above|secret|same
      | plain|plaintext|cleartext|stale|random|unique|easy|hard|ready|done|kept|shown|read|reset
      | found|mine|yours|theirs|ours|this|that|what|next|last|first|enough|better|worse|null|none
      | default|case|live|dead|real|fake|hash|salt|complex|alone|also|back|only|never|always
      | \w+[-_/.'’(].*)""",
    re.VERBOSE,
)

Judge = Callable[[bytes, int, re.Match[str]], bool]


def _bare(told: re.Match[str]) -> str:
    return (told["bare"] or "").rstrip(_CLOSING)


def _is_password(text: bytes, label_start: int, told: re.Match[str]) -> bool:
    link, word = told["link"].strip(), told["quoted"] or _bare(told)
    if is_stand_in(word.encode(errors="replace")):
        return False
    if looks_chosen(word.rstrip("!?")):
        return True
    if told["quoted"]:
        # Backticks mostly hold code, and a quote may be the one that closes a message.
        if told["quote"] == "`" or _CLOSES_A_STRING.match(word):
            return False
        return bool(link or _INTRODUCED.search(text, max(0, label_start - 12), label_start))
    end = told.start("bare") + len(word.rstrip("!"))
    if not word.rstrip("!").isalpha() or len(word) < 4 or _PREDICATE.fullmatch(word.rstrip("!")):
        return False
    if link in (":", "：", "="):
        return told.start("link") == 0 and _ENDS_LINE.match(told.string, end) is not None
    return link in ("is", "is:") and _ENDS_CLAUSE.match(told.string, end) is not None


def _is_english_password(text: bytes, label_start: int, told: re.Match[str]) -> bool:
    """The rules for names know `password: …` better, since they also tell code from data."""
    is_named = told.start("link") == 0 and told["link"].strip(" *\t\r\n") in (":", "=")
    return not is_named and _is_password(text, label_start, told)


def _is_token(_text: bytes, _label_start: int, told: re.Match[str]) -> bool:
    return looks_generated(told["quoted"] or _bare(told))


def _is_pin(_text: bytes, _label_start: int, told: re.Match[str]) -> bool:
    word = told["quoted"] or _bare(told)
    return bool(told["link"].strip()) and looks_chosen(word)


def _rule(pattern: str, is_secret: Judge) -> Rule:
    def pick(text: bytes, labels: Iterable[Match]) -> Iterator[Span]:
        for label in labels:
            start, end = label.span(1)
            glued = (_GLUED,) if re.match(f"[{_UNSPACED}]", label[1].decode()) else ()
            after = text[end : end + _GLANCE].decode(errors="surrogateescape")
            for form in (_TOLD, _TOLD_OF, _NEXT_WORD, *glued):
                told = re.match(form, after)
                if told and is_secret(text, start, told):
                    yield _span(told, end)
                    break

    return Rule(pattern, pick)


def _span(told: re.Match[str], offset: int) -> Span:
    group = "quoted" if told["quoted"] else "bare"
    start = offset + len(told.string[: told.start(group)].encode(errors="surrogateescape"))
    return start, start + len((told["quoted"] or _bare(told)).encode(errors="surrogateescape"))


def _any_case(words: Iterable[str]) -> str:
    """RE2 reads bytes here, so it folds the case of ASCII alone."""
    forms = (form for word in words for form in (word, word.capitalize(), word.upper()))
    return "|".join(dict.fromkeys(forms))


RULES = (
    _rule(rf"(?i)({'|'.join(_ENGLISH)})(?:\*\*)? ", _is_english_password),
    _rule(f"({_any_case(_TRANSLATIONS)})", _is_password),
    _rule(r"\b(PIN(?: code)?|(?i:pin code|pw|pwd|mdp))(?::| is) ", _is_pin),
    _rule(rf"(?i)\b({'|'.join(_TOKEN_NAMES)}) (?:is|was|to|for|\\?[\"'])", _is_token),
    _rule(f"({_any_case(_TOKEN_TRANSLATIONS)})", _is_token),
)
