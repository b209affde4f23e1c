"""Stores whose owners are known, and the table of docs/scope.md written down a second time.

Nothing here parses a key or calls the policy, so that the two can only agree by both being right.
"""

import json
from datetime import timedelta
from typing import NamedTuple

from pondpool.config import load_config
from tests.support.history import START, assistant, result, user, write_session


class Chat(NamedTuple):
    id: str
    agent: str | None
    """None for Claude Code."""
    kind: str
    parent: "Chat | None" = None
    name: str = "1"
    over_a_channel: bool = True
    """False for a session that holds no sender, such as one from the terminal."""

    @property
    def key(self):
        rest = {
            "main": "main",
            "lost": "lost",
            "direct": f"telegram:direct:{self.name}",
            "group": f"telegram:group:{self.name}",
            "topic": f"telegram:group:{self.name}:topic:7",
            "channel": f"slack:channel:{self.name}",
            "room": f"matrix:room:{self.name}",
            "cron": f"cron:{self.name}",
            "subagent": f"subagent:{self.name}",
        }
        return self.agent and f"agent:{self.agent}:{rest[self.kind]}"

    @property
    def source(self):
        if self.agent is None:
            return "claude-code"
        return f"openclaw/{self.kind}" if self.kind in ("cron", "subagent") else "openclaw"

    @property
    def word(self):
        """Found in this chat's text, paths, tool name and sender, and nowhere else."""
        return f"zebra{self.id}quartz"


MAIN = Chat("mainchat", "main", "main")
DIRECT = Chat("direct", "main", "direct")
GROUP = Chat("group", "main", "group")
CHILD = Chat("child", "main", "subagent", GROUP)
CHATS = [
    MAIN,
    DIRECT,
    GROUP,
    CHILD,
    Chat("longerkey", "main", "group", name="12"),
    Chat("nightly", "main", "cron"),
    Chat("lost", "main", "lost"),
    Chat("abroad", "ops", "subagent", DIRECT),
    Chat("opschat", "ops", "main"),
    Chat("neighbour", "main2", "main"),
    Chat("coding", None, "code"),
]


class Settings(NamedTuple):
    visibility: str = "tree"
    allowed: tuple | None = None
    """None: agentToAgent is off. Otherwise a key of ALLOWED."""
    group_sessions: str = "clamp"
    sandbox: str | None = None
    sources: tuple = ("openclaw",)


AGENTS = ["main", "main2", "ops"]
ALLOWED = {
    (): AGENTS,
    ("*",): AGENTS,
    ("main", "ops"): ["main", "ops"],
    ("MAIN*",): ["main", "main2"],
    ("MAIN", "ops", ""): ["ops"],
}
SOURCES = {
    ("openclaw",): {"openclaw", "openclaw/cron", "openclaw/subagent"},
    ("*",): {"openclaw", "openclaw/cron", "openclaw/subagent", "claude-code"},
    ("openclaw/cron", "claude-code", "open"): {"openclaw/cron", "claude-code"},
}


def caller(me, settings):
    return {
        "session_key": me.key,
        "agent_id": me.agent,
        "visibility": settings.visibility,
        "agent_to_agent": {
            "enabled": settings.allowed is not None,
            "allow": list(settings.allowed or ()),
        },
        "group_sessions": settings.group_sessions,
        "sandboxed": settings.sandbox is not None,
        "sandbox_visibility": settings.sandbox or "spawned",
        "sources": list(settings.sources),
    }


def is_clamped(me, settings):
    in_group = me.kind in ("group", "topic", "channel", "room")
    return settings.sandbox == "spawned" or (in_group and settings.group_sessions == "clamp")


def may_use_sql(me, settings):
    return settings.visibility == "all" and not is_clamped(me, settings)


def sees(me, settings, chat):
    own = chat.key == me.key
    spawned = chat.parent is not None and chat.parent.key == me.key
    same_agent = chat.agent == me.agent
    allowed = ALLOWED.get(settings.allowed, [])
    by_level = {
        "self": own,
        "tree": own or spawned or (same_agent and me.kind == "main"),
        "agent": same_agent,
        "all": same_agent
        or spawned
        or (me.agent in allowed and chat.agent in allowed)
        or settings.allowed in ((), ("*",)),
    }
    return (
        by_level[settings.visibility]
        and (own or spawned or not is_clamped(me, settings))
        and chat.source in SOURCES[settings.sources]
    )


def is_chat(chat):
    if chat.agent is None:
        return False
    by_key = chat.kind in ("direct", "group", "topic", "channel", "room")
    return by_key or chat.over_a_channel or bool(chat.parent and chat.parent.kind != "cron")


def build(folder, chats):
    """Write the chats under `folder`, and return the config of an archive for them."""
    home = folder / "home"
    home.mkdir(parents=True, exist_ok=True)
    for chat in chats:
        # A chat has the same times in every store, and no two chats have the same.
        start = START + timedelta(minutes=int(chat.id, 36) % 100_003)
        (_write_openclaw if chat.agent else _write_claude_code)(home, chat, start)
    return load_config(environ={"HOME": str(home), "PONDPOOL_HOME": str(folder / "pondpool")})


def _write_openclaw(home, chat, start):
    word, sender = chat.word, {"senderName": f"{chat.word} Tester"} if chat.over_a_channel else {}
    messages = [
        user(f"Where is the heron? Ask {word}.") | {"__openclaw": sender},
        assistant(f"The heron is by {word}.", call=("c1", "read", {"path": f"/{word}/notes.md"})),
        result("c1", "read", f"heron {word} " * (1 + ord(chat.id[-1]) % 4)),
        assistant(thinking=f"{word} again", call=("c2", word, {})),
    ]
    parent = chat.parent and chat.parent.key
    path = write_session(home, chat.id, messages, key=chat.key, parent=parent, start=start)
    if chat.kind == "lost":
        listing = path.with_name("sessions.json")
        entries = json.loads(listing.read_text())
        del entries[chat.key]
        listing.write_text(json.dumps(entries))
        path.rename(f"{path}.deleted.2026-03-02T09-00-00.000Z")


def _write_claude_code(home, chat, start):
    record = {
        "type": "user",
        "uuid": f"{chat.id}-m1",
        "sessionId": chat.id,
        "cwd": "agent:main:main",  # a folder that passes for a key
        "timestamp": start.isoformat(),
        "message": {"role": "user", "content": f"Where is the heron? Ask {chat.word}."},
    }
    path = home / ".claude" / "projects" / "pond" / f"{chat.id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(record) + "\n")
