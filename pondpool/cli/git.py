"""Ask the local repository about a line or a commit. It only reads."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct

_NOT_COMMITTED = re.compile("0+")


class LocalCommit(Struct, frozen=True):
    """A commit of the repository on this machine."""

    sha: str
    time: int
    """When it was last made or amended, in epoch milliseconds."""
    subject: str


class SourceLine(Struct, frozen=True):
    """A line of a file, whose path is from the top of the repository."""

    path: str
    text: str


def find_commit(name: str, folder: Path) -> LocalCommit | None:
    shown = _git(
        folder, "log", "-1", "--no-show-signature", "--format=%H %ct %s", "--end-of-options",
        f"{name}^{{commit}}", "--",
    )  # fmt: skip
    if not shown:
        return None
    sha, seconds, subject = shown.rstrip("\n").split(" ", 2)
    return LocalCommit(sha, int(seconds) * 1000, subject)


def blame(file: Path, number: int) -> tuple[LocalCommit | None, str | None]:
    """The commit that added a line, if it has one, and the file's path in that commit."""
    told = _git(
        file.parent, "-c", "core.quotePath=false", "blame", "--porcelain", "--no-textconv", "-w",
        f"-L{number},{number}", "--", file.name,
    )  # fmt: skip
    path = re.search("^filename (.+)", told or "", re.MULTILINE)
    if not (told and path):
        return None, None
    sha = told.partition(" ")[0]
    return None if _NOT_COMMITTED.fullmatch(sha) else find_commit(sha, file.parent), path[1]


def added_lines(commit: LocalCommit, folder: Path) -> Iterator[SourceLine]:
    patch = _git(
        folder, "-c", "core.quotePath=false", "show", "--format=", "--unified=0", "--no-color",
        "--no-ext-diff", "--no-textconv", "--no-prefix", "--no-relative", "--find-renames",
        "--diff-merges=off", "--output-indicator-new=>", commit.sha,
    )  # fmt: skip
    path = ""
    for line in (patch or "").split("\n"):
        if line.startswith("+++ "):
            path = line[4:].rstrip("\t")
        elif line.startswith(">"):
            yield SourceLine(path, line[1:])


def _git(folder: Path, *arguments: str) -> str | None:
    """What git printed, or None if it failed, as it does outside a repository."""
    try:
        done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        raise click.ClickException("this needs git, which is not on PATH") from None
    return None if done.returncode else done.stdout.decode(errors="replace")
