"""A seeded history in Claude Code's layout, which pondpool, pond and agentsview all read.

Words are invented and follow Zipf's law. Every id and text derives from the seed and a position,
so a benchmark can know the right answer without reading the files back.
"""

import hashlib
import os
import random
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any, Self

import click
import msgspec

from bench.options import COUNT

SESSION_LENGTH = 200
PROJECTS = 10
FIRST_DAY = datetime(2025, 1, 6, tzinfo=UTC)

# A turn is four messages: prompt, tool call, tool result, answer. These are their median words.
PROMPT, CALL, RESULT, ANSWER = range(4)
MEDIAN_WORDS = (20, 15, 120, 60)

Record = dict[str, Any]


@cache
def vocabulary() -> list[str]:
    """30,000 words, commonest first. None ends in a suffix that an English stemmer would cut."""
    dice = random.Random("vocabulary")
    syllables = [onset + vowel for onset in "bdfghkmnprtvwz" for vowel in "aiou"]
    words: dict[str, None] = {}
    while len(words) < 30_000:
        stem = "".join(dice.choices(syllables, k=dice.randint(1, 3)))
        words[f"{stem}{dice.choice('kmpz')}o"] = None
    return list(words)


@cache
def _urn() -> list[str]:
    """Each word as often as Zipf's law has it: drawing from this is quicker than by weights."""
    words = vocabulary()
    return [word for rank, word in enumerate(words, 1) for _ in range(round(4 * len(words) / rank))]


class Message(msgspec.Struct, frozen=True):
    session: int
    position: int
    words: list[str]

    @property
    def kind(self) -> int:
        return self.position % len(MEDIAN_WORDS)


class Corpus(msgspec.Struct, frozen=True):
    messages: int
    sessions: int
    seed: int = 1

    @classmethod
    def of(cls, messages: int, seed: int = 1) -> Self:
        return cls(messages, max(1, messages // SESSION_LENGTH), seed)

    @classmethod
    def at(cls, home: Path) -> "Corpus | None":
        """The corpus that was written whole into `home`, if any."""
        try:
            return msgspec.json.decode((home / "corpus.json").read_bytes(), type=cls)
        except (OSError, msgspec.DecodeError):
            return None

    def length(self, session: int) -> int:
        each, spare = divmod(self.messages, self.sessions)
        return each + (session < spare)

    def session_id(self, session: int) -> str:
        return self._id(f"{session}")

    def message_id(self, session: int, position: int) -> str:
        return self._id(f"{session}/{position}")

    def planted(self, session: int, position: int = 0) -> str:
        """A word that occurs nowhere else. Every session's first prompt holds one."""
        code = self._hash(f"{session}+{position}")[:10]
        return "qj" + "".join("bcdfghkmnpqrtvwx"[byte % 16] for byte in code)

    def read(self, session: int) -> Iterator[Message]:
        dice = random.Random(f"{self.seed}/{session}")
        for position in range(self.length(session)):
            median = MEDIAN_WORDS[position % len(MEDIAN_WORDS)]
            words = dice.choices(_urn(), k=min(4000, 1 + int(median * dice.lognormvariate(0, 0.8))))
            if position == 0:
                words.insert(0, self.planted(session))
            yield Message(session, position, words)

    def path(self, home: Path, session: int) -> Path:
        project = _folder(session).replace("/", "-")
        return transcripts(home) / project / f"{self.session_id(session)}.jsonl"

    def write(self, home: Path) -> None:
        """Put the corpus where a harness would under `home`, unless it is there already."""
        if self.at(home) == self:
            return
        if transcripts(home).exists():
            raise click.ClickException(f"{home} holds another history; name an empty folder")
        for session in range(self.sessions):
            path = self.path(home, session)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(map(self._line, self.read(session))))
            ended = _moment(session, self.length(session)).timestamp()
            os.utime(path, (ended, ended))
        (home / "corpus.json").write_bytes(msgspec.json.encode(self))

    def append(self, home: Path, session: int, turn: int) -> str:
        """Add a session's `turn`th extra prompt, as a live harness would; return its word."""
        position = len(MEDIAN_WORDS) * (self.length(session) + turn)
        word = self.planted(session, position)
        filler = random.Random(word).choices(_urn(), k=MEDIAN_WORDS[PROMPT])
        (home / "corpus.json").unlink(missing_ok=True)  # the files are no longer just the corpus
        with self.path(home, session).open("ab") as file:
            file.write(self._line(Message(session, position, [word, *filler])))
        return word

    def _line(self, message: Message) -> bytes:
        session, position = message.session, message.position
        body = self._body(message)
        record = {
            "parentUuid": self.message_id(session, position - 1) if position else None,
            "isSidechain": False,
            "userType": "external",
            "cwd": _folder(session),
            "sessionId": self.session_id(session),
            "version": "2.1.0",
            "gitBranch": "main",
            "type": body["role"],
            "message": body,
            "uuid": self.message_id(session, position),
            "timestamp": f"{_moment(session, position):%Y-%m-%dT%H:%M:%S}.000Z",
        }
        return msgspec.json.encode(record) + b"\n"

    def _body(self, message: Message) -> Record:
        text = " ".join(message.words)
        if message.kind == PROMPT:
            return {"role": "user", "content": text}
        turn = message.position - message.kind
        call = "toolu_" + self._hash(f"{message.session}!{turn}").hex()[:24]
        if message.kind == RESULT:
            result = {"type": "tool_result", "tool_use_id": call, "content": text}
            return {"role": "user", "content": [result]}
        content: list[Record] = [{"type": "text", "text": text}]
        if message.kind == CALL:
            content.append({"type": "tool_use", "id": call, **_tool_use(message)})
        return {
            "id": "msg_" + self._hash(f"{message.session}#{message.position}").hex()[:24],
            "type": "message",
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": content,
            "stop_reason": "tool_use" if message.kind == CALL else "end_turn",
            "usage": {"input_tokens": 700 + 90 * message.position, "output_tokens": len(text) // 4},
        }

    def _hash(self, place: str) -> bytes:
        return hashlib.blake2b(f"{self.seed}:{place}".encode(), digest_size=16).digest()

    def _id(self, place: str) -> str:
        return str(uuid.UUID(bytes=self._hash(place), version=4))


def transcripts(home: Path) -> Path:
    return home / ".claude" / "projects"


def _folder(session: int) -> str:
    return f"/home/dev/project{session % PROJECTS}"


def _moment(session: int, position: int) -> datetime:
    return FIRST_DAY + timedelta(hours=2 * session, seconds=7 * position)


def _tool_use(message: Message) -> Record:
    last = message.words[::-1]
    choices: list[Record] = [
        {"name": "Bash", "input": {"command": " ".join(last[:6])}},
        {"name": "Read", "input": {"file_path": f"{_folder(message.session)}/{last[0]}.py"}},
        {"name": "Grep", "input": {"pattern": last[0]}},
    ]
    return choices[len(last) % len(choices)]


@click.command()
@click.argument("home", type=click.Path(file_okay=False, path_type=Path))
@click.option("--messages", type=COUNT, default="100k", show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(home: Path, messages: int, seed: int) -> None:
    """Write a seeded history under HOME, in Claude Code's layout."""
    corpus = Corpus.of(messages, seed)
    corpus.write(home)
    click.echo(f"{corpus.messages:,} messages in {corpus.sessions:,} sessions: {transcripts(home)}")
