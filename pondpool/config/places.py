"""Where pondpool keeps its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from msgspec import Struct


class Places(Struct, frozen=True):
    config_file: Path
    data: Path
    """The archive, and all that derives from it."""
    state: Path
    """Small records of this machine: the chosen backend, the token, running services."""
    cache: Path
    """Downloads."""

    @classmethod
    def find(cls, environ: Mapping[str, str]) -> Self:
        if own := environ.get("PONDPOOL_HOME"):
            top = Path(own).expanduser().absolute()
            return cls(top / "config.toml", top / "data", top / "state", top / "cache")

        def xdg(kind: str, default: str) -> Path:
            given = Path(environ.get(f"XDG_{kind}_HOME", ""))
            # The XDG specification says to ignore relative values.
            return (given if given.is_absolute() else home_folder(environ) / default) / "pondpool"

        return cls(
            config_file=xdg("CONFIG", ".config") / "config.toml",
            data=xdg("DATA", ".local/share"),
            state=xdg("STATE", ".local/state"),
            cache=xdg("CACHE", ".cache"),
        )

    @property
    def archive(self) -> Path:
        return self.data / "archive.sqlite"

    @property
    def catalog(self) -> Path:
        return self.data / "catalog.sqlite"

    @property
    def index(self) -> Path:
        return self.data / "index"

    @property
    def vectors(self) -> Path:
        return self.data / "vectors"


def home_folder(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def private_folder(path: Path) -> Path:
    """Create `path` and its missing parents, each for this user alone."""
    if not path.is_dir():
        private_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


def is_utf8(name: str) -> bool:
    """Python lets a path or an argument hold other bytes too, and JSON cannot carry those."""
    return name.encode(errors="ignore").decode() == name
