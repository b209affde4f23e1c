"""The floor of free disk at which sync pauses."""

import shutil

from pondpool.config import Config
from pondpool.contract.reports import Problem
from pondpool.engine.archive.store import printable


def low_disk(config: Config) -> Problem | None:
    data, floor = config.places.data, config.archive.min_free_mib
    if not data.is_dir() or (free := shutil.disk_usage(data).free >> 20) >= floor:
        return None
    return Problem(
        "archive",
        printable(data),
        f"sync is paused: {free} MiB are free, and archive.min_free_mib is {floor}; nothing is"
        " lost while the sources last, and it carries on once there is room",
    )
