"""Which sessions make up a project: its folder, those below, and its work trees, even gone ones."""

import glob
import os
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

import apsw
from msgspec import Struct

from pondpool.config import Config, repos
from pondpool.harnesses.events import Facts

_PLACES = "SELECT id, project, repo, options ->> 'remote' FROM session"


class Place(Struct, frozen=True):
    """Where a session took place."""

    project: str | None
    repo: str | None
    remote: str | None

    @classmethod
    def of(cls, facts: Facts) -> "Place":
        remote = (facts.options or {}).get("remote")
        return cls(facts.project, facts.repo, str(remote) if remote else None)

    @property
    def names(self) -> set[str]:
        """The session's folders and all above them, or its key, in the form that is compared."""
        return {*repos.enclosing(self.project), *repos.enclosing(self.repo)}


def places(catalog: apsw.Connection) -> dict[int, Place]:
    """Map each session row to its place."""
    return {row: Place(*place) for row, *place in catalog.execute(_PLACES)}


def spellings(folder: str) -> set[str]:
    """Spell a folder with and without its links resolved: harnesses and users differ in that."""
    real = os.path.realpath(folder) if folder.startswith("/") else folder
    return {repos.comparable(folder), repos.comparable(real)}


def in_folder(folder: str, known: Mapping[int, Place]) -> set[int]:
    """Pick the sessions of a folder or a session key."""
    return _whole(spellings(folder), known)


def in_repo(name: str, known: Mapping[int, Place]) -> set[int]:
    """Pick the sessions of a repository, named by its path or by the last parts of that."""

    def is_named(repo: str) -> bool:
        given = name.replace("\\", "/").casefold() if repos.is_windows(repo) else name
        whole = repos.comparable(repo)
        return whole == repos.comparable(name) or whole.endswith(f"/{given.rstrip('/')}")

    every = {place.repo for place in known.values() if place.repo}
    named = set(filter(is_named, every))
    # A repository inside another is one of its own.
    inner = {repo for repo in every - named if os.path.lexists(f"{repo}/.git")}
    others = {key: place for key, place in known.items() if place.repo not in inner}
    return _whole(set(map(repos.comparable, named)), others)


def _whole(folders: set[str], known: Mapping[int, Place]) -> set[int]:
    on_disk = cache(repos.repo_on_disk)
    found = [repo for folder in folders for repo in repos.repos_below(folder)]
    folders = folders | {tree for repo in found for tree in repos.work_trees(repo)}
    distinct = set(known.values())
    within = {place for place in distinct if not folders.isdisjoint(place.names)}
    remotes = {remote for repo in found for remote in repos.remotes(repo)}
    for place in within:
        # A mere part of a repository, or one of its work trees, does not stand for all of it.
        is_inside = not folders.isdisjoint(repos.enclosing(place.repo))
        if is_inside and place.remote and repos.is_main_tree(place.repo or "", place.remote):
            remotes.add(place.remote)
    # A clone that is still on disk is a project of its own.
    gone = {
        repos.comparable(place.repo)
        for place in distinct
        if place.repo and place.remote in remotes and not on_disk(place.repo)
    }
    within.update(place for place in distinct if gone and not gone.isdisjoint(place.names))
    return {key for key, place in known.items() if place in within}


def is_excluded(config: Config, facts: Facts) -> bool:
    """Whether a session belongs to a project that the user keeps out of the archive."""
    entries = config.archive.exclude_projects
    if not entries:
        return False
    place = Place.of(facts)
    patterns = {pattern for entry in entries for pattern in spellings(entry)}
    if repos.is_windows(place.project or ""):
        patterns |= {pattern.replace("\\", "/").casefold() for pattern in patterns}
    names = place.names
    if facts.is_dashed:
        dashed = {re.sub(r"[^a-z0-9*]+", "-", each.lower()).strip("-") for each in patterns}
        names, patterns = {f"{place.project}-".lower()}, {f"{each}-*" for each in dashed}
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
