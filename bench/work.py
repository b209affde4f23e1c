"""Time briefs, the search for written text, and usage, through the pipeline in one process."""

import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from bench.corpus import ANSWER, CALL, FIRST_DAY, RESULT, Corpus, Message, Record
from bench.options import COUNT, FOLDER
from bench.stats import Latency
from pondpool.backends.local import LocalBackend
from pondpool.config import Config, load_config
from pondpool.contract.rows import Brief, SearchAnswer
from pondpool.contract.usage import UsageRequest
from pondpool.engine.sync import sync
from pondpool.oneshot import run_without_loop
from pondpool.recall import Client, Pipeline, check

T = TypeVar("T")

_LONG_SESSION = 2000
_TARGETS_MS = {"brief": 50, "written": 50, "usage": 1000}
_EDIT, _TEST, _READ, _COMMIT = range(4)
_STEPS = (_EDIT, _TEST, _READ, _EDIT, _READ, _TEST, _READ, _COMMIT)


class Coding(Corpus, frozen=True):
    """The seeded history, with edits, tests and commits for its calls, and cached tokens."""

    def added_line(self, message: Message) -> str:
        """A line of ordinary words that the message's edit adds, or "" if it makes none."""
        is_edit = message.kind == CALL and _step(message) == _EDIT
        return " ".join(reversed(message.words[:8])) + ";" if is_edit else ""

    def _body(self, message: Message) -> Record:
        body = super()._body(message)
        if message.kind in (CALL, ANSWER):
            cached = {"cache_read_input_tokens": 20_000 + 400 * (message.position % 400)}
            body["usage"] |= {"input_tokens": 8, "cache_creation_input_tokens": 900, **cached}
        if message.kind == CALL:
            body["content"][-1] |= self._tool_use(message)
        elif message.kind == RESULT and _step(message) == _COMMIT:
            sha = self._hash(f"{message.session}@{message.position}").hex()[:8]
            body["content"][0]["content"] = f"[main {sha}] {' '.join(message.words[:6])}"
        elif message.kind == RESULT and _step(message) == _TEST:
            body["content"][0]["is_error"] = len(message.words) % 3 == 0
        return body

    def _tool_use(self, message: Message) -> Record:
        path, context = f"/home/dev/{message.words[0]}.py", " ".join(message.words)
        new = f"{context}\n{self.added_line(message)}"
        tool, arguments = {
            _EDIT: ("Edit", {"file_path": path, "old_string": context, "new_string": new}),
            _TEST: ("Bash", {"command": f"pytest tests/{message.words[0]}.py 2>&1 | tail -40"}),
            _READ: ("Read", {"file_path": path}),
            _COMMIT: ("Bash", {"command": f"git commit -am '{context}'"}),
        }[_step(message)]
        return {"name": tool, "input": arguments}


def _step(message: Message) -> int:
    return _STEPS[message.position // 4 % len(_STEPS)]


def _environment(home: Path) -> dict[str, str]:
    return {"HOME": str(home), "PONDPOOL_HOME": f"{home}/pondpool", "PONDPOOL_POND_MODE": "builtin"}


def _imported(corpus: Coding, home: Path) -> Config:
    corpus.write(home)
    config = load_config(environ=_environment(home))
    sync(config)
    return config


def _pipeline(config: Config) -> Pipeline:
    async def no_caveats() -> list[str]:
        return []

    return Pipeline(config, LocalBackend(config), no_caveats)


def _timed(work: Callable[[], T], seconds: list[float]) -> T:
    started = time.perf_counter()
    result = work()
    seconds.append(time.perf_counter() - started)
    return result


def _ask(pipeline: Pipeline, tool: str, arguments: dict[str, Any], seconds: list[float]) -> object:
    return _timed(lambda: run_without_loop(pipeline.call(tool, arguments)), seconds).answer


def _briefs(home: Path, rounds: int) -> list[float]:
    """Each session is asked for once, so that none of its text is cached."""
    corpus = Coding(_LONG_SESSION * (rounds + 1), rounds + 1)
    pipeline, seconds = _pipeline(_imported(corpus, home)), list[float]()
    for session in range(corpus.sessions):
        arguments = {"id": corpus.session_id(session), "brief": True}
        brief = _ask(pipeline, "pond_get_session", arguments, seconds)
        if not (isinstance(brief, Brief) and brief.goal and brief.commits and brief.check):
            raise click.ClickException(f"a brief lacks something: {brief}")
    return seconds[1:]


def _written(corpus: Coding, config: Config, rounds: int) -> list[float]:
    dice, pipeline, seconds = random.Random(1), _pipeline(config), list[float]()
    for _ in range(rounds + 1):
        session = dice.randrange(corpus.sessions)
        lines = (corpus.added_line(message) for message in corpus.read(session))
        line = dice.choice([line for line in lines if line.count(" ") >= 5])
        answer = _ask(pipeline, "pond_search", {"written": line}, seconds)
        groups = answer.groups if isinstance(answer, SearchAnswer) else ()
        if corpus.session_id(session) not in (group.session.session_id for group in groups):
            raise click.ClickException(f"did not find who wrote {line!r}")
    return seconds[1:]


def _usage(corpus: Coding, config: Config, rounds: int) -> list[float]:
    client, pipeline, seconds = Client(whole=True), _pipeline(config), list[float]()
    request = check(config, UsageRequest, {"from_date": FIRST_DAY.isoformat()}, client)
    for _ in range(rounds + 1):
        total = _timed(lambda: run_without_loop(pipeline.rows(request, client)), seconds).total
        if total.responses != corpus.messages // 2 or total.unpriced_tokens:
            raise click.ClickException(f"usage is wrong: {total}")
    return seconds[1:]


def _usage_command(home: Path, rounds: int) -> list[float]:
    """With Python's start, the look for new sessions, and the loading of prices."""
    command, seconds = [sys.executable, "-m", "pondpool", "usage", "--json"], list[float]()
    for _ in range(rounds):
        _timed(lambda: subprocess.check_output(command, env=_environment(home)), seconds)
    return seconds


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--messages", type=COUNT, default="1M", show_default=True)
@click.option("--rounds", type=COUNT, default="20", show_default=True)
def main(folder: Path, messages: int, rounds: int) -> None:
    """Time briefs, `written` and `usage`. The histories are kept in FOLDER for the next run."""
    corpus, home = Coding.of(messages), folder / str(messages)
    config = _imported(corpus, home)
    measured = {
        "brief": _briefs(folder / f"long-{rounds}", rounds),
        "written": _written(corpus, config, 5 * rounds),
        "usage": _usage(corpus, config, min(rounds, 5)),
        "usage, as a command": _usage_command(home, min(rounds, 5)),
    }
    is_missed = False
    for name, seconds in measured.items():
        latency, target = Latency.of(seconds), _TARGETS_MS.get(name)
        click.echo(f"{name}: p50 / p99 {latency} ms" + f" (target {target})" * bool(target))
        is_missed |= target is not None and latency.p50_ms > target
    sys.exit(is_missed)
