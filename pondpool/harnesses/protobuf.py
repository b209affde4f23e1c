"""Read a protobuf message whose schema is not published, by the numbers of its fields."""

from collections.abc import Iterator

from pondpool.harnesses.base import BrokenRecord

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Proto:
    """One message. Only the fields on a path that is asked for are read, so nesting is bounded."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def all(self, *path: int) -> list["Proto"]:
        return [Proto(value) for value in self._values(path) if isinstance(value, bytes)]

    def text(self, *path: int) -> str:
        found = (value for value in self._values(path) if isinstance(value, bytes))
        return "\n".join(value.decode(errors="replace") for value in found)

    def number(self, *path: int) -> int:
        return next((value for value in self._values(path) if isinstance(value, int)), 0)

    def _values(self, path: tuple[int, ...]) -> Iterator[int | bytes]:
        for number, value in self._fields():
            if number == path[0] and len(path) == 1:
                yield value
            elif number == path[0] and isinstance(value, bytes):
                yield from Proto(value)._values(path[1:])

    def _fields(self) -> Iterator[tuple[int, int | bytes]]:
        data, at = self._data, 0
        while at < len(data):
            tag, at = self._varint(at)
            number, kind = divmod(tag, 8)
            if kind == _VARINT:
                value, at = self._varint(at)
                yield number, value
                continue
            size, at = self._varint(at) if kind == _BYTES else (_FIXED_SIZES.get(kind, -1), at)
            if not 0 <= size <= len(data) - at:
                raise BrokenRecord("the step is not protobuf, or is cut short")
            yield number, data[at : at + size]
            at += size

    def _varint(self, at: int) -> tuple[int, int]:
        value = 0
        for place, byte in enumerate(self._data[at : at + 10]):
            value |= (byte & 0x7F) << (7 * place)
            if byte < 0x80:
                return value, at + place + 1
        raise BrokenRecord("the step is not protobuf, or is cut short")
