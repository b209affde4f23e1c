"""`python -m bench retrieval`: import each set into a scratch archive, and ask its questions."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import Any

import click
import trio

from bench.retrieval import coding, labelled, locomo
from bench.retrieval.baseline import PlainBm25
from bench.stats import interval
from pondpool.config import load_config
from pondpool.contract.rows import SearchAnswer
from pondpool.service.app import open_recall

Ask = tuple[str, Mapping[str, str] | None]
"""A query and its caller."""
Outcome = tuple[SearchAnswer, str]
"""An answer, and its text."""


@click.command()
@click.option("--locomo", "dataset", type=click.Path(True, path_type=Path), help="locomo10.json.")
@click.option("--sessions", type=click.Path(True, path_type=Path), help="The public sessions.")
@click.option(
    "--coding",
    "history",
    type=click.Path(True, path_type=Path),
    help="A home folder with the sessions of entireio/cli.",
)
@click.option(
    "--questions",
    "more",
    type=click.Path(True, path_type=Path),
    multiple=True,
    help="More questions about those sessions.",
)
@click.option("--model", type=click.Path(True, path_type=Path), help="Also score this model.")
@click.option("--most", type=click.IntRange(1), help="Ask only this many, evenly spread.")
@click.option(
    "--burst",
    type=click.Path(True, path_type=Path),
    help="Time hybrid search on the corpus in this folder's home/. Needs --model.",
)
def main(
    dataset: Path | None,
    sessions: Path | None,
    history: Path | None,
    more: Sequence[Path],
    model: Path | None,
    most: int | None,
    burst: Path | None,
) -> None:
    """Score pond_search, with its default arguments, on LoCoMo and on coding sessions."""
    if not (dataset or sessions or history or (burst and model)):
        raise click.UsageError("give --locomo, --sessions, --coding, or --burst with --model")
    if burst and model:
        from bench.retrieval.burst import measure

        with _scratch(model) as environ:
            measure(burst, environ, most or 200, idle_seconds=70)
    modes = ("fts", "hybrid") if model else ("fts",)
    if dataset:
        with _scratch(model) as environ:
            questions = _spread(locomo.write(dataset, Path(environ["HOME"])), most)
            asks = [(question.text, question.caller) for question in questions]
            _report_locomo(questions, _ask(environ, asks, modes))
    if sessions:
        with _scratch(model) as environ:
            queries = _spread(labelled.write(sessions, Path(environ["HOME"])), most)
            _report_sessions(queries, _ask(environ, [(q.query, None) for q in queries], modes))
    if history:
        with _scratch(model) as environ:
            coding.write(history, Path(environ["HOME"]))
            sets = {name: _spread(each, most) for name, each in coding.questions(more).items()}
            _report_coding(environ, sets, modes)


def _spread(items: list[Any], most: int | None) -> list[Any]:
    return items[:: max(1, len(items) // most)][:most] if most else items


@contextmanager
def _scratch(model: Path | None) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as top:
        environ = {
            "PATH": os.environ.get("PATH", ""),
            "HOME": f"{top}/home",
            "PONDPOOL_HOME": f"{top}/pondpool",
            "PONDPOOL_POND_MODE": "builtin",
            "TZ": "UTC",
        }
        if model:
            environ["PONDPOOL_VECTOR_ENABLED"] = "true"
            environ["PONDPOOL_VECTOR_MODEL"] = str(model.absolute())
        yield environ


def _ask(
    environ: dict[str, str], asks: Sequence[Ask], modes: Sequence[str]
) -> dict[str, list[Outcome]]:
    prepare = ["model", "--embed"] if len(modes) > 1 else ["sync"]
    command = [sys.executable, "-m", "pondpool", *prepare]
    subprocess.run(command, env=environ, check=True, stdout=subprocess.DEVNULL)
    outcomes: dict[str, list[Outcome]] = {mode: [] for mode in modes}

    async def ask_all() -> None:
        async with open_recall(load_config(environ=environ)) as recall:
            for mode in modes:
                for query, caller in asks:
                    reply = await recall.call("pond_search", {"query": query, "mode": mode}, caller)
                    if not isinstance(reply.answer, SearchAnswer) or reply.truncated:
                        raise RuntimeError(f"{query!r} got: {reply.text[:300]}")
                    outcomes[mode].append((reply.answer, reply.text))

    trio.run(ask_all)
    return outcomes


def _report_locomo(questions: list[locomo.Question], outcomes: dict[str, list[Outcome]]) -> None:
    _row("LoCoMo", "mode", "questions", "session Hit@1", "turn R@10", "mean bytes")
    for mode, answered in outcomes.items():
        for name, first in (("last five", locomo.TUNED_ON), ("all ten", 0)):
            scores = [
                (*locomo.score(question, answer), len(text.encode()))
                for question, (answer, text) in zip(questions, answered, strict=True)
                if question.conversation >= first
            ]
            if scores:
                hit, recall, size = map(fmean, zip(*scores, strict=True))
                _row(
                    name, mode, len(scores), f"{hit * 100:.1f}", f"{recall * 100:.1f}", round(size)
                )


def _report_sessions(queries: list[labelled.Query], outcomes: dict[str, list[Outcome]]) -> None:
    _row("Sessions", "mode", "queries", "Hit@1", "Hit@3", "mean bytes")
    for mode, answered in outcomes.items():
        for kind in (*dict.fromkeys(query.kind for query in queries), "all"):
            ranks = [
                (labelled.rank(query, answer) or sys.maxsize, len(text.encode()))
                for query, (answer, text) in zip(queries, answered, strict=True)
                if kind in (query.kind, "all")
            ]
            within = (f"{100 * fmean(rank <= top for rank, _ in ranks):.0f}" for top in (1, 3))
            _row(kind, mode, len(ranks), *within, round(fmean(size for _, size in ranks)))


def _report_coding(
    environ: dict[str, str], sets: Mapping[str, list[coding.Question]], modes: Sequence[str]
) -> None:
    every = [question for questions in sets.values() for question in questions]
    outcomes = _ask(environ, [(question.query, None) for question in every], modes)
    baseline = PlainBm25(load_config(environ=environ))
    found = {"FTS5 BM25": {q.query: (baseline.sessions(q.query), "") for q in every}}
    for mode, answered in outcomes.items():
        found[mode] = {
            question.query: ([group.session.session_id for group in answer.groups], text)
            for question, (answer, text) in zip(every, answered, strict=True)
        }
    for name, questions in sets.items():
        _row(name, "mode", "questions", "Hit@1", "Hit@3", "evidence", "mean bytes")
        for mode, answers in found.items():
            for kind in (*dict.fromkeys(question.kind for question in questions), "all"):
                asked = [(q, *answers[q.query]) for q in questions if kind in (q.kind, "all")]
                cells = [
                    _share([coding.is_within(q, sessions, top) for q, sessions, _ in asked])
                    for top in (1, 3)
                ]
                if mode in modes:
                    cells.append(_share([q.evidence in text for q, _, text in asked]))
                    cells.append(f"{fmean(len(text.encode()) for *_, text in asked):.0f}")
                _row(kind, mode, len(asked), *cells)


def _share(outcomes: Sequence[bool]) -> str:
    low, high = interval(outcomes)
    return f"{100 * fmean(outcomes):.0f} ({100 * low:.0f}-{100 * high:.0f})"


def _row(name: str, *cells: object) -> None:
    click.echo(f"{name:<16}" + "".join(f"{cell!s:>15}" for cell in cells))
