"""Time compaction, atom extraction and atom retrieval, and check retrieval against a plain scan."""

import heapq
import json
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from bench.corpus import vocabulary
from bench.options import COUNT, abbreviate, out_option
from bench.report import Report, Row, Table, say, workspace
from bench.stats import Latency
from pondpool.atoms import Store
from pondpool.atoms.extraction import extract
from pondpool.compaction import Compactor
from pondpool.config import Config, load_config
from pondpool.contract.rows import Part, Transcript, WholeMessage
from pondpool.contract.scope import CALLER_META, Caller, Owner
from pondpool.policy.scope import resolve

T = TypeVar("T")

TOP = 5
OWNERS = [Owner("openclaw", f"agent:{agent}:chat{n}") for n in range(50) for agent in ("a", "b")]
REACH = resolve(Caller("agent:a:main"), None)
"""Half of the owners."""


class Prose:
    """Seeded text whose words follow Zipf's law."""

    def __init__(self) -> None:
        self.random = random.Random(1)
        self._words = vocabulary()
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def __call__(self, least: int, most: int) -> str:
        count = self.random.randint(least, most)
        return " ".join(self.random.choices(self._words, cum_weights=self._weights, k=count))


def conversation(prose: Prose, length: int) -> list[dict[str, Any]]:
    """Turns of a prompt, four tool calls and an answer."""
    messages: list[dict[str, Any]] = []
    while len(messages) < length:
        messages.append({"role": "user", "content": prose(5, 60)})
        for tool, key in [("read", "path"), ("edit", "path"), *[("exec", "command")] * 2]:
            id = f"call{len(messages)}"
            call = {"type": "toolCall", "id": id, "name": tool, "arguments": {key: prose(1, 8)}}
            thought = {"type": "thinking", "thinking": prose(0, 80)}
            output = [{"type": "text", "text": prose(5, 500)}]
            failed = prose.random.random() < 0.1
            messages.append({"role": "assistant", "content": [thought, call]})
            messages.append(
                {"role": "toolResult", "toolCallId": id, "content": output, "isError": failed}
            )
        messages.append({"role": "assistant", "content": [{"type": "text", "text": prose(9, 150)}]})
    return [
        m | {"timestamp": 1_772_442_000_000 + 5000 * n} for n, m in enumerate(messages[:length])
    ]


def session(prose: Prose, session_id: str) -> Transcript:
    """50 messages, in which three commands fail and are fixed."""
    parts: list[tuple[Any, Part]] = [("user", Part("text", prose(5, 40)))]
    for _ in range(3):
        check = f"make {prose(1, 2)}"
        looks = [(f"cat src/{prose(1, 1)}.c", False) for _ in range(5)]
        for command, failed in [
            (check, True),
            *looks,
            (f"fixer {prose(1, 3)}", False),
            (check, False),
        ]:
            output = f"{prose(5, 300)}\nerror: {prose(5, 12)}" if failed else prose(5, 300)
            parts.append(
                ("assistant", Part("tool_call", json.dumps({"cmd": command}), "exec", "c"))
            )
            parts.append(("tool", Part("tool_result", output, "exec", "c", failed)))
    parts.append(("assistant", Part("text", prose(9, 150))))
    messages = (WholeMessage(f"m{n}", role, n, (part,)) for n, (role, part) in enumerate(parts))
    return Transcript(session_id, OWNERS[0], tuple(messages))


class Timing(NamedTuple):
    wall: Latency
    cpu: Latency | None


def timed(job: Callable[[T], object], inputs: Iterable[T]) -> Timing:
    wall, cpu = [], []
    for each in inputs:
        started, cpu_started = time.perf_counter(), time.process_time()
        job(each)
        cpu.append(time.process_time() - cpu_started)
        wall.append(time.perf_counter() - started)
    return Timing(Latency.of(wall), Latency.of(cpu))


def row(measure: str, timing: Timing, target_ms: float | None = None) -> Row:
    cells = [f"{each.p50_ms:.2f} / {each.p99_ms:.2f}" if each else "" for each in timing]
    if target_ms is None:
        return Row(measure, cells)
    return Row(measure, cells, f"wall p50 < {target_ms:g}", timing.wall.p50_ms < target_ms)


def assembling(config: Config, messages: Sequence[object], runs: int) -> Iterator[Row]:
    compactor, data = Compactor(config), json.dumps(messages)
    what = f"{len(messages):,} messages ({len(data) / 1e6:.1f} MB)"

    def assemble(budget: int) -> None:
        compactor.compact(data, budget, session_id=f"s{budget}", save=True)

    for budget in 16_000, 200_000:
        yield row(
            f"Assemble {what}, budget {abbreviate(budget)}", timed(assemble, [budget] * runs), 20
        )
    yield row("The same at 200k, through `pondpool mcp --gateway`", over_mcp(config, data, runs))


