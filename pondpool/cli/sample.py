"""A small invented history, for a machine that has none."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

QUESTION = "why did the nightly backup fail"

_SESSIONS = {
    "agent:main:main": [
        "The nightly backup failed again. Can you find out why?",
        "The job ended at 02:14 with `No space left on device`. Old snapshots were never pruned,"
        " because the prune step runs only after a backup has succeeded.",
        "Then let's prune first, and keep fourteen days.",
        "Done: the job now prunes before it copies, and keeps 14 daily snapshots. 212 GB are free.",
    ],
    "agent:main:telegram:direct:1001": [
        "Which firing schedule did we settle on for the blue glaze?",
        "Cone 6, with a ten-minute hold and a slow cool to 800 °C. The faster cool left pinholes.",
    ],
    "agent:ops:main": [
        "Did last night's backup go through?",
        "Yes, in 41 minutes. I restored three files from it as a test, and their checksums match.",
        "Good. When does the certificate for the wiki run out?",
        "In 58 days. Renewal is automatic at 30, and the last dry run passed.",
    ],
}


def write_sample(state_folder: Path) -> None:
    """Lay the sessions out as OpenClaw does, a day apart, up to yesterday."""
    listed: dict[Path, dict[str, object]] = {}
    for number, (key, turns) in enumerate(_SESSIONS.items(), 1):
        folder = state_folder / "agents" / key.split(":")[1] / "sessions"
        folder.mkdir(parents=True, exist_ok=True)
        session = f"sample-{number}"
        start = datetime.now(UTC) - timedelta(days=len(_SESSIONS) + 1 - number)
        header = {"type": "session", "version": 3, "id": session, "timestamp": start.isoformat()}
        entries = [header, *(_entry(session, *turn, start) for turn in enumerate(turns))]
        (folder / f"{session}.jsonl").write_text("".join(f"{json.dumps(e)}\n" for e in entries))
        listed.setdefault(folder, {})[key] = {"sessionId": session}
    for folder, keys in listed.items():
        (folder / "sessions.json").write_text(json.dumps(keys))


def _entry(session: str, place: int, text: str, start: datetime) -> dict[str, object]:
    role = "assistant" if place % 2 else "user"
    return {
        "type": "message",
        "id": f"{session}-{place + 1}",
        "parentId": f"{session}-{place}" if place else None,
        "timestamp": (start + timedelta(seconds=20 * place)).isoformat(),
        "message": {"role": role, "content": [{"type": "text", "text": text}]},
    }
