"""Where pondpool keeps its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

from msgspec import Struct

from pondpool.files import xdg_folder


class Places(Struct, frozen=True):
    """The config file, and the three folders in which pondpool writes."""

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
        return cls(
            config_file=xdg_folder(environ, "CONFIG") / "pondpool" / "config.toml",
            data=xdg_folder(environ, "DATA") / "pondpool",
            state=xdg_folder(environ, "STATE") / "pondpool",
            cache=xdg_folder(environ, "CACHE") / "pondpool",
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
