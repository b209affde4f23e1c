"""Cursor's databases. The editor's also holds its logins, in a table that is not read."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path

from msgspec.structs import replace

from pondpool.files import well_formed
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import BrokenRecord, RowStream, SourceError
from pondpool.harnesses.cursor.parser import WORKSPACE
from pondpool.harnesses.databases import Database, database_stamp, open_database, unreadable_record
from pondpool.harnesses.discovery import entries, place
from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.patterns import small_json
from pondpool.harnesses.turns import objects
from pondpool.harnesses.values import Json, decode, digest, embedded, mapping, name, path_in, string

_RECENT_ROWS = 500
_STARTS_WITH = "key > ?1 || ':' AND key < ?1 || ';'"
_HEAD = ("name", "createdAt", "modelConfig")
"""A chat's other fields hold its encryption keys, and drafts that were never sent."""


def editor_streams(path: Path, *, recent_only: bool) -> Iterator[RowStream]:
    with open_database(path) as database:
        if not database.columns("cursorDiskKV"):
            return  # nobody has chatted yet
        database.require("cursorDiskKV", "key", "value")
        listed = f"SELECT key FROM cursorDiskKV WHERE {_STARTS_WITH}"
        recent = f"SELECT key FROM cursorDiskKV ORDER BY rowid DESC LIMIT {_RECENT_ROWS}"
        keys = database.query(recent) if recent_only else database.query(listed, "composerData")
        pieces = [str(key).split(":") for (key,) in keys]
        ids = (key[1] for key in pieces if key[0] in ("composerData", "bubbleId") and key[1:])
        folders = cache(partial(_listed_folders, path.parents[1] / "workspaceStorage"))
        for chat_id in dict.fromkeys(ids):
            value = "SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?"
            for (data,) in list(database.query(value, f"composerData:{chat_id}")):
                if name(chat_id) and (chat := embedded(data)):
                    yield _editor_stream(database, chat_id, chat, folders)


def _listed_folders(workspaces: Path) -> dict[str, str | None]:
    """An older chat names no folder, but the database of its workspace lists it."""
    found = (workspaces / entry.name / "state.vscdb" for entry in entries(workspaces))
    listed = (_workspace(path, database_stamp(path)) for path in found if path.is_file())
    return {chat_id: folder for folder, chats in listed for chat_id in chats}


@lru_cache(maxsize=4096)
def _workspace(path: Path, _stamp: str) -> tuple[str | None, list[str]]:
    sql = "SELECT CAST(value AS BLOB) FROM ItemTable WHERE key = 'composer.composerData'"
    chats: list[Json] = []
    with suppress(SourceError), open_database(path) as database:
        for (data,) in database.query(sql):
            chats = objects(embedded(data).get("allComposers"))
    about = small_json(path.with_name("workspace.json"))
    folder = path_in(about.get("folder") or about.get("workspace"))
    return folder, [string(chat.get("composerId")) for chat in chats]


def _editor_stream(
    database: Database, chat_id: str, chat: Json, folders: Callable[[], dict[str, str | None]]
) -> RowStream:
    sizes = "SELECT count(*), max(rowid), total(octet_length(value)) FROM cursorDiskKV"
    bubbles = list(database.query(f"{sizes} WHERE {_STARTS_WITH}", f"bubbleId:{chat_id}"))
    where = mapping(chat.get("workspaceIdentifier")).get("uri")
    folder = name(mapping(where).get("fsPath") or mapping(where).get("path")) or path_in(where)
    parent = name(mapping(chat.get("subagentInfo")).get("parentComposerId"))
    facts = replace(
        place(folder or folders().get(chat_id) or folders().get(parent or "")),
        source_agent="cursor/subagent" if parent else None,
        parent_session_id=parent,
    )
    load = partial(_bubbles, database, chat_id, chat)
    stamp = digest(chat, bubbles)
    return snapshots.snapshot_stream(chat_id, "editor", facts, database.path, stamp, load)


def _bubbles(database: Database, chat_id: str, chat: Json) -> Iterator[snapshots.Keyed]:
    yield snapshots.head({field: chat.get(field) for field in _HEAD})
    # Older releases keep the messages in the chat's own value.
    found = {str(each.get("bubbleId")): each for each in objects(chat.get("conversation"))}
    sql = f"SELECT key, CAST(value AS BLOB) FROM cursorDiskKV WHERE {_STARTS_WITH} ORDER BY rowid"
    for key, data in database.query(sql, f"bubbleId:{chat_id}"):
        try:
            if data:
                found[key.split(":", 2)[2]] = decode(data)
        except BrokenRecord as error:
            yield key, unreadable_record(f"{key}: {error}", data)
    listed = (
        str(each.get("bubbleId")) for each in objects(chat.get("fullConversationHeadersOnly"))
    )
    places = {bubble: number for number, bubble in enumerate(listed)}

    def order(key: str) -> float:
        """A message that the list lacks goes after those that were written before it."""
        own = places.get(str(found[key].get("bubbleId") or key), places.get(key))
        if own is not None:
            return own
        time = str(found[key].get("createdAt") or "~")
        return max((number for number, other in times if other <= time), default=-1) + 0.5

    times = [
        (places[key], str(found[key].get("createdAt") or "")) for key in places if key in found
    ]
    for key in sorted(found, key=order):
        yield snapshots.item(key, {k: v for k, v in found[key].items() if "EncryptionKey" not in k})


def cli_streams(path: Path, stamp: str) -> Iterator[RowStream]:
    folder = name(small_json(path.with_name("meta.json")).get("cwd"))
    with open_database(path) as database:
        database.require("blobs", "id", "data")
        facts = place(folder or _folder_told(database))
        load, chat_id = partial(_blobs, database), well_formed(path.parent.name)
        yield snapshots.snapshot_stream(chat_id, "cli", facts, path, stamp, load)


def _folder_told(database: Database) -> str | None:
    """Find the folder that the model was told of."""
    sql = "SELECT CAST(data AS BLOB) FROM blobs WHERE instr(data, 'Workspace Path: ')"
    for (data,) in database.query(f"{sql} ORDER BY rowid"):
        if told := WORKSPACE.search(result_text(embedded(data).get("content"))):
            return name(told[1].strip())
    return None


def _blobs(database: Database) -> Iterator[snapshots.Keyed]:
    about: Json = {}
    for row in database.select("meta", ("key", "value")):
        with suppress(ValueError, TypeError):
            about |= embedded(bytes.fromhex(row["value"]))
    yield snapshots.head({field: about.get(field) for field in _HEAD})
    # The blobs that are not JSON are protobuf, and hold no message.
    sql = "SELECT id, CAST(data AS BLOB) AS bytes FROM blobs WHERE substr(bytes, 1, 1) = x'7b'"
    for key, data in database.query(f"{sql} ORDER BY rowid"):
        if "role" in (message := embedded(data)):
            yield snapshots.item(digest(str(key)), message)
