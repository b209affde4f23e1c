"""LoCoMo (Maharana et al., ACL 2024) as OpenClaw histories: an agent for each conversation.

A turn is stored as "speaker: text", with its session's date. Picture captions and the derived
summaries are left out. Every question with evidence counts, as it was asked.
"""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import attrs

from pondpool.contract.rows import SearchAnswer

TUNED_ON = 5
"""The weights were tuned on the conversations before this one."""


@attrs.frozen
class Question:
    conversation: int
    text: str
    evidence: frozenset[tuple[int, int]]
    """Sessions and turns."""

    @property
    def caller(self) -> dict[str, str]:
        return {"session_key": f"agent:c{self.conversation}:main", "visibility": "agent"}


def write(dataset: Path, home: Path) -> list[Question]:
    questions = []
    for number, sample in enumerate(json.loads(dataset.read_bytes())):
        _write_conversation(home, number, sample["conversation"])
        for asked in sample["qa"]:
            found = re.findall(r"D:?(\d+):(\d+)", " ".join(asked.get("evidence", [])))
            if evidence := frozenset((int(session), int(turn)) for session, turn in found):
                questions.append(Question(number, asked["question"], evidence))
    return questions


def score(question: Question, answer: SearchAnswer) -> tuple[float, float]:
    """Whether the first session holds evidence; the share of the evidence in the ten best hits."""
    hits = sorted((hit for group in answer.groups for hit in group.hits), key=lambda h: -h.score)
    turns = [tuple(map(int, re.findall(r"\d+", hit.message_id)[1:])) for hit in hits[:10]]
    first = bool(turns) and any(turns[0][0] == session for session, _ in question.evidence)
    return first, len(question.evidence.intersection(turns)) / len(question.evidence)


def _write_conversation(home: Path, number: int, conversation: dict[str, Any]) -> None:
    folder = home / ".openclaw" / "agents" / f"c{number}" / "sessions"
    folder.mkdir(parents=True)
    listed = {}
    for name, turns in conversation.items():
        if found := re.fullmatch(r"session_(\d+)", name):
            session = f"c{number}-s{found[1]}"
            when = conversation[f"{name}_date_time"]
            start = datetime.strptime(when, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
            lines = _lines(session, start, turns, conversation["speaker_a"])
            (folder / f"{session}.jsonl").write_text("".join(f"{json.dumps(x)}\n" for x in lines))
            listed[f"agent:c{number}:chat{found[1]}"] = {"sessionId": session}
    (folder / "sessions.json").write_text(json.dumps(listed))


def _lines(
    session: str, start: datetime, turns: Sequence[dict[str, str]], user: str
) -> list[dict[str, Any]]:
    lines: list[dict[str, Any]] = [
        {"type": "session", "version": 3, "id": session, "timestamp": start.isoformat()}
    ]
    for position, turn in enumerate(turns):
        content = [{"type": "text", "text": f"{turn['speaker']}: {turn['text']}"}]
        role = "user" if turn["speaker"] == user else "assistant"
        lines.append(
            {
                "type": "message",
                "id": f"{session}-t{turn['dia_id'].partition(':')[2]}",
                "parentId": lines[-1]["id"] if position else None,
                "timestamp": (start + timedelta(seconds=10 * position)).isoformat(),
                "message": {"role": role, "content": content},
            }
        )
    return lines
