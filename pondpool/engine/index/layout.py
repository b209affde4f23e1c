"""The index on disk: its fields, and the state file that names the folder in use."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import apsw
import msgspec
from tantivy import FieldType, Index, Query, SchemaBuilder

from pondpool.contract.errors import RecallError
from pondpool.engine.catalog.history import Mark
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.analysis import ANALYZER, UNSTEMMED

FORMAT = 7

TextField = Literal["said", "work"]
"""`said` is what people and agents said; `work` is tool calls, output, reasoning and summaries."""
TEXT_FIELDS: tuple[TextField, ...] = ("said", "work")

WEIGHT_SCALE = 28
"""tantivy multiplies a score by log2(2 + a field's value), which is never below 1."""

BACKGROUND_TAG = "background"
SPOKEN_TAG = "spoken"

_STRETCH_BITS = 20
_TURN_BITS = 24
_WEEK_MS = 7 * 86_400_000
_FAR = 1 << 62


def _schema() -> SchemaBuilder:
    builder = SchemaBuilder()
    for field in TEXT_FIELDS:
        builder.add_text_field(field, tokenizer_name="words")
        builder.add_integer_field(f"{field}_weight", fast=True)
    # The terms that its speech repeats. tantivy reads a term's frequency only for its own BM25.
    builder.add_text_field("often", tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("said_chars", fast=True)
    builder.add_text_field("sender", tokenizer_name="names")
    builder.add_text_field("tag", tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("id", indexed=True, fast=True)
    builder.add_integer_field("origin", fast=True)  # 0, or the message that a fork copied
    builder.add_integer_field("session", indexed=True)
    builder.add_integer_field("stretch", indexed=True, fast=True)
    builder.add_integer_field("turn", indexed=True, fast=True)
    builder.add_integer_field("asks", fast=True)  # 1 if it ends with a question
    builder.add_integer_field("time", fast=True)
    builder.add_integer_field("digest", fast=True)  # of its stretch and text, for `verify`
    builder.add_integer_field("week", indexed=True)
    return builder


SCHEMA = _schema().build()


class IndexState(msgspec.Struct, frozen=True):
    """The state file, written after each commit. The index may be ahead of it, never behind."""

    format: int
    folder: str
    message: int = 0
    """The catalog's rows up to this one are indexed."""
    retired: int = 0
    """The messages in the catalog's `retired` table, up to this entry, are dropped."""


def high_water(db: apsw.Connection) -> tuple[int, int]:
    """Return the highest row id that a message has had, and the last entry in `retired`."""
    given = dict(db.execute("SELECT name, seq FROM sqlite_sequence"))
    return given.get("message", 0), given.get("retired", 0)


def state_file(top: Path) -> Path:
    return top / "state.json"


def mark_file(folder: Path) -> Path:
    """Name the file with the latest catalog mark that the index may hold. It precedes a commit."""
    return folder / "mark.json"


def agrees(folder: Path, catalog: Catalog) -> bool:
    return catalog.agrees_with(msgspec.json.decode(mark_file(folder).read_bytes(), type=Mark))


def read_state(top: Path, catalog: Catalog) -> IndexState | None:
    """Read the state file. None means that there is no index of this catalog's history."""
    try:
        written = msgspec.json.decode(state_file(top).read_bytes(), type=dict[str, object])
        if isinstance(found := written.get("format"), int) and found > FORMAT:
            raise RecallError(
                "unavailable",
                f"the search index in {top} is from a newer pondpool; upgrade, or delete that"
                " folder and run `pondpool sync`",
            )
        state = msgspec.convert(written, IndexState)
        is_ours = state.format == FORMAT and state.folder.isalnum()
        return state if is_ours and agrees(top / state.folder, catalog) else None
    except (FileNotFoundError, NotADirectoryError, msgspec.MsgspecError, UnicodeDecodeError):
        return None


class IndexDamaged(Exception):
    """tantivy cannot use the index's files, or they disagree with the catalog."""


@contextmanager
def calling_tantivy() -> Iterator[None]:
    """Raise `IndexDamaged` if tantivy fails. Wrap its calls alone, or our bugs pass for damage."""
    try:
        yield
    except BaseException as error:
        # A bad file gives a ValueError or a Rust panic, whose class cannot be imported.
        if isinstance(error, ValueError) or type(error).__name__ == "PanicException":
            raise IndexDamaged(error) from error
        raise


@calling_tantivy()
def open_index(folder: Path, *, create: bool = False) -> Index:
    index = Index(SCHEMA, str(folder)) if create else Index.open(str(folder))
    index.config_reader("manual")
    index.register_tokenizer("words", ANALYZER)
    index.register_tokenizer("names", UNSTEMMED)
    return index


def stretch_key(session: int, stretch: int) -> int:
    return session << _STRETCH_BITS | min(stretch, (1 << _STRETCH_BITS) - 1)


def turn_key(session: int, turn: int | None) -> int:
    """Key a turn so that neighbours are consecutive. A message without speech gets -1."""
    return -1 if turn is None else (session << _TURN_BITS) + turn


def split_stretch_key(key: int) -> tuple[int, int]:
    return divmod(key, 1 << _STRETCH_BITS)


def owner_tags(source_agent: str, agent_id: str | None, project: str) -> tuple[str, str]:
    """Tag a session's agent and project, so that one term can stand for thousands of sessions."""
    agent = f"agent {source_agent} {agent_id or ''}"[:500]
    return agent, f"project {agent} {project}"[:1000]


def is_background(source_agent: str) -> bool:
    """Whether this is a subagent, a cron job or another session with no person in it."""
    return "/" in source_agent


def role_tag(role: str) -> str:
    return f"role {role}"


def tool_tag(name: str) -> str:
    """Tag a tool. An MCP tool goes by its own name, without its server's."""
    return f"tool {name.rpartition('__')[2].casefold()}"[:200]


def week_of(time: int) -> int:
    return time // _WEEK_MS


def from_week_of(time: int) -> Query:
    """Match from a time's week on. Unlike `between`, this does not read a whole column."""
    return Query.range_query(
        SCHEMA, "week", FieldType.Integer, week_of(time), _FAR, use_inverted_index=True
    )


def between(
    field: Literal["id", "time", "turn"], start: int | None, end: int | None = None
) -> Query:
    """Match the values from `start` and before `end`."""
    start = -_FAR if start is None else max(-_FAR, min(start, _FAR))
    end = _FAR if end is None else max(-_FAR, min(end, _FAR))
    if start >= end:
        return Query.empty_query()
    return Query.range_query(SCHEMA, field, FieldType.Integer, start, end, include_upper=False)
