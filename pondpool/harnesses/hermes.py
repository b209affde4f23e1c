"""Hermes Agent: a database for each profile, of sessions from the terminal and from chats."""

from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from pondpool.contract.rows import Part
from pondpool.harnesses import snapshots
from pondpool.harnesses.base import RowStream, Unit
from pondpool.harnesses.databases import Database, open_database
from pondpool.harnesses.discovery import place
from pondpool.harnesses.events import Facts, Spend
from pondpool.harnesses.json_parser import result_text
from pondpool.harnesses.patterns import PatternHarness
from pondpool.harnesses.session_tables import rows_of, table_streams
from pondpool.harnesses.turns import TurnParser, objects, role_of, usage_of
from pondpool.harnesses.values import Json, digest, embedded, is_error_code, name, string
from pondpool.harnesses.wrappers import piece

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_COLUMNS = (
    *("id", "source", "user_id", "session_key", "parent_session_id", "title", "model", "cwd"),
    *("git_branch", "started_at", "ended_at", "end_reason", "last_activity_at", "rewind_count"),
    *("message_count", "estimated_cost_usd", "actual_cost_usd", *_COUNTS),
)
_NOT_TYPED = ("[ASYNC DELEGATION", "[SYSTEM:", "[System:")
_LIST = "\0json:"


def _facts(session: Json) -> Facts:
    source = name(session.get("source"))
    facts = place(name(session.get("cwd")))
    return replace(
        facts,
        project=facts.project or name(session.get("session_key")) or source,
        source_agent=f"hermes/{source}" if source in ("subagent", "cron") else None,
        parent_session_id=name(session.get("parent_session_id")),
        branch=name(session.get("git_branch")),
    )


def _load(database: Database, session: Json) -> Iterator[snapshots.Keyed]:
    rows = rows_of(database, "messages", session, "id")
    dead = [str(row["id"]) for row in rows if row.get("active") == 0 and not row.get("compacted")]
    yield snapshots.head({"cwd": session.get("cwd"), "model": session.get("model")}, "start")
    for row in rows:
        said = {column: row[column] for column in row if column not in ("active", "compacted")}
        yield snapshots.item(str(row["id"]), said)
    yield snapshots.abandoned(dead)
    yield snapshots.head(session)  # last, as its tokens go to the latest response


class HermesParser(TurnParser):
    """Reads a session's rows, which hold messages in OpenAI's form."""

    def head(self, head: Json) -> None:
        self.work_in(head.get("cwd"))
        self.title(head.get("title"))
        self.seen.model = name(head.get("model"))
        cost = head.get("actual_cost_usd") or head.get("estimated_cost_usd") or None
        response, counts = digest("hermes", self.session_id), map(head.get, _COUNTS)
        if usage := usage_of(response, self.seen.model, counts, cost, input_has_cache=False):
            self.events.append(Spend(usage))

    def item(self, key: str, item: Json) -> None:
        self.clock(item.get("timestamp"))
        text = string(item.get("content"))
        content = objects(text.removeprefix(_LIST)) if text.startswith(_LIST) else text
        role = role_of(item.get("role"))
        if role == "tool":
            self.say(key, role, [self._outcome(item, result_text(content))])
        elif role == "system" or item.get("display_kind") or text.startswith(_NOT_TYPED):
            self.say(key, role, piece("injected", result_text(content)))
        elif text.startswith("[CONTEXT COMPACTION"):
            self.say(key, "system", piece("summary", text))
        else:
            parts = [
                *piece("reasoning", string(item.get("reasoning") or item.get("reasoning_content"))),
                *self.anthropic_parts(key, role, content),
                *self.openai_calls(key, item.get("tool_calls")),
            ]
            self.say(key, role, parts, model=self.seen.model if role == "assistant" else None)

    def _outcome(self, item: Json, text: str) -> Part:
        fields = embedded(text) if text.startswith("{") else {}
        failed = bool(fields.get("error")) or is_error_code(fields.get("exit_code"))
        if "exit_code" in fields:
            text = f"{string(fields.get('output'))}\n{string(fields.get('error'))}".strip()
        return self.result(item.get("tool_call_id"), text, failed, name(item.get("tool_name")))


class Hermes(PatternHarness):
    """Finds Hermes's sessions. A root is its own folder."""

    name = "hermes"
    patterns = ("state.db", "profiles/*/state.db")
    parser_type = HermesParser
    is_among_checkouts = True

    def streams(self, root: Path, unit: Unit) -> Iterator[RowStream]:
        with open_database(unit.path) as database:
            database.require("sessions", "id")
            database.require("messages", "id", "session_id", "role", "content")
            yield from table_streams(database, _COLUMNS, "messages", _facts, _load)


HARNESS = Hermes()
