"""Whether a session belongs to a project that the user keeps out of the archive."""

import glob
from fnmatch import fnmatchcase

from pondpool.config import Config, repos
from pondpool.engine.projects import Place, spellings
from pondpool.harnesses.events import Facts


def is_excluded(config: Config, facts: Facts) -> bool:
    entries = config.archive.exclude_projects
    if not entries:
        return False
    place = Place.of(facts)
    patterns = {pattern for entry in entries for pattern in spellings(entry)}
    if repos.is_windows(place.project or ""):
        patterns |= {pattern.replace("\\", "/").casefold() for pattern in patterns}
    names = place.names
    if any(name == each or fnmatchcase(name, each) for name in names for each in patterns):
        return True
    is_unplaced = place.project and not place.repo and not place.project.startswith("agent:")
    return bool(is_unplaced) and any(_had_work_tree(pattern, place) for pattern in patterns)


def _had_work_tree(pattern: str, place: Place) -> bool:
    """Whether a folder that is in no repository now was a work tree of an excluded one."""
    folders = glob.glob(pattern) if pattern.startswith("/") else []  # noqa: PTH207 - it is absolute
    if not folders:  # the project is gone too, or is on another machine: only its name can tell
        name = pattern.rpartition("/")[2].casefold()
        is_linked = place.remote and repos.is_in_work_tree_folder(place.project or "")
        return bool(is_linked) and name != "*" and fnmatchcase(_last(place.remote or ""), name)
    return any(
        place.remote in repos.remotes(repo) or not place.names.isdisjoint(repos.work_trees(repo))
        for folder in folders
        for repo in repos.repos_below(folder)
    )


def _last(remote: str) -> str:
    return remote.rpartition("/")[2]
