"""The vectors on disk. Nothing here needs numpy."""

import shutil

from pondpool.config.settings import Config
from pondpool.engine.catalog.reader import Catalog


def erase(config: Config, catalog: Catalog) -> None:
    """Leave no vector of a retired message."""
    shutil.rmtree(config.places.vectors, ignore_errors=True)


def backlog(config: Config, catalog: Catalog) -> int | None:
    """How many messages wait to be embedded; None with embeddings off."""
    if not config.vector.enabled:
        return None
    return int(catalog.db.execute("SELECT count(*) FROM message WHERE turn IS NOT NULL").get)
