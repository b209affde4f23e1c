"""Secrets that their own shape gives away."""

import re

from pondpool.policy.redaction.rule import (
    QUOTE,
    SAME_COMMAND,
    WORD_START,
    Rule,
    first_group_if,
    whole_match,
)
from pondpool.policy.redaction.values import is_placeholder

_BASE64 = "[A-Za-z0-9+/=]"

# Each issuer's prefix, by the least that follows it. A token runs on to the end of its word.
_UNMISTAKABLE = "|".join(
    [
        r"(?:gh[pousr]_|github_pat_|xox[abeprs]-|xapp-|gsk_|pplx-|tvly-|bb_live_|do[opr]_v1_"
        r"|[sr]k_(?:live|test)_|whsec_|retaindb_|dckr_[po]at_|bkua_|CCIPAT_|CFPAT-|HRKU-AA"
        r"|apify_api_|api_org_|fio-u-|glsa_|GR1348941|pat-(?:eu|na)1-|AGE-SECRET-KEY-"
        r"|sk-(?:ant|proj)-)[\w-]{10,}",
        r"AIza[\w-]{20,}",
        r"gl(?:pat|oas|dt|cbt|ptt|ft|imt|agent|wt|soat|ffct|rtr?)-[\w=-]{10,}(?:\.[\w=-]+)*",
        r"(?:ya29\.|1//0|glc_eyJ|BBDC-|ATCTT3xFfG|FlyV1 fm\d+_)[\w+/=@-]{10,}(?:[.,][\w+/=@-]+)*",
        r"eyJ[\w-]{10,}\.[\w-]*\.[\w-]{10,}(?:\.[\w-]+)*",
        r"SG\.[\w-]{10,}\.[\w-]{10,}",
        r"dp\.(?:ct|pt|sa|st|scim|audit)\.(?:[\w-]+\.)?[A-Za-z0-9]{40,}",
    ]
)
_AT_WORD_START = "|".join(
    [
        r"sk-[\w-]{8,}",
        r"A[KS]IA[A-Z0-9]{16,}",
        r"(?:AKID|LTAI)[A-Za-z0-9]{10,}",
        r"(?:gAAAA|ATATT|ATBB)[\w+/=-]{16,}(?:\.[\w=-]+)*",
        r"dapi[0-9a-f]{32,}(?:-\d)?",
        r"(?:xai-|fw[-_]|fpk_|sbp_|dd[pw]_)[A-Za-z0-9]{30}[\w-]*",
    ]
)
_ALSO_IN_CODE = (
    r"(?:sk_|am_|fal_|nfp_|pypi-)[\w-]{10,}"
    r"|(?:hf_|npm_|r8_|exa_|syt_|brv_|mem0_|hsk-|fc-)[A-Za-z0-9]{10}[\w-]*"
)
_TELEGRAM = r"(?:bot)?\d{6,}:[\w-]{20,}"
_DISCORD = r"[\w-]{24,}\.[\w-]{6}\.[\w-]{27,}"
_RUN_START = r"(?:^|[^\w+/\\.-]|\\[nrt])"
_PLAIN_WORDS = re.compile(rb"[a-z0-9]+(?:[_-](?:[a-z]{1,14}|[A-Z]{1,14}\d{0,3}|v?\d{1,3}))+")
_SYLLABLES = re.compile(rb"[a-z]{4,}")

_KEY_LABEL = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_LINE_BREAK = r"(?:\s|\\+[nr])+"
_KEY_LINES = rf"(?:{_LINE_BREAK}{_BASE64}{{16,}})+(?:{_LINE_BREAK}{_BASE64}+=)?"

_HEADER_VALUE = rf"{QUOTE}?\]?[ \t]*(?:[:=]|=>)(?:\s|\\+[nrt])*{QUOTE}?"
_CREDENTIAL = r"[\w.~+/=:%|!*@#-]+"
_PARAMETER = r"""[\w-]+=(?:\\*"[^"\r\n]*"|[^\s,"'\\]+)"""
_COOKIE = r"""[\w.%$!#*+|~-]+=(?:\\*"[^\s";]+"|[^\s;"'`\\]*)"""
_COOKIES = rf"({_COOKIE}(?:;[ \t]*(?:{_COOKIE}|[\w-]+))*)"
_CURL = rf"\bcurl{SAME_COMMAND}\s"
_DATABASES = "postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?"


def _is_no_identifier(token: bytes) -> bool:
    return not _PLAIN_WORDS.fullmatch(token)


