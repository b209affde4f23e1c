"""Calls whose right answers are known, because they are drawn from the corpus itself."""

import random
import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import click
from msgspec import DecodeError, Struct, json

from bench.corpus import ANSWER, PROMPT, Corpus, Message, vocabulary

SOME_ID = "-[0-9a-f]{4}-4[0-9a-f]{3}-"


class Question(Struct, frozen=True, forbid_unknown_fields=True):
    tool: str
    arguments: dict[str, Any] = {}
    expect: str = ""
    """A regular expression that a right answer matches."""
    kind: str = ""

    def accepts(self, text: str) -> bool:
        return _compiled(self.expect).search(text) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Unlike the cache in `re`, this one holds every question of a run."""
    return re.compile(pattern, re.DOTALL)


@cache
def _ranks() -> dict[str, int]:
    return {word: rank for rank, word in enumerate(vocabulary())}


def find(word: str, session_id: str) -> Question:
    return Question("pond_search", {"query": word, "limit": 10}, session_id, "planted")


def _planted(corpus: Corpus, message: Message, dice: random.Random) -> Question:
    return find(corpus.planted(message.session), corpus.session_id(message.session))


def _words(
    count: int, ranks: range, corpus: Corpus, message: Message, dice: random.Random
) -> Question | None:
    """All the words come from one message, so that a peer that wants them all has a hit too."""
    fitting = [word for word in dict.fromkeys(message.words) if _ranks().get(word, -1) in ranks]
    if len(fitting) < count:
        return None
    words = dice.sample(fitting, count)
    # The id comes first, because an empty answer repeats the query.
    expect = f"{SOME_ID}.*?({'|'.join(words)})"
    return Question("pond_search", {"query": " ".join(words), "limit": 10}, expect)


def _session(corpus: Corpus, message: Message, dice: random.Random) -> Question:
    session_id = corpus.session_id(message.session)
    return Question("pond_get_session", {"id": session_id}, corpus.planted(message.session))


def _message(corpus: Corpus, message: Message, dice: random.Random) -> Question:
    message_id = corpus.message_id(message.session, message.position)
    return Question("pond_get_message", {"id": message_id}, " ".join(message.words[:12]))


def _sql(corpus: Corpus, message: Message, dice: random.Random) -> Question:
    session_id = corpus.session_id(message.session)
    query = f"SELECT message_id FROM messages WHERE session_id = '{session_id}' ORDER BY timestamp"
    first = corpus.message_id(message.session, 0)
    return Question("pond_sql", {"query": f"{query} LIMIT 5"}, first)


KINDS: dict[str, Callable[[Corpus, Message, random.Random], Question | None]] = {
    "planted": _planted,
    "rare": partial(_words, 1, range(5000, 30_000)),
    "common": partial(_words, 1, range(10, 200)),
    "commonest": partial(_words, 1, range(10)),
    "three": partial(_words, 3, range(10, 200)),
    "ten": partial(_words, 10, range(10, 30_000)),
    "session": _session,
    "message": _message,
    "sql": _sql,
}
SEARCHES = {"planted": 1, "rare": 1, "common": 1, "three": 1}
"""Kinds of question with their weights: searches alone."""
RECALL = {**SEARCHES, "ten": 1, "session": 2, "message": 2}
"""What an agent asks: searches, and then the pages that they point to."""


def read_questions(path: Path) -> list[Question]:
    """A file with a `Question` on each line, as JSON."""
    questions, number = [], 1
    try:
        for number, line in enumerate(path.read_text("utf-8-sig").split("\n"), 1):  # noqa: B007
            if line.strip():
                questions.append(question := json.decode(line, type=Question))
                _compiled(question.expect)
    except UnicodeDecodeError as error:
        raise click.ClickException(f"{path}: byte {error.start} is not UTF-8") from None
    except (DecodeError, re.error) as error:
        raise click.ClickException(f"{path}, line {number}: {error}") from None
    if not questions:
        raise click.ClickException(f'{path} is empty; a line looks like {{"tool": "NAME"}}')
    return questions


def documented_sql() -> Question:
    """The example in the manual, which counts the commands that failed most often."""
    manual = (Path(__file__).parents[1] / "docs" / "tools.md").read_text("utf-8")
    (query,) = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
    return Question("pond_sql", {"query": query}, r"failures.*\| \d+ +\|", "example")


def draw(corpus: Corpus, mix: Mapping[str, int], count: int, seed: str = "") -> list[Question]:
    dice = random.Random(f"{corpus.seed}/{sorted(mix)}/{seed}")
    kinds = dice.choices(list(mix), list(mix.values()), k=count)
    return [_draw_one(corpus, kind, dice) for kind in kinds]


def _draw_one(corpus: Corpus, kind: str, dice: random.Random) -> Question:
    for _ in range(100):
        messages = corpus.read(dice.randrange(corpus.sessions))
        spoken = [message for message in messages if message.kind in (PROMPT, ANSWER)]
        for message in dice.sample(spoken, len(spoken)):
            if question := KINDS[kind](corpus, message, dice):
                _compiled(question.expect)
                return Question(question.tool, question.arguments, question.expect, kind)
    raise ValueError(f"the corpus is too small to hold a question of the kind {kind!r}")
