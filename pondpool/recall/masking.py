"""Redact rows on their way out.

Backends redact whole texts before they cut them. This second pass covers the rest: names, titles,
cells that SQL has put together, and patterns that are newer than the stored text. It masks every
string that is not declared an id, so a new field is safe by default.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, TypeVar, cast, get_args, get_origin, get_type_hints

from msgspec import Struct
from msgspec.structs import replace

from pondpool.contract.requests import SearchRequest
from pondpool.contract.rows import UNMASKED, MessageView, SearchAnswer
from pondpool.policy.redaction import Redactor, looks_chosen

T = TypeVar("T")
Redact = Callable[[str], str]

SECRETS_NOTE = (
    "Secrets are masked and not indexed, so no search finds one. In a shell, "
    "`pondpool forget --matching - --dry-run` shows where one is archived, and erases nothing."
)


def redact_answer(answer: T, redact: Redact) -> T:
    masked = redact_row(answer, cache(redact))
    if isinstance(answer, MessageView) and isinstance(masked, MessageView):
        # The backend masked these texts whole. Masking a window would move later offsets.
        pairs = zip(masked.parts, answer.parts, strict=True)
        parts = tuple(replace(part, text=stored.text) for part, stored in pairs)
        return cast(T, replace(masked, parts=parts))
    return masked


def redact_row(value: T, redact: Redact) -> T:
    """Mask the strings in a row, or in a tuple of rows, at any depth."""
    if isinstance(value, str):
        return cast(T, redact(value))
    if isinstance(value, tuple):
        return cast(T, tuple(redact_row(item, redact) for item in value))
    if not isinstance(value, Struct):
        return value
    fields = ((name, getattr(value, name)) for name in _text_fields(type(value)))
    return replace(value, **{name: redact_row(field, redact) for name, field in fields if field})


def secrets_notes(request: object, answer: object, redactor: Redactor) -> list[str]:
    """Say why a search for a secret finds nothing, lest the reader think that it never leaked."""
    if not (isinstance(request, SearchRequest) and isinstance(answer, SearchAnswer)):
        return []
    query = request.written or request.query
    may_be_one = not answer.groups and any(map(_may_be_secret, query.replace('"', " ").split()))
    return [SECRETS_NOTE] if may_be_one or redactor.redact(query) != query else []


def _may_be_secret(word: str) -> bool:
    return len(word) >= 8 and looks_chosen(word)


@cache
def _text_fields(row: type[Struct]) -> tuple[str, ...]:
    hints = get_type_hints(row, include_extras=True)
    return tuple(name for name in row.__struct_fields__ if not _is_exempt(hints[name]))


def _is_exempt(hint: Any) -> bool:
    """Numbers, fixed choices and ids hold nobody's text."""
    if hint in (int, float, bool, type(None), ...) or get_origin(hint) is Literal:
        return True
    arguments = get_args(hint)
    return UNMASKED in arguments or (bool(arguments) and all(map(_is_exempt, arguments)))
