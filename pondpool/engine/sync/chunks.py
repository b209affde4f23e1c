"""Read a stream's bytes in the same way, whether they come from a file or from rows."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import zstandard

from pondpool.harnesses.base import BadContent, SourceError

CHUNK_BYTES = 1024 * 1024
UNPACKED_LIMIT = 4 * 1024**3
"""The most that a compressed file may grow to."""


@contextmanager
def blamed_on_source() -> Iterator[None]:
    """Turn any failure in the block into a `SourceError`, so that it is not laid to the archive."""
    try:
        yield
    except SourceError:
        raise
    except OSError as error:
        raise SourceError(f"cannot be read ({error.strerror or error}); check the file") from error
    except zstandard.ZstdError as error:
        raise BadContent(f"does not decompress ({error}); replace it with a whole copy") from error
    except Exception as error:
        raise SourceError(f"cannot be read ({type(error).__name__}: {error})") from error


class ByteReader:
    """Reads any number of bytes from an iterable of pieces, and can put some back."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = iter(pieces)
        self._buffer = bytearray()
        self._failure: SourceError | None = None

    def read(self, size: int, /) -> bytes:
        """Read up to `size` bytes. A failure is raised only once all before it has been read."""
        try:
            with blamed_on_source():
                while len(self._buffer) < size and (piece := next(self._pieces, None)) is not None:
                    self._buffer += piece
        except SourceError as error:
            self._failure = error
        if self._failure and not self._buffer:
            raise self._failure
        data = bytes(memoryview(self._buffer)[:size])
        del self._buffer[:size]
        return data

    def unread(self, data: bytes) -> None:
        self._buffer[:0] = data


def from_rows(records: Iterable[bytes]) -> ByteReader:
    return ByteReader(record + b"\n" for record in records)


def from_file(file: IO[bytes], start: int = 0, *, as_it_is: bool = False) -> ByteReader:
    """Read a file, decompressed if need be. `start` must be 0 for a compressed one."""
    file.seek(start)
    if is_compressed(Path(file.name)) and not as_it_is:
        return ByteReader(_unpacked(file))
    return ByteReader(iter(lambda: file.read(8 * io.DEFAULT_BUFFER_SIZE), b""))


def is_compressed(path: Path) -> bool:
    return path.name.endswith(".zst")


def _unpacked(file: IO[bytes]) -> Iterator[bytes]:
    total = 0
    frame = None
    # zstd can grow data 30,000-fold, so it is fed little at a time.
    while packed := file.read(1024):
        while packed:
            frame = frame or zstandard.ZstdDecompressor().decompressobj()
            data = frame.decompress(packed)
            if (total := total + len(data)) > UNPACKED_LIMIT:
                raise BadContent(
                    f"unpacks to more than {UNPACKED_LIMIT >> 30} GiB, and the rest is left out;"
                    " unpack it yourself to have it all archived"
                )
            yield data
            packed = frame.unused_data if frame.eof else b""
            frame = None if frame.eof else frame
    if frame:
        raise zstandard.ZstdError("it is cut short")
