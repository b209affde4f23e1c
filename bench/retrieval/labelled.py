"""100 queries over real coding sessions: errors, commands, paths and decisions.

The queries and their answers, in sessions.jsonl, are model-labelled, and were written before any
weight was tuned. The sessions are public ones, and no part of the project.
"""

import shutil
from pathlib import Path

import msgspec

from pondpool.contract.rows import SearchAnswer


class Query(msgspec.Struct, frozen=True):
    kind: str
    query: str
    answers: dict[str, list[str]]
    """Message ids, by session id."""


def write(folder: Path, home: Path) -> list[Query]:
    """`folder` has one home folder for each harness."""
    for hidden in folder.glob("*/.*"):
        for source in filter(Path.is_file, hidden.rglob("*")):
            target = home / source.relative_to(hidden.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
    return msgspec.json.Decoder(Query).decode_lines(
        Path(__file__).with_name("sessions.jsonl").read_bytes()
    )


def rank(query: Query, answer: SearchAnswer) -> int | None:
    """The place, from 1, of the best hit that is a labelled message."""
    hits = [(hit, group.session.session_id) for group in answer.groups for hit in group.hits]
    hits.sort(key=lambda found: -found[0].score)
    right = (hit.message_id in query.answers.get(session, ()) for hit, session in hits)
    return next((place for place, is_right in enumerate(right, 1) if is_right), None)