def over_mcp(config: Config, data: str, runs: int) -> Timing:
    def ask(request: bytes) -> None:
        assert server.stdin and server.stdout
        server.stdin.write(request)
        server.stdin.flush()
        answer = json.loads(server.stdout.readline())
        if "result" not in answer or answer["result"].get("isError"):
            raise click.ClickException(f"pondpool answered {answer}")

    def line(method: str, **params: object) -> bytes:
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return json.dumps(message).encode() + b"\n"

    home = str(config.places.config_file.parent)
    with subprocess.Popen(
        [sys.executable, "-m", "pondpool", "mcp", "--gateway"],
        env={
            "PATH": os.defpath,
            "HOME": home,
            "PONDPOOL_HOME": home,
            "PONDPOOL_POND_MODE": "builtin",
        },
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as server:
        client = {"name": "pondpool-bench", "version": "1"}
        ask(line("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client))
        request = line(
            "tools/call",
            name="pondpool_compact",
            arguments={"messages": data, "budget": 200_000, "session_id": "mcp"},
            _meta={CALLER_META: {"session_key": "agent:a:main"}},
        )
        ask(request)
        return timed(ask, [request] * runs)._replace(cpu=None)


def fill(store: Store, prose: Prose, count: int) -> list[tuple[set[str], float, str]]:
    """Returns the words, score and text of each atom in `REACH`, oldest first."""
    visible = []
    for number, owner in enumerate(OWNERS):
        score = round(prose.random.uniform(0.7, 1), 2)
        texts = dict.fromkeys(
            f'Situation: `{prose(1, 4)}` fails with "{prose(4, 20)}". Goal: {prose(2, 6)}. '
            f"Action: run `{prose(2, 10)}`; then run it again."
            for _ in range(number, count, len(OWNERS))
        )
        store.record(f"s{number}", owner, texts, score)
        if owner.project.startswith("agent:a:"):
            visible += [(words(text), score, text) for text in texts]
    return visible


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def scan(atoms: Sequence[tuple[set[str], float, str]], query: str) -> list[str]:
    asked = words(query)
    ranks = (
        (-shared / (len(asked) + len(held) - shared), -score, age, text)
        for age, (held, score, text) in enumerate(atoms)
        if (shared := len(asked & held))
    )
    return [text for *_, text in heapq.nsmallest(TOP, ranks)]


def with_atoms(config: Config, count: int, runs: int, problems: list[str]) -> Iterator[Row]:
    prose, size = Prose(), abbreviate(count)
    say(f"storing {size} atoms")
    with closing(Store(config, config.places.data / f"{count}.db")) as store:
        atoms = fill(store, prose, count)
        queries = [prose(1, 20) for _ in range(runs)]
        found: dict[str, list[str]] = {}
        scanned: dict[str, list[str]] = {}

        def retrieve(query: str) -> None:
            found[query] = [atom.text for atom in store.search(query, TOP, REACH)]

        def keep(transcript: Transcript) -> None:
            if len(extract(config, store, transcript, REACH).atoms) != 3:
                problems.append(f"session {transcript.session_id} did not give its three atoms")

        yield row(
            f"Retrieve from {size} atoms", timed(retrieve, queries), 1 if count <= 1000 else 10
        )
        yield row(
            "  by a plain scan", timed(lambda q: scanned.update({q: scan(atoms, q)}), queries)
        )
        problems += [f"the scan ranks {q!r} otherwise" for q in queries if found[q] != scanned[q]]
        sessions = [session(prose, f"new{n}") for n in range(runs)]
        yield row(f"Extract and store a 50-message session, {size} atoms", timed(keep, sessions), 5)


@click.command()
@click.option("--messages", type=COUNT, default="1k", show_default=True)
@click.option("--atoms", type=COUNT, multiple=True, default=["1k", "100k"], show_default=True)
@click.option("--runs", type=COUNT, default="200", show_default=True)
@out_option
def main(messages: int, atoms: Sequence[int], runs: int, out: Path) -> None:
    """Time compaction and atoms."""
    report = Report("companions", out)
    problems: list[str] = []
    with workspace() as folder:
        config = load_config(environ={"HOME": str(folder), "PONDPOOL_HOME": str(folder)})
        rows = list(assembling(config, conversation(Prose(), messages), runs))
        for count in atoms:
            rows += with_atoms(config, count, runs, problems)
    notes = [
        "Retrieval is for a caller who may see half of the atoms; the scan holds those in memory."
    ]
    report.finish(
        [Table("Companions", ["Wall p50 / p99 (ms)", "CPU p50 / p99 (ms)"], rows)],
        None,
        problems,
        notes,
    )
