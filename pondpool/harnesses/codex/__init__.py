"""Codex: a rollout file for each session, which may be moved, or compressed."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.reports import Watch
from pondpool.harnesses.base import FileStream, Parser, Unit
from pondpool.harnesses.codex.items import cwd_in, is_header, prompt_parts
from pondpool.harnesses.codex.parser import CodexParser, header_facts
from pondpool.harnesses.discovery import file_units, folder_from, head, home_of, place, stamp
from pondpool.harnesses.json_parser import blocks
from pondpool.harnesses.values import base_name, digest, embedded, encodable, mapping, name

_TITLES = "session_index.jsonl"


class Codex:
    name = "codex"

    def roots(self, environment: Mapping[str, str]) -> list[Path]:
        return [folder_from(environment, "CODEX_HOME") or home_of(environment) / ".codex"]

    def watches(self, root: Path) -> list[Watch]:
        return [Watch(str(folder)) for folder in _folders(root)]

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        paths = (
            None if changed is None else [p for one in changed for p in (one, Path(f"{one}.zst"))]
        )
        titles = _titles(root)
        for folder in _folders(root):
            for unit in file_units(folder, _is_rollout, paths):
                file = str(unit.location)
                if file.endswith(".zst") and stamp(file.removesuffix(".zst")):
                    continue  # both forms exist for a moment, and the plain one is what grows
                title = titles.get(_id_in(file)) if titles else None
                yield Unit(file, f"{unit.stamp} {digest(title)}") if title else unit

    def streams(self, root: Path, unit: Unit) -> Iterator[FileStream]:
        path = unit.path
        first = list(islice(head(path), 8))
        if not first:
            return  # the header, which names the session, is still to come
        header = next(filter(is_header, first[:1]), {})
        meta = mapping(header.get("payload")) or header
        told = (cwd_in(prompt_parts(blocks(entry.get("content")))) for entry in first)
        cwd = name(meta.get("cwd")) or name(next(filter(None, told), None))
        session_id = name(meta.get("id")) or _id_in(path.name)
        facts, where = header_facts(meta, session_id), place(cwd)
        title = _titles(root).get(session_id)
        yield FileStream(
            session_id=session_id,
            name=encodable(path.name.removesuffix(".zst")),
            facts=replace(facts, project=cwd, cwd=cwd, repo=where.repo, title=title),
            path=path,
        )

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return CodexParser(session_id, state)


def _folders(root: Path) -> list[Path]:
    """A root is Codex's own folder, or one of the two in it that hold sessions."""
    names = ("sessions", "archived_sessions")
    return [root] if root.name in names else [root / folder for folder in names]


def _is_rollout(file: str) -> bool:
    return file.endswith((".jsonl", ".jsonl.zst"))


def _id_in(file: str) -> str:
    return encodable(base_name(file).partition(".jsonl")[0][-36:])


def _titles(root: Path) -> dict[str, str]:
    return _read_titles(root / _TITLES, stamp(root / _TITLES))


@lru_cache(maxsize=4)
def _read_titles(path: Path, _stamp: str) -> dict[str, str]:
    titles = {}
    with suppress(OSError), path.open("rb") as file:
        for entry in map(embedded, file):
            if (session_id := name(entry.get("id"))) and (title := name(entry.get("thread_name"))):
                titles[session_id] = title
    return titles
