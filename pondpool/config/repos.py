"""The git repository that a folder belongs to."""

import re
from pathlib import Path

_WORKTREE_FOLDER = r"[/\\](?:\.claude[/\\]worktrees|\.worktrees)[/\\]"


def presumed_repo(cwd: str) -> str:
    """What the path alone tells, for a folder that is gone or on another machine."""
    return re.split(_WORKTREE_FOLDER, cwd, maxsplit=1)[0].rstrip("/\\") or cwd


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
