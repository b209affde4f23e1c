"""Run the rules over text or JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, lru_cache
from typing import Any

import msgspec

from pondpool.config import ConfigError
from pondpool.policy.redaction import commands, files, names, prose, shapes
from pondpool.policy.redaction.rule import MASK, Rule, Span, whole_match

_REVISION = 4
"""Raise it when a rule's code changes: what was derived under the old rules is then rebuilt."""

_RULE_SETS = (
    shapes.RULES + names.RULES + commands.RULES + files.RULES + prose.RULES,
    shapes.COUNTING_RULES,
)
_MASK = MASK.encode()
_MASKS = re.compile(re.escape(_MASK))
_MAX_PASSES = 4
_COLOURS = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_JSON_SCALAR = re.compile(r'("(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+)(\s*+:\s*+|\s*+,\s*+)?')
_ARGV = re.compile(
    r'("(?:command|cmd|argv|args)": ?)(\["(?:[^"\\]++|\\.)*+"(?:, ?"(?:[^"\\]++|\\.)*+")++\])'
)


def count_masks(text: str) -> int:
    return text.count(MASK)


class Redactor:
    """The built-in rules, and the user's patterns, each of which masks all that it matches."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = tuple(patterns)
        self._own = [_compile_own(pattern) for pattern in patterns]
        self._redact_key = lru_cache(maxsize=256)(self.redact)

    @cached_property
    def fingerprint(self) -> str:
        import hashlib

        built_in = [rule.pattern for rules in _RULE_SETS for rule in rules]
        rules = [_REVISION, built_in, sorted(set(self._patterns))]
        return hashlib.sha256(json.dumps(rules).encode()).hexdigest()[:16]

    def redact(self, text: str) -> str:
        data, is_masked = text.encode(errors="surrogatepass"), False
        # A mask ends a word, which can bring to light a secret that was glued to another.
        for _ in range(_MAX_PASSES):
            if not (masked := self._masked_without_colours(data) or self._masked(data)):
                break
            data, is_masked = masked, True
        return data.decode(errors="surrogatepass") if is_masked else text

    def redact_json(self, text: str) -> str:
        """Mask inside each string, as decoded. All else keeps its spelling, so JSON stays JSON."""
        has_list = '["' in text
        if not (has_list or "\\" in text or '"--' in text or self._may_match(text)):
            return text
        try:
            msgspec.json.decode(text, type=msgspec.Raw)
        except (ValueError, RecursionError):
            return self.redact(text)
        name, name_end = "", -1

        def redact_scalar(match: re.Match[str]) -> str:
            nonlocal name, name_end
            spelled, after = match[1], match[2] or ""
            value = json.loads(spelled) if "\\" in spelled else spelled.strip('"')
            is_secret = match.start() == name_end and names.is_secret_field(name, value)
            redact = self._redact_key if ":" in after else self.redact
            masked = MASK if is_secret else redact(value)
            if ":" in after or value.startswith("--"):  # a key, or a flag in a list of arguments
                name, name_end = value, match.end()
            return match[0] if masked == value else _to_json(masked) + after

        text = _JSON_SCALAR.sub(redact_scalar, text)
        return _ARGV.sub(self._redact_argv, text) if has_list else text

    def _redact_argv(self, match: re.Match[str]) -> str:
        """A word of a command may be a secret only by the words before it."""
        words: list[str] = json.loads(match[2])
        # A word with spaces, such as a script, has been masked alone.
        plain = [word if word.split() == [word] else "_" for word in words]
        masked = self.redact(" ".join(plain)).split(" ")
        if masked == plain:
            return match[0]
        if len(masked) == len(words):
            each = zip(words, plain, masked, strict=True)
            masked = [word if old == new else new for word, old, new in each]
        return f"{match[1]}[{','.join(map(_to_json, masked))}]"

    def _may_match(self, text: str) -> bool:
        return bool(self._own or _matching_rules(text.encode(errors="surrogatepass")))

    def _masked(self, data: bytes) -> bytes | None:
        """None if there is nothing more to mask."""
        spans = self._find(data)
        return masked if spans and (masked := _mask(data, spans)) != data else None

    def _masked_without_colours(self, data: bytes) -> bytes | None:
        """`grep --color` puts escapes inside a secret, or between it and its name."""
        return self._masked(_COLOURS.sub(b"", data)) if b"\x1b" in data else None

    def _find(self, data: bytes) -> list[Span]:
        spans: list[Span] = []
        for rule in _matching_rules(data):
            spans += rule.pick(data, _compile(rule).finditer(data))
        for pattern in self._own:
            spans += whole_match(data, pattern.finditer(data))
        return [span for span in spans if span[0] < span[1]]


def _mask(data: bytes, spans: list[Span]) -> bytes:
    # Earlier masks count as spans, so that a match in or across one leaves a single mask.
    spans += (match.span() for match in _MASKS.finditer(data))
    return _MASK.join(_between(memoryview(data), sorted(spans)))


def _between(data: memoryview, spans: Iterable[Span]) -> Iterator[memoryview]:
    done = -1
    for start, end in spans:
        if start > done:
            yield data[max(done, 0) : start]
        done = max(done, end)
    yield data[done:]


def _to_json(text: str) -> str:
    # A lone surrogate has no UTF-8, and its Python escape is also its JSON escape.
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _matching_rules(data: bytes) -> list[Rule]:
    """One pass for each set of rules. For most text, that is all the work there is."""
    return [rules[index] for rules, sieve in _sieves() for index in sieve.Match(data) or ()]


@cache
def _sieves() -> list[tuple[Sequence[Rule], Any]]:
    import re2

    sieves = [(rules, re2.Set.SearchSet(_bytewise())) for rules in _RULE_SETS]
    for rules, sieve in sieves:
        for rule in rules:
            sieve.Add((rule.cue or rule.pattern).encode())
        sieve.Compile()
    return list(sieves)


@cache
def _compile(rule: Rule) -> Any:
    import re2

    return re2.compile(rule.pattern.encode(), _bytewise())


def _bytewise() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.log_errors = False
    return options


def _compile_own(pattern: str) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(errors="surrogatepass"), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise ConfigError(
            f"redaction.patterns: {pattern!r} is not valid: {cause}; "
            "patterns use RE2's syntax, which has no lookaround and no backreferences"
        ) from None
    if compiled.search(b"") or r"\C" in pattern.replace(r"\\", ""):
        raise ConfigError(
            f"redaction.patterns: {pattern!r} must match whole characters, one or more"
        )
    return compiled
