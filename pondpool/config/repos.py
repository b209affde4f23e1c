"""The git repository that a folder belongs to."""

import os
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

_WORKTREE_FOLDER = r"[/\\](?:\.claude[/\\]worktrees|\.worktrees)[/\\]"
_WINDOWS = r"(?:\\\\\?\\)?[A-Za-z]:(?:[/\\]|$)|\\\\"
_SEARCH_DEPTH = 2


def is_windows(path: str) -> bool:
    return bool(re.match(_WINDOWS, path))


def comparable(path: str) -> str:
    """One spelling for each folder. Windows ignores case, and takes either slash."""
    if is_windows(path):
        path = path.removeprefix("\\\\?\\").replace("\\", "/").casefold()
    return path.rstrip("/") or path


def enclosing(project: str | None) -> list[str]:
    """A project and, if it is a folder, those above it, each in its comparable spelling."""
    if not project:
        return []
    name = comparable(project)
    is_folder = project[0] == "/" or is_windows(project)
    above = map(str, PurePosixPath(name).parents) if is_folder else ()
    return [name, *(folder for folder in above if folder != ".")]


def presumed_repo(cwd: str) -> str:
    """What the path alone tells, for a folder that is gone or on another machine."""
    repo = re.split(_WORKTREE_FOLDER, cwd, maxsplit=1)[0].rstrip("/\\") or cwd
    return repo[0].upper() + repo[1:] if is_windows(repo) else repo


def is_in_work_tree_folder(path: str) -> bool:
    return bool(re.search(r"/\.?worktrees?/", comparable(path)))


def is_main_tree(folder: str, remote: str) -> bool:
    """Whether `folder` is the top of a clone. If it is gone, only its name can tell."""
    if found := repo_on_disk(folder):
        return found == folder
    name = comparable(folder).rpartition("/")[2].casefold()
    return name == remote.rpartition("/")[2] and not is_in_work_tree_folder(folder)


def remote_name(url: str) -> str:
    """`host/owner/name`, the same over SSH and HTTPS, and without credentials."""
    bare = re.sub(r"^(?:[\w+]+://)?(?:[^/]*@)?", "", url.strip()).partition("?")[0]
    return re.sub(r":(?:\d+/|/)?", "/", bare, count=1).rstrip("/").removesuffix(".git").casefold()


def remotes(repo: Path) -> list[str]:
    """The remote that harnesses record: `origin`, or failing that any."""
    with suppress(OSError):
        text = (repo / ".git" / "config").read_text(errors="replace")
        urls = dict(re.findall(r'\[remote "(.*)"\][^[]*?^\s*url\s*=\s*(.+)', text, re.MULTILINE))
        return list(map(remote_name, [urls["origin"]] if "origin" in urls else urls.values()))
    return []


def work_trees(repo: Path) -> list[str]:
    """Git remembers a work tree that was deleted until it is pruned."""
    trees = []
    with suppress(OSError):
        for pointer in repo.glob(".git/worktrees/*/gitdir"):
            marker = pointer.parent / pointer.read_text(errors="replace").strip()
            trees.append(os.path.normpath(marker.parent))
    return trees


def repos_below(folder: str, depth: int = _SEARCH_DEPTH) -> list[Path]:
    """The repository at `folder`, or else those a little below it."""
    with suppress(OSError, ValueError):
        if Path(folder).is_absolute() and Path(folder, ".git").exists():
            return [Path(folder)]
        if Path(folder).is_absolute() and depth:
            with os.scandir(folder) as listing:
                inner = [entry.path for entry in listing if entry.is_dir(follow_symlinks=False)]
            return [repo for path in inner for repo in repos_below(path, depth - 1)]
    return []


def repo_on_disk(cwd: str) -> str | None:
    """The main work tree that holds `cwd`, or to which the work tree that holds it is linked."""
    start = Path(cwd)
    if not start.is_absolute():
        return None
    try:
        for folder in (start, *start.parents):
            if folder != start and folder == Path.home():
                break  # a repository of dotfiles does not own every project
            marker = folder / ".git"
            if marker.is_dir():
                return str(folder)
            if marker.is_file():
                return str(_main_work_tree(marker))
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def _main_work_tree(marker: Path) -> Path:
    with marker.open(errors="replace") as file:
        target = file.readline(4096).removeprefix("gitdir:").strip()
    git_folder = marker.parent / target
    if git_folder.parent.name != "worktrees":
        return marker.parent  # a submodule is a repository of its own
    common = git_folder.parents[1]
    if ".." in common.parts:
        common = common.resolve()
    return common.parent if common.name.startswith(".") else common
