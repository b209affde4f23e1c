"""Plumbing that every package shares: text, atomic writes and the user's folders.

It needs only the standard library, so that anything may import it.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

_XDG_DEFAULTS = {
    "CONFIG": ".config",
    "DATA": ".local/share",
    "STATE": ".local/state",
    "CACHE": ".cache",
}


class NotUtf8(ValueError):
    """Text is in another encoding. The message names its origin and the fix."""


def decode_text(data: bytes, origin: object) -> str:
    """Decode UTF-8, with or without a BOM. Line ends stay as they are."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise NotUtf8(f"{origin}: byte {error.start} is not UTF-8; save it as UTF-8") from None


def read_text(path: Path) -> str:
    return decode_text(path.read_bytes(), path)


def well_formed(text: str) -> str:
    """Replace lone surrogates, which have no UTF-8, with U+FFFD.

    They come from an emoji that JavaScript cut in half, and from odd bytes in a file's name.
    """
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def is_utf8(name: str) -> bool:
    """Python lets a path or an argument hold other bytes too, and JSON cannot carry those."""
    return well_formed(name) == name


def write_atomically(path: Path, data: bytes, *, mode: int = 0o600) -> None:
    """Replace the file, so that a reader or a crash finds the old content or the new."""
    with _draft(path, data) as draft:
        draft.chmod(mode)
        draft.replace(path)


def create_once(path: Path, data: bytes) -> None:
    """Create the file unless it exists. Of several processes that try at once, one wins."""
    with _draft(path, data) as draft, suppress(FileExistsError):
        os.link(draft, path)


@contextmanager
def _draft(path: Path, data: bytes) -> Iterator[Path]:
    """Write `NAME.*.tmp` beside the file. Only a kill leaves it behind."""
    draft = private_folder(path.parent) / f"{path.name}.{os.urandom(4).hex()}.tmp"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        yield draft
    finally:
        draft.unlink(missing_ok=True)


def private_folder(path: Path) -> Path:
    """Create `path` and its missing parents, each for this user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def xdg_folder(
    environ: Mapping[str, str], kind: Literal["CONFIG", "DATA", "STATE", "CACHE"]
) -> Path:
    """Find `$XDG_<kind>_HOME`. The specification says to ignore a relative value."""
    given = Path(environ.get(f"XDG_{kind}_HOME", ""))
    return given if given.is_absolute() else home_folder(environ) / _XDG_DEFAULTS[kind]
