"""Redact parsed values on their way into the catalog."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
from msgspec.structs import asdict, replace

from pondpool.contract.rows import Part
from pondpool.engine.catalog.records import NO_MEMORY
from pondpool.harnesses.events import Facts
from pondpool.policy.redaction import Redactor

_TITLE_CHARS = 200


class RowRedactor:
    """Redacts parts and facts. Ids and owners pass untouched, since scope is decided on them."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.fingerprint = redactor.fingerprint
        self.text = redactor.redact
        self.name = lru_cache(maxsize=4096)(redactor.redact)

    def parts(self, parts: Iterable[Part]) -> tuple[Part, ...]:
        return tuple(map(self._part, parts))

    def facts(self, facts: Facts) -> Facts:
        return replace(
            facts,
            title=facts.title and title(self.text(facts.title)),
            cwd=facts.cwd and self.name(facts.cwd),
            branch=facts.branch and self.name(facts.branch),
            options=facts.options and self._options(facts.options),
        )

    def _options(self, options: dict[str, object]) -> dict[str, object]:
        redacted = self._redactor.redact_json(msgspec.json.encode(options).decode())
        try:
            return msgspec.json.decode(redacted, type=dict[str, object])
        except msgspec.DecodeError:
            return {}

    def _part(self, part: Part) -> Part:
        redact = self._redactor.redact_json if part.kind == "tool_call" else self.text
        try:
            text = redact(part.text)
        except MemoryError:  # one huge message must not stop the import for ever
            text = f"[{NO_MEMORY}]"
        tool = part.tool_name and self.name(part.tool_name)
        if text == part.text and tool == part.tool_name:
            return part
        return replace(part, text=text, tool_name=tool)


def title(redacted: str) -> str:
    line = " ".join(redacted[: 8 * _TITLE_CHARS].split())
    return line if len(line) <= _TITLE_CHARS else line[: _TITLE_CHARS - 1] + "…"


def merge(known: Facts, newer: Facts) -> Facts:
    given = {name: value for name, value in asdict(newer).items() if value is not None}
    if known.options and newer.options:
        given["options"] = known.options | newer.options
    if known.created_at is not None and newer.created_at is not None:
        given["created_at"] = min(known.created_at, newer.created_at)
    return replace(known, **given)
