"""Codex: a rollout file for each session, which may be moved, or compressed."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses.base import FileStream, Parser, Unit
from pondpool.harnesses.codex.items import cwd_in, is_header, prompt_parts
from pondpool.harnesses.codex.parser import CodexParser, header_facts
from pondpool.harnesses.discovery import head, place, stamp
from pondpool.harnesses.json_parser import blocks
from pondpool.harnesses.jsonl import JsonlHarness
from pondpool.harnesses.values import base_name, digest, embedded, mapping, name

_TITLES = "session_index.jsonl"


class Codex(JsonlHarness):
    """Finds Codex's sessions. A root is its own folder, or one of the two that hold sessions."""

    name = "codex"
    parser_type = CodexParser

    def folders(self, root: Path) -> list[Path]:
        names = ("sessions", "archived_sessions")
        return [root] if root.name in names else [root / folder for folder in names]

    def is_transcript(self, file: str) -> bool:
        return file.endswith((".jsonl", ".jsonl.zst"))

    def units(self, root: Path, changed: Iterable[Path] | None = None) -> Iterator[Unit]:
        paths = (
            None if changed is None else [p for one in changed for p in (one, Path(f"{one}.zst"))]
        )
        titles = _titles(root)
        for unit in super().units(root, paths):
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
            name=well_formed(path.name.removesuffix(".zst")),
            facts=replace(facts, project=cwd, cwd=cwd, repo=where.repo, title=title),
            path=path,
        )

    def parser(self, session_id: str, name: str, state: bytes | None) -> Parser:
        return CodexParser(session_id, state, is_sequel=f"{session_id}_" in name)

    def continues(self, header: bytes) -> str | None:
        meta = mapping(embedded(header).get("payload"))
        return name(mapping(meta.get("history_base")).get("thread_id"))


HARNESS = Codex()


def _id_in(file: str) -> str:
    """The session id in `rollout-<time>-<id>.jsonl`. After a rewind, `_<another>` follows it."""
    stem = base_name(file).partition(".jsonl")[0]
    return well_formed(stem[-73:-37] if stem[-37:-36] == "_" else stem[-36:])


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
