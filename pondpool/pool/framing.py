"""Newline-delimited framing: bytes in, lines out, with a cap on unfinished input. No I/O."""

import json
import re

import attrs

_EDGE_BYTES = 256

# Serialisers put the id before the body or after it, so one of a line's edges holds it.
_ID = rb'"id"\s*:\s*(-?(?:0|[1-9]\d{0,18})|"[\w .:/-]{0,128}")'
_VERSION = rb'"jsonrpc"\s*:\s*"2\.0"'
_LEADING_ID = re.compile(rb"\s*\{\s*(?:%b\s*,\s*)?%b\s*," % (_VERSION, _ID))
_TRAILING_ID = re.compile(rb",\s*%b\s*(?:,\s*%b\s*)?\}\s*$" % (_ID, _VERSION))


@attrs.frozen
class BadLine:
    """The edges of a line that cannot be used: enough to tell whom it was meant for."""

    head: bytes = attrs.field(repr=False)
    tail: bytes = attrs.field(repr=False)
    size: int
    too_long: bool = False

    @classmethod
    def of(cls, line: bytes) -> "BadLine":
        return cls(line[:_EDGE_BYTES], line[-_EDGE_BYTES:], len(line))

    @property
    def message_id(self) -> int | str | None:
        """The id of the JSON-RPC message that the line was meant to be, if that shows."""
        found = _LEADING_ID.match(self.head) or _TRAILING_ID.search(self.tail)
        if found is None or not re.search(_VERSION, self.head + self.tail):
            return None
        message_id: int | str = json.loads(found[1])
        return message_id


class LineSplitter:
    """Splits a byte stream into lines. Blank ones are dropped, and overlong ones never held."""

    def __init__(self, max_line_bytes: int) -> None:
        self._limit = max_line_bytes
        self._held = bytearray()
        self._size = 0

    def feed(self, data: bytes | bytearray) -> list[bytes | BadLine]:
        *ends, rest = data.split(b"\n")
        lines = []
        for end in ends:
            self._hold(end)
            lines += self.flush()
        self._hold(rest)
        return lines

    def flush(self) -> list[bytes | BadLine]:
        """End the current line, as the end of the stream does."""
        line, size = bytes(self._held), self._size
        self._held, self._size = bytearray(), 0
        if size > self._limit:
            return [BadLine(line[:_EDGE_BYTES], line[-_EDGE_BYTES:], size, too_long=True)]
        return [line] if line and not line.isspace() else []

    def _hold(self, piece: bytes | bytearray) -> None:
        self._held += piece
        self._size += len(piece)
        if self._size > self._limit:
            del self._held[_EDGE_BYTES:-_EDGE_BYTES]
