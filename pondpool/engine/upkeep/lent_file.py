"""Lend SQLite a file that is already open. It can otherwise use only files that have a name."""

# ruff: noqa: N802 - SQLite names these methods

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import apsw


@contextmanager
def lent(file: BinaryIO) -> Iterator[str]:
    """Yield a URI under which SQLite finds `file`, for one connection at a time."""
    name = f"lent-{file.fileno()}"
    system = _System(name, file)
    try:
        yield f"file:/{name}?vfs={name}&nolock=1"
    finally:
        system.unregister()


class _System(apsw.VFS):
    """A file system with one database. Its journals are in memory, as a failed draft is dropped."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        super().__init__(name, base="")
        self._file = file

    def xOpen(self, name: object, flags: list[int]) -> Any:
        flags[1] = flags[0]
        return _File(self._file if flags[0] & apsw.SQLITE_OPEN_MAIN_DB else io.BytesIO())

    def xAccess(self, pathname: str, flags: int) -> bool:
        return False

    def xDelete(self, filename: str, syncdir: bool) -> None:
        pass


class _File:
    """A Python file as SQLite uses one. Its owner syncs and closes it."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def xRead(self, amount: int, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(amount)

    def xWrite(self, data: bytes, offset: int) -> None:
        self._file.seek(offset)
        self._file.write(data)

    def xTruncate(self, size: int) -> None:
        self._file.truncate(size)

    def xFileSize(self) -> int:
        return self._file.seek(0, io.SEEK_END)

    def xFileControl(self, operation: int, pointer: int) -> bool:
        return False

    def xSectorSize(self) -> int:
        return 4096

    def xDeviceCharacteristics(self) -> int:
        return 0

    def xSync(self, flags: int) -> None:
        pass

    def xClose(self) -> None:
        pass
