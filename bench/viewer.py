"""Time the viewer's pages on a real service, and a very long session in Chromium."""

import http.client
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import click
import psutil
from playwright.sync_api import sync_playwright

from bench.corpus import transcripts, vocabulary
from bench.options import COUNT, FOLDER
from bench.stats import Latency
from bench.work import Coding
from pondpool.config import load_config
from pondpool.contract.scope import EVERYTHING
from pondpool.engine.sync import sync
from pondpool.service.status import viewer_link

_PAGE_MS, _OPENING_MS, _UNUSED_MIB = 100, 500, 5
_SLOW_FRAME_MS, _SLOW_SHARE = 50, 0.01
_PIXELS_A_FRAME = 60
_TOKEN = os.urandom(16).hex()
_SCROLL = """async ([frames, pixels]) => {
    const gaps = [];
    for (let last = await new Promise(requestAnimationFrame); gaps.length < frames; ) {
        scrollBy(0, gaps.length < frames / 3 ? -pixels : pixels);
        const now = await new Promise(requestAnimationFrame);
        gaps.push((now - last) / 1000);
        last = now;
    }
    return gaps;
}"""
_SHOWN = """async () => {
    for (;;) {
        await new Promise(requestAnimationFrame);
        const focus = document.querySelector(".focus");
        const top = focus?.getBoundingClientRect().top;
        if (focus?.contains(document.activeElement) && top < innerHeight) break;
    }
    return performance.now() / 1000;
}"""
# An upper bound: the viewer's operations and passes, and all that the HTTP routes load besides.
_UNUSED = """
import psutil, trio, h11, starlette.applications, mcp.server.streamable_http_manager
import pondpool.contract.usage
def rss(): return psutil.Process().memory_info().rss
start = rss()
import pondpool.contract.views, pondpool.service.passes
own = rss() - start
import pondpool.service.lifecycle, pondpool.service.mcp
start = rss()
import pondpool.web.routes
print(own + rss() - start)
"""


class _Service(NamedTuple):
    port: int
    process: psutil.Process
    environment: dict[str, str]

    def seconds_for(self, path: str, expected: str) -> float:
        started = time.perf_counter()
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, 120)) as connection:
            connection.request("GET", path, headers={"authorization": f"Bearer {_TOKEN}"})
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200 or expected not in text:
            raise click.ClickException(f"{path} gave {response.status}, without {expected!r}")
        return time.perf_counter() - started

    @property
    def rss_mib(self) -> float:
        return self.process.memory_info().rss / 2**20


@contextmanager
def _serving(home: Path) -> Iterator[_Service]:
    environment = {"HOME": str(home), "PONDPOOL_HOME": f"{home}/pondpool", "PONDPOOL_TOKEN": _TOKEN}
    environment["PONDPOOL_POND_MODE"] = "builtin"
    sync(load_config(environ=environment))
    command = [sys.executable, "-m", "pondpool", "serve", "--port", "0"]
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            ports = (re.search(r":(\d+)/mcp", line) for line in process.stderr or ())
            port = int(next(filter(None, ports))[1])
            yield _Service(port, psutil.Process(process.pid), environment)
        finally:
            process.terminate()


