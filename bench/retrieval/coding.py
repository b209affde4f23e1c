"""Questions about 246 real Claude Code sessions of one code base, asked from a vague memory.

The sessions are from entireio/cli (MIT, commit 394f81f), and no part of the project. The questions
are model-labelled: each was written from an excerpt before any search, in other words than its.
No weight was fitted or chosen on the held-out ones.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import msgspec

SETS = ("tuning", "held-out")


class Question(msgspec.Struct, frozen=True):
    query: str
    kind: str
    sessions: list[str]
    """Any of these is a right answer."""
    evidence: str
    """A few words of the message that answers it."""


def write(folder: Path, home: Path) -> None:
    """`folder` is a home folder that holds the sessions."""
    shutil.copytree(folder / ".claude", home / ".claude", copy_function=shutil.copyfile)


def questions(more: Sequence[Path]) -> dict[str, list[Question]]:
    """Read each set: the project's own, and any others in the same format."""
    files = {name: Path(__file__).with_name(f"coding-{name}.jsonl") for name in SETS}
    files |= {path.stem: path for path in more}
    decoder = msgspec.json.Decoder(Question)
    return {name: decoder.decode_lines(path.read_bytes()) for name, path in files.items()}


def is_within(question: Question, sessions: Sequence[str], top: int) -> bool:
    return any(session in question.sessions for session in sessions[:top])
