"""Find the files that a harness keeps beside a transcript, as its `SideFiles` record declares.

No link is followed, and no path that a transcript gives leads out of the harness's root.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from pondpool.harnesses.base import Unit
from pondpool.harnesses.discovery import stamp
from pondpool.harnesses.values import digest
from pondpool.registry import SIDE_FILES
from pondpool.registry.records import SideFiles

_DEEPEST = 16


def stamped(harness: str, units: Iterable[Unit]) -> Iterator[Unit]:
    """Have each unit's stamp cover its side files. Most have none, and cost no `stat`."""
    declared = SIDE_FILES.get(harness)
    if not declared or not (declared.folder or declared.label):
        yield from units
        return
    listing = cache(_names_in)
    patterns = [each.partition("/")[0] for each in (declared.folder, declared.label) if each]
    for unit in units:
        folder, _, name = str(unit.location).rpartition("/")
        stem = name.rpartition(".")[0]
        if listing(folder).isdisjoint(each.replace("{stem}", stem) for each in patterns):
            yield unit
        else:
            files = (label(declared, unit.path), *in_folder(declared, unit.path))
            stamps = [f"{file!a} {stamp(file)}" for file in files if file]
            yield replace(unit, stamp=f"{unit.stamp} {digest(stamps)}")


def _names_in(folder: str) -> set[str]:
    with suppress(OSError):
        return {".", *os.listdir(folder)}  # noqa: PTH208 - making a Path for each costs more
    return set()


def label(declared: SideFiles, transcript: Path) -> Path | None:
    path = _beside(transcript, declared.label)
    return path if path and os.path.lexists(path) else None


def in_folder(declared: SideFiles, transcript: Path) -> Iterator[str]:
    """List the session's own folder. A link, or a folder that cannot be listed, is one entry."""
    if (folder := _beside(transcript, declared.folder)) and folder.is_dir():
        found = [str(folder)] if folder.is_symlink() else _below(str(folder), declared.apart, 0)
        yield from (path for path in found if path != str(transcript))


def _beside(transcript: Path, pattern: str | None) -> Path | None:
    return transcript.parent / pattern.replace("{stem}", transcript.stem) if pattern else None


def _below(folder: str, apart: tuple[str, ...], depth: int) -> Iterator[str]:
    try:
        with os.scandir(folder) as listing:
            found = sorted(listing, key=lambda entry: entry.name)
    except FileNotFoundError:
        return
    except OSError:
        yield folder
        return
    for entry in found:
        if entry.is_dir(follow_symlinks=False) and depth < _DEEPEST:
            yield from _below(entry.path, apart, depth + 1)
        elif not any(fnmatchcase(entry.name, pattern) for pattern in apart):
            yield entry.path


def outputs_named(declared: SideFiles, records: bytes) -> list[str]:
    """List the saved outputs that these raw records tell of, each by the end of its path."""
    if not (declared.outputs and declared.notice and declared.outputs.encode() in records):
        return []
    found = re.findall(declared.notice.encode(), records)
    return [re.sub(r"[/\\]+", "/", path.decode()) for path in found]


def output_in(declared: SideFiles, result: str) -> str | None:
    """Give the name of the file to which a tool's result says that the whole of it was saved."""
    if not declared.outputs or declared.outputs not in result:
        return None
    folder = declared.outputs + r"[/\\]+\w+" * declared.depth
    told = re.search(rf"saved to.{{0,1000}}?[/\\]{folder}[/\\]+([\w.-]*\w)(?![\w.-]*[/\\])", result)
    return told[1] if told else None


def find_output(name: str, transcript: Path, root: Path) -> tuple[Path, Path]:
    """Find an output above a transcript. Return the folder where its name starts, and its path."""
    above = [folder for folder in transcript.parents if folder.is_relative_to(root)] or [root]
    found = (folder for folder in above if os.path.lexists(folder / name.partition("/")[0]))
    start = next(found, above[0])
    return start, start / name
