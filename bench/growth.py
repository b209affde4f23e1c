"""Time each way of reading at three sizes, ten times apart. None may grow much faster."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from pondpool.config import load_config
from pondpool.contract.paging import length
from pondpool.contract.requests import MessageRequest, SessionRequest, SqlRequest
from pondpool.contract.rows import MessageView, SessionPage, Table
from pondpool.contract.scope import EVERYTHING
from pondpool.contract.usage import UsageRequest
from pondpool.engine.engine import Engine
from pondpool.engine.sync import sync

_MOST_GROWTH = 20
_PAIRS = (
    "SELECT count(*) FROM parts c JOIN parts r USING ({})"
    " WHERE c.type = 'tool_call' AND r.type = 'tool_result'"
)


class Job(NamedTuple):
    """A history that can be made at any size, and a way to read it that returns that size."""

    size: int
    write: Callable[[Path, int], None]
    read: Callable[[Engine], int]


def _write(home: Path, session: str, messages: Iterable[dict[str, Any]]) -> None:
    folder = home / ".claude" / "projects" / "pond"
    folder.mkdir(parents=True, exist_ok=True)
    common = {"sessionId": session, "cwd": "/pond", "timestamp": "2026-03-02T09:00:00Z"}
    with (folder / f"{session}.jsonl").open("w") as file:
        for number, message in enumerate(messages):
            parent = f"{session}-{number - 1}" if number else None
            ids = {"uuid": f"{session}-{number}", "parentUuid": parent}
            print(
                json.dumps({"type": message["role"], "message": message} | common | ids), file=file
            )


def _call(name: str) -> Iterator[dict[str, Any]]:
    call = {"type": "tool_use", "id": name, "name": "Bash", "input": {"command": "ls"}}
    usage = {"input_tokens": 10, "output_tokens": 2}
    yield {
        "role": "assistant",
        "model": "claude-sonnet-4-5",
        "id": f"reply-{name}",
        "content": [call],
        "usage": usage,
    }
    yield {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": name, "content": "a"}],
    }


def _sessions(home: Path, count: int) -> None:
    for number in range(count):
        _write(home, f"s{number}", _call(f"call{number}"))


def _long_message(home: Path, chars: int) -> None:
    line = "the heron stood by the pond and waited\n"
    _write(
        home,
        "long",
        [{"role": "user", "content": (line * (chars // len(line) + 1))[: chars - 1] + "."}],
    )


def _prompts(home: Path, count: int) -> None:
    _write(home, "long", ({"role": "user", "content": f"{n} {'pond ' * 40}"} for n in range(count)))


def _count(query: str, column: int, engine: Engine) -> int:
    table = engine.run(SqlRequest(query, timeout_seconds=600), EVERYTHING)
    assert isinstance(table, Table)
    return sum(int(row[column] or 0) for row in table.rows)


def _sum_usage(engine: Engine) -> int:
    return engine.run(UsageRequest(by="project"), EVERYTHING).total.responses


def _read_message(engine: Engine) -> int:
    offset = 0
    while True:
        view = engine.run(MessageRequest("long-0", offset=offset), EVERYTHING)
        assert isinstance(view, MessageView)
        offset += length(view.parts)
        if not view.target.chars_after:
            return offset


def _read_outline(engine: Engine) -> int:
    seen, last = 0, None
    while True:
        request = SessionRequest("long", limit=100, outline=True, after_message_id=last)
        page = engine.run(request, EVERYTHING)
        assert isinstance(page, SessionPage)
        seen, last = seen + len(page.turns), page.turns[-1].message_id
        if not page.later:
            return seen


JOBS = {
    "usage": Job(5000, _sessions, _sum_usage),
    "message": Job(3_200_000, _long_message, _read_message),
    "outline": Job(10_000, _prompts, _read_outline),
    "call_id": Job(2000, _sessions, partial(_count, _PAIRS.format("call_id"), 0)),
    "call_id_in_session": Job(
        2000, _sessions, partial(_count, _PAIRS.format("session_id, call_id"), 0)
    ),
}


def _seconds(job: Job, size: int) -> float:
    """Processor time, which other programs disturb less than the clock's."""
    with tempfile.TemporaryDirectory() as home:
        job.write(Path(home), size)
        config = load_config(environ={"HOME": home, "PONDPOOL_HOME": f"{home}/pondpool"})
        sync(config)
        started = time.process_time()
        if (found := job.read(Engine(config))) != size:
            raise SystemExit(f"read {found} of {size}")
        return time.process_time() - started


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--job", action="append", choices=list(JOBS), help="all by default")
    worst = 0.0
    for name in parser.parse_args(argv).job or JOBS:
        job = JOBS[name]
        _seconds(job, 10)  # so that no figure includes the loading of modules and prices
        sizes = job.size // 10, job.size, 10 * job.size
        taken = [_seconds(job, size) for size in sizes]
        figures = (
            f"{seconds:.3f} s at {size:,}" for seconds, size in zip(taken, sizes, strict=True)
        )
        print(f"{name}: {', '.join(figures)}")
        worst = max(worst, taken[2] / taken[1])
    return int(worst > _MOST_GROWTH)