def _is_no_uuid(token: bytes) -> bool:
    return not re.search(rb":[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$", token)


def _is_no_word(token: bytes) -> bool:
    is_word = token.isalpha() and token.islower() and len(token) < 8
    return not is_word and not is_placeholder(token)


def _is_no_reference(password: bytes) -> bool:
    return not is_placeholder(password)


def _is_aws_secret(run: bytes) -> bool:
    """Forty characters of base64 that are no hash, no path and no long name."""
    return (
        len(run) == 40
        and not (run.isupper() or run.isalpha())
        and len(re.findall(rb"[A-Z]", run)) >= 7
        and not re.fullmatch(rb"[0-9A-Fa-f]+", run)
        and sum(map(len, _SYLLABLES.findall(run))) < 22
    )


RULES = (
    Rule(_UNMISTAKABLE, whole_match),
    Rule(rf"{WORD_START}({_AT_WORD_START})", first_group_if(_is_no_reference)),
    Rule(rf"{WORD_START}({_ALSO_IN_CODE})", first_group_if(_is_no_identifier)),
    Rule(rf"{WORD_START}({_TELEGRAM})", first_group_if(_is_no_uuid)),
    Rule(r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,})"),
    # A private key: whole, or with its end cut off.
    Rule(rf"-----BEGIN{_KEY_LABEL}(?:-{{0,4}}[^-])*-{{5,}}END{_KEY_LABEL}", whole_match),
    Rule(rf"-----BEGIN{_KEY_LABEL}(?:{_LINE_BREAK}[\w-]+: [\w,-]+)*{_KEY_LINES}", whole_match),
    Rule(r"(?i:bearer)\s+([\w.~+/=-]{18,})", first_group_if(_is_no_identifier)),
    Rule(r"Bearer\s+([\w.~+/=-]{18,})"),
    Rule(
        rf"(?i)authorization{_HEADER_VALUE}(?:bearer|basic|bot|token)(?:\s|\\+[nrt])+({_CREDENTIAL})",
        first_group_if(_is_no_reference),
    ),
    Rule(
        rf"(?i:authorization){_HEADER_VALUE}[A-Za-z][\w-]*[ \t]+"
        rf"({_PARAMETER}(?:,\s*{_PARAMETER})*|{_CREDENTIAL})",
        first_group_if(_is_no_word),
    ),
    Rule(rf"(?i)cookie{_HEADER_VALUE}{_COOKIES}"),
    Rule(rf"(?:--cookie[= ]|{_CURL}-b ){QUOTE}?{_COOKIES}"),
    Rule(r"_gitlab_session=([\w%.-]{20,})"),
    Rule(r"""://[^\s/:"]*:([^\s/"]+)@""", first_group_if(_is_no_reference)),
    Rule(
        rf"""(?i)\b(?:{_DATABASES})(?:\+\w+)?://[^\s/:"]*:([^\s"]+)@""",
        first_group_if(_is_no_reference),
    ),
    Rule(r"(?i)\b(?:password|identified by) '([^\s']+)'", first_group_if(_is_no_reference)),
    Rule(r"(?i)<\w*(?:password|secret|api_?key)>([^\s<]+)</", first_group_if(_is_no_reference)),
    Rule(rf"(?:{QUOTE}auth{QUOTE}: ?{QUOTE}|client-key-data: )({_BASE64}{{16,}})"),
    Rule(r"https?://(\w{20,})@"),
    # A password's hash, as in `.htpasswd` and `/etc/shadow`, can be cracked at leisure.
    Rule(r"\w:(\$(?:[156y]|2[abxy]|apr1|argon2id?)\$[\w$./=,+-]{20,})"),
)

# These count the characters of every word: in one automaton with the rest, they would multiply
# its states until RE2 could no longer cache them.
COUNTING_RULES = (
    Rule(rf"\b({_DISCORD})", first_group_if(re.compile(rb"\d").search)),
    Rule(
        rf"{_RUN_START}([A-Za-z0-9+/]{{40}}[\w+/=-]*)",
        first_group_if(_is_aws_secret),
        cue=rf"{_RUN_START}[A-Za-z0-9+/]{{40}}(?:[^\w+/=-]|$)",  # most longer runs are paths
    ),
    # A private key with its beginning cut off.
    Rule(
        rf"(?:{_BASE64}{{16,}}{_LINE_BREAK})+(?:{_BASE64}+{_LINE_BREAK})?-----END{_KEY_LABEL}",
        whole_match,
    ),
)