def _pages(corpus: Coding, long: Coding) -> dict[str, Callable[[int], tuple[str, str]]]:
    """Each page's address in a round, and words that it must hold. Rounds ask different things."""

    def some(turn: int) -> int:
        return turn * 7919 % corpus.sessions

    def deep(turn: int) -> str:
        return long.message_id(0, (long.messages // 2 + 404 * turn) % long.messages)

    words, long_id = vocabulary(), long.session_id(0)
    return {
        "home": lambda _: ("/", "Recent sessions"),
        "all sessions": lambda _: ("/search", "sessions"),
        "search, a rare word": lambda n: (f"/search?q={corpus.planted(some(n))}", "<mark>"),
        "search, common words": lambda n: (f"/search?q={'+'.join(words[n : n + 3])}", "<mark>"),
        "a session": lambda n: (f"/sessions/{corpus.session_id(some(n))}", 'class="said user'),
        "the long session": lambda n: (f"/sessions/{long_id}?at={deep(n)}", " focus"),
        "a file": lambda n: (f"/file?path={words[n % 5]}.py", 'class="added"'),
        "usage, a month": lambda _: ("/usage", "~$"),
        "usage, all": lambda _: ("/usage?span=all&by=project", "~$"),
        "health": lambda _: ("/health", "Respawns"),
    }


def _in_chromium(
    service: _Service, long: Coding, rounds: int, frames: int
) -> tuple[list[float], list[float]]:
    """The seconds until a message near the middle is on the screen, and those between frames."""
    if not (chromium := shutil.which("chromium")):
        raise click.ClickException("chromium is not on PATH")
    link = viewer_link(load_config(environ=service.environment), None, EVERYTHING) or ""
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(link)
        openings = []
        for turn in range(rounds):
            middle = long.message_id(0, long.messages // 2 - 4 * turn)
            address = f"http://{urlsplit(link).netloc}/sessions/{long.session_id(0)}?at={middle}"
            page.goto(address, wait_until="commit")
            openings.append(page.evaluate(_SHOWN))
            page.wait_for_selector(".brief .quote")
        return openings, page.evaluate(_SCROLL, [frames, _PIXELS_A_FRAME])


@click.command()
@click.argument("folder", type=FOLDER)
@click.option("--messages", type=COUNT, default="1M", show_default=True)
@click.option("--long", "length", type=COUNT, default="20k", show_default=True, help="One session.")
@click.option("--rounds", type=COUNT, default="20", show_default=True)
@click.option("--frames", type=COUNT, default="600", show_default=True, help="To scroll for.")
def main(folder: Path, messages: int, length: int, rounds: int, frames: int) -> None:
    """Time each page, and a long session in Chromium. The history is kept in FOLDER."""
    corpus, long = Coding.of(messages), Coding(length, 1, seed=2)
    home = folder / f"viewer-{messages}-{length}"
    corpus.write(home)
    long.write(home / "long")
    if not (joined := transcripts(home) / "long" / long.path(home, 0).name).exists():
        joined.parent.mkdir()
        joined.hardlink_to(long.path(home / "long", 0))

    met = []
    with _serving(home) as service:
        service.seconds_for("/healthz", "ok")
        unused = service.rss_mib
        for name, page in _pages(corpus, long).items():
            first, *seconds = (service.seconds_for(*page(turn)) for turn in range(rounds + 1))
            latency = Latency.of(seconds)
            met.append(latency.p50_ms <= _PAGE_MS)
            told = f"p50 / p99 {latency} ms (target {_PAGE_MS}); the first {1000 * first:.0f} ms"
            click.echo(f"{name}: {told}")
        click.echo(f"the service: {unused:.0f} MiB before any page, {service.rss_mib:.0f} after")
        openings, gaps = _in_chromium(service, long, min(rounds, 5), frames)
    slow = sum(1000 * gap > _SLOW_FRAME_MS for gap in gaps) / len(gaps)
    click.echo(f"opening the middle: p50 / p99 {Latency.of(openings)} ms (target {_OPENING_MS})")
    click.echo(f"scrolling: frames p50 / p99 {Latency.of(gaps)} ms; {slow:.1%} over 50 ms")
    cost = _unused_mib()
    click.echo(f"an unused viewer: {cost:.2f} MiB (target {_UNUSED_MIB})")
    met += [Latency.of(openings).p50_ms <= _OPENING_MS, slow <= _SLOW_SHARE, cost <= _UNUSED_MIB]
    sys.exit(not all(met))


def _unused_mib() -> float:
    return int(subprocess.check_output([sys.executable, "-c", _UNUSED])) / 2**20
