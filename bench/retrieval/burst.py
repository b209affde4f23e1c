"""Time hybrid search on a large archive, and watch the memory that it takes and gives back.

The query is embedded by the real model. The stored vectors are random, one for each message,
because real ones would take hours; a scan costs the same whatever they hold.
"""

import os
import random
import shutil
import time
from pathlib import Path

import click
import numpy as np
import trio

from bench.corpus import vocabulary
from bench.processes import tree_usage
from bench.stats import Latency
from pondpool.config import Config, load_config
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.sync import sync
from pondpool.engine.vectors import download, scan, store
from pondpool.service.app import Recall, open_recall

_BATCH = 20_000


def measure(work: Path, environ: dict[str, str], calls: int, idle_seconds: float) -> None:
    """`work` holds `home`, and `pondpool` if that has been imported already."""
    if (work / "pondpool" / "data").is_dir():
        shutil.copytree(work / "pondpool" / "data", Path(environ["PONDPOOL_HOME"], "data"))
    config = load_config(environ={**environ, "HOME": str(work.absolute() / "home")})
    sync(config)
    click.echo(f"{_generate(config):,} generated vectors")
    trio.run(_burst, config, calls, idle_seconds)


def _generate(config: Config) -> int:
    model, catalog, top = download.load(config), Catalog(config), config.places.vectors
    dice = np.random.default_rng(1)
    with store.locked(top), catalog.snapshot():
        name = download.model_name(config)
        state = store.start(top, catalog.mark, name, model.fingerprint, model.dimensions)
        sql = f"SELECT id, session FROM message WHERE id > ? ORDER BY id LIMIT {_BATCH}"
        while keys := list(catalog.db.execute(sql, (state.message,))):
            vectors = dice.standard_normal((len(keys), model.dimensions), np.float32)
            rows = scan.encode(keys, list(vectors))
            state = store.append(top, state, rows, keys[-1][0], catalog.mark)
    return state.rows


async def _burst(config: Config, calls: int, idle_seconds: float) -> None:
    async with open_recall(config) as recall:
        await _time(recall, "fts", 1)
        await trio.sleep(idle_seconds)
        before = tree_usage(os.getpid()).pss_mib
        first, *rest = await _time(recall, "hybrid", calls + 1)
        during = await _peak_mib(recall, calls)
        await trio.sleep(idle_seconds)
        after = tree_usage(os.getpid()).pss_mib
    latency = Latency.of(rest)
    click.echo(
        f"hybrid: first {first:.2f} s, p50 {latency.p50_ms:.1f}, p99 {latency.p99_ms:.1f} ms"
    )
    click.echo(
        f"PSS: {during - before:+.0f} MiB at the burst's peak, {after - before:+.0f} MiB"
        f" {idle_seconds:.0f} s later"
    )


async def _peak_mib(recall: Recall, calls: int) -> float:
    """In a round of its own, since weighing a process holds it up."""
    samples = []

    async def weigh() -> None:
        while True:
            samples.append(tree_usage(os.getpid()).pss_mib)
            await trio.sleep(0.01)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(weigh)
        await _time(recall, "hybrid", calls)
        nursery.cancel_scope.cancel()
    return max(samples)


async def _time(recall: Recall, mode: str, calls: int) -> list[float]:
    dice = random.Random(1)
    seconds = []
    for _ in range(calls):
        query = " ".join(dice.sample(vocabulary()[10:], 5))
        started = time.perf_counter()
        reply = await recall.call("pond_search", {"query": query, "mode": mode})
        seconds.append(time.perf_counter() - started)
        if reply.is_error or "by words only" in reply.text or "not embedded" in reply.text:
            raise RuntimeError(reply.text[:300])
    return seconds
