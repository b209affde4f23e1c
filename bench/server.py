"""A subject while it runs, and the measurements that several benchmarks take of it."""

import contextlib
import os
import signal
import socket
import urllib.request
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator

import psutil
import trio
from msgspec import Struct
from prometheus_client.parser import text_string_to_metric_families

from bench.client import StdioClient, open_client
from bench.corpus import Corpus
from bench.driver import Call, ask
from bench.faults import workers_of
from bench.processes import Usage, alive, tree, tree_usage
from bench.questions import Question
from bench.report import say, workspace
from bench.subjects import Builtin, Subject

IDLE_SECONDS = 70
_QUIET_CPU_SHARE = 0.05
_SETTLE_SECONDS = 300
_ORPHAN_SECONDS = 10


class Idle(Struct, frozen=True):
    after_seconds: float
    usage: Usage
    cpu_percent: float


class Sample(Struct, frozen=True):
    at: float
    usage: Usage


class Server:
    def __init__(self, subject: Subject, client: StdioClient, metrics_port: int) -> None:
        self.subject = subject
        self.client = client
        self.pid = client.pid
        self._metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self._seen: set[psutil.Process] = set()

    def own(self, questions: Iterable[Question]) -> list[Question]:
        """Those of the questions that it has a tool for, in its own terms."""
        return [asked for question in questions if (asked := self.subject.translate(question))]

    async def usage(self) -> Usage:
        return await trio.to_thread.run_sync(self._usage)

    def _usage(self) -> Usage:
        self._seen.update(tree(self.pid))
        return tree_usage(self.pid)

    async def follow(self, samples: list[Sample], every: float) -> None:
        while True:
            if (usage := await self.usage()).rss_mib:  # none once it has been killed
                samples.append(Sample(trio.current_time(), usage))
            await trio.sleep(every)

    async def settle(self) -> None:
        """Wait out the sync that every subject runs when it starts."""
        with trio.move_on_after(_SETTLE_SECONDS):
            while await self._cpu_share(1) > _QUIET_CPU_SHARE:
                pass

    async def idle(self, seconds: float) -> Idle:
        """Memory after `seconds` without a call, and CPU over the time that follows."""
        await trio.sleep(seconds)
        usage = await self.usage()
        # CPU time comes in ticks of 10 ms, so it takes half a minute to show 0.1%.
        return Idle(seconds, usage, 100 * await self._cpu_share(seconds * 3 / 7))

    async def _cpu_share(self, seconds: float) -> float:
        before = await self.usage()
        await trio.sleep(seconds)
        return max(0, (await self.usage()).cpu_seconds - before.cpu_seconds) / seconds

    async def metrics(self) -> dict[str, float]:
        """Each sample's name, with its values summed over all labels."""

        def scrape() -> str:
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(self._metrics_url, timeout=30) as response:
                return str(response.read().decode())

        totals: dict[str, float] = defaultdict(float)
        for family in text_string_to_metric_families(await trio.to_thread.run_sync(scrape)):
            for sample in family.samples:
                totals[sample.name] += sample.value
        return totals

    async def kill_workers_and_ask(self, question: Question) -> Call:
        """Every worker dies, so the answer has to come from a new one."""
        workers = workers_of(self.pid)
        self._seen.update(workers)
        killed_at = trio.current_time()
        for worker in workers:
            with contextlib.suppress(psutil.NoSuchProcess):
                worker.kill()
        return await ask(self.client, question, killed_at)

    async def kill_and_count_orphans(self) -> int:
        """SIGKILL the server alone, and count what outlives it of all the processes seen."""
        await self.usage()
        os.kill(self.pid, signal.SIGKILL)
        with trio.move_on_after(_ORPHAN_SECONDS):
            while alive(self._seen):  # noqa: ASYNC110 (they are not our children to wait for)
                await trio.sleep(0.05)
        orphans = alive(self._seen)
        for orphan in orphans:
            with contextlib.suppress(psutil.NoSuchProcess):
                orphan.kill()
        return len(orphans)


@contextlib.contextmanager
def throwaway(corpus: Corpus) -> Iterator[Subject]:
    """The built-in engine with the corpus imported, in a folder that goes with the block."""
    with workspace() as work:
        say(f"writing and importing {corpus.messages:,} messages")
        subject = Builtin(work)
        corpus.write(subject.home)
        subject.first_import()
        yield subject


@contextlib.asynccontextmanager
async def serve(subject: Subject) -> AsyncIterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    async with open_client(subject.serve_command(port), subject.environment()) as client:
        yield Server(subject, client, port)
