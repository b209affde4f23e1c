"""Which sessions belong to a project that a user has named."""

from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pondpool.config import Config
from pondpool.engine.model import Facts


def is_excluded(config: Config, facts: Facts) -> bool:
    home = config.environment.get("HOME", "~")
    for entry in config.archive.exclude_projects:
        pattern = (home + entry[1:] if entry.partition("/")[0] == "~" else entry).rstrip("/") or "/"
        names = [name for place in (facts.project, facts.repo) for name in enclosing(place)]
        if any(name == pattern or fnmatchcase(name, pattern) for name in names):
            return True
    return False


def enclosing(project: str | None) -> list[str]:
    """A project and, if it is a folder, those above it."""
    if not project:
        return []
    return [project, *map(str, PurePosixPath(project).parents if project[0] == "/" else ())]
