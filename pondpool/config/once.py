"""Small records that the first start writes, and that every later one follows."""

import os
from contextlib import suppress
from pathlib import Path

from pondpool.config.places import private_folder


def create_once(path: Path, data: bytes) -> None:
    """Of several processes at once, one creates the file. None ever sees it half written."""
    import tempfile  # here, as every command imports this module and few get this far

    with tempfile.NamedTemporaryFile(dir=private_folder(path.parent)) as draft:
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
