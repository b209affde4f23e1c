"""The files of one embedding model."""

import zlib
from pathlib import Path

from msgspec import Struct


class ModelFiles(Struct, frozen=True):
    """The paths of a model's network, tokenizer and pooling settings."""

    network: Path
    tokenizer: Path
    pooling: Path
    """This file need not exist."""

    def fingerprint(self) -> str:
        crc = 0
        with self.network.open("rb") as file:
            while chunk := file.read(1 << 20):
                crc = zlib.crc32(chunk, crc)
            return f"{file.tell()}-{crc:08x}"
