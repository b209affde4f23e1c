"""The host's list of session keys, and what a key says of a session. Pure."""

import re
from zlib import crc32

import msgspec
from msgspec import Struct

from pondpool.harnesses.events import Facts
from pondpool.harnesses.values import Json, base_name, decode, mapping, name, sequence


class Entry(Struct, rename="camel", gc=False):
    """The few fields that matter of an entry in `sessions.json`, where one can take 50 KB."""

    session_id: object = None
    session_file: object = None
    usage_family_session_ids: object = None
    spawned_by: object = None
    parent_session_key: object = None
    label: object = None
    subject: object = None
    fork_source: object = None


def entry_of(fields: Json) -> Entry:
    return msgspec.convert(fields, Entry)


def decode_index(data: bytes) -> dict[str, Entry]:
    """The entries of `sessions.json`, by key. Raises `BrokenRecord`."""
    try:
        return msgspec.json.decode(data, type=dict[str, Entry])
    except (ValueError, RecursionError):
        return {key: entry_of(mapping(fields)) for key, fields in decode(data).items()}


class Listed(Struct, frozen=True, array_like=True, gc=False):
    """A session as the host lists it."""

    key: str
    parent_key: str | None = None
    title: str | None = None
    forked_from: str | None = None
    forked_at: str | None = None


class Listing:
    """One agent's sessions. What is added later wins."""

    def __init__(self, agent_id: str) -> None:
        self.agent_id = agent_id
        self._sessions: dict[str, Listed] = {}
        self._by_file: dict[str, str] = {}
        self._keys: set[str] = set()

    def add_entry(self, key: str, entry: Entry) -> None:
        """Take an entry of `sessions.json`, or its like from the database."""
        parent = name(entry.spawned_by or entry.parent_session_key)
        for earlier in sequence(entry.usage_family_session_ids):
            if session_id := name(earlier):
                self._sessions.setdefault(session_id, Listed(key, parent))
        self._keys.add(key)
        if current := name(entry.session_id):
            fork = mapping(entry.fork_source)
            forked = (name(fork.get("sessionId")), name(fork.get("entryId"))) if fork else ()
            self._sessions[current] = Listed(
                key, parent, name(entry.label or entry.subject), *forked
            )
            if file := name(entry.session_file):
                self._by_file[base_name(file)] = current

    def add_session(self, session_id: str, key: str, parent_key: str | None = None) -> None:
        """Take a session that may no longer be its key's current one."""
        known = self._sessions.get(session_id)
        if known is None or known.key != key or (parent_key and not known.parent_key):
            self._sessions[session_id] = Listed(key, parent_key)
        self._keys.add(key)

    def key(self, session_id: str) -> str | None:
        listed = self._sessions.get(session_id)
        return listed.key if listed else None

    def version(self, session_id: str, file: str) -> int:
        """Changes when the session's facts do. Every sync asks it of every file."""
        listed = self._find(session_id, file)
        parent_key = listed and listed.parent_key and self._stored(listed.parent_key)
        return crc32(msgspec.json.encode((listed, parent_key)))

    def facts(self, session_id: str, file: str = "", *, deleted: bool = False) -> Facts:
        listed = self._find(session_id, file)
        if listed is None:
            return Facts(agent_id=self.agent_id, deleted=deleted or None)
        project = listed.key.partition(":run:")[0] if ":cron:" in listed.key else listed.key
        parent_key = self._stored(listed.parent_key) if listed.parent_key else None
        exact = {"session_key_exact": listed.key} if project != listed.key else {}
        spawned = {"parent_session_key": parent_key} if parent_key else {}
        return Facts(
            source_agent=source_agent(listed.key),
            project=project,
            agent_id=self.agent_id,
            parent_key=parent_key,
            parent_session_id=listed.forked_from,
            parent_message_id=listed.forked_at,
            title=listed.title,
            deleted=deleted or None,
            options={"openclaw": exact | spawned} if exact or spawned else None,
        )

    def _find(self, session_id: str, file: str) -> Listed | None:
        return self._sessions.get(session_id) or self._sessions.get(self._by_file.get(file, ""))

    def _stored(self, key: str) -> str:
        """Older hosts name a direct chat in full, even where it is stored under a shorter key."""
        alias = re.fullmatch(r"(agent:[^:]+):([^:]+):[^:]+:(direct:.+)", key)
        if key in self._keys or not alias:
            return key
        agent, channel, peer = alias.groups()
        shorter = (f"{agent}:{channel}:{peer}", f"{agent}:{peer}", f"{agent}:main")
        return next((stored for stored in shorter if stored in self._keys), key)


def source_agent(key: str) -> str:
    rest = key.split(":", 2)[-1] if key.startswith("agent:") else key
    if rest.startswith("cron:"):
        return "openclaw/cron"
    if rest.partition(":")[0] == "hook":
        return "openclaw/hook"
    if rest.rpartition(":")[2] == "heartbeat":
        return "openclaw/heartbeat"
    if "subagent:" in rest:
        return "openclaw/subagent"
    return "openclaw/probe" if "model-run-" in rest else "openclaw"
