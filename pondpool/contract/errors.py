"""The one way in which a call fails."""

from typing import Literal, Self, get_args

Code = Literal[
    "invalid", "forbidden", "not_found", "timeout", "overloaded", "unavailable", "internal"
]
CODES: tuple[Code, ...] = get_args(Code)


class RecallError(Exception):
    """A failure fit to show: the message names the cause and, where there is one, the fix."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code: Code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"

    @classmethod
    def parse(cls, text: str) -> Self:
        """The inverse of `str`, for an error that crossed a pipe."""
        prefix, _, message = text.partition(": ")
        return cls(prefix, message) if prefix in CODES else cls("internal", text)


def quoted(value: object) -> str:
    """A caller's value, for a message. A long one is described: half a secret evades redaction."""
    text = repr(value) if isinstance(value, str | int | float) else f"a {type(value).__name__}"
    return text if len(text) <= 120 else f"a value of {len(text) - 2} characters"


def not_found(kind: Literal["session", "message"], wanted: str, scope: str) -> RecallError:
    """An id out of scope must answer exactly as an unknown one does, so all use this."""
    return RecallError(
        "not_found", f"{kind} not found: {wanted} (scope: {scope}); pond_search gives valid ids"
    )
