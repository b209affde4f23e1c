"""The only module that knows Prometheus. docs/monitoring.md explains each metric."""

import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pondpool import __version__
from pondpool.contract.errors import CODES
from pondpool.contract.reports import ArchiveStats, SyncReport
from pondpool.contract.tools import TOOLS
from pondpool.pool import (
    CallDispatched,
    CallReplayed,
    DialFailed,
    Event,
    ExitReason,
    Noise,
    RoleSnapshot,
    WorkerExited,
    WorkerReady,
    WorkerState,
)
from pondpool.recall import Reply
from pondpool.service.status import usage_of

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
CALL_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
RESPAWN_BUCKETS = (0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)
REFUSALS = ("token", "scope", "host", "origin", "too_large", "stalled", "busy", "malformed")


class Metrics:
    """One service's registry, and the ways in which calls, syncs and workers count in it."""

    def __init__(self, backend: str, roles: Sequence[str]) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"pondpool_{name}_total", about, labels, registry=registry)

        def seconds(name: str, about: str, label: str, buckets: Sequence[float]) -> Histogram:
            name = f"pondpool_{name}_seconds"
            return Histogram(name, about, [label], buckets=buckets, registry=registry)

        self._calls = counter("calls", "Tool calls, by how they ended.", "tool", "outcome")
        self._duration = seconds("call_duration", "Time to answer a call.", "tool", CALL_BUCKETS)
        self._wait = seconds("queue_wait", "Time spent waiting for a worker.", "tool", CALL_BUCKETS)
        self._truncations = counter("truncated_answers", "Answers cut to size.", "tool")
        self._redactions = counter("redactions", "Secrets masked in answers.", "tool")
        self._restarts = counter("worker_restarts", "Workers lost or replaced.", "role", "reason")
        self._respawn = seconds(
            "worker_respawn", "Time from losing a worker to its successor.", "role", RESPAWN_BUCKETS
        )
        self._dial_failures = counter("worker_dial_failures", "Failed worker starts.", "role")
        self._noise = counter("worker_noise_lines", "Worker output that was no message.", "role")
        self._replays = counter("call_replays", "Calls sent again after losing a worker.", "role")
        self._imported = counter("imported_messages", "Messages that this process imported.")
        self.sync_failures = counter("sync_failures", "Syncs that failed as a whole.")
        self.sync_blocked = Gauge(
            "pondpool_sync_blocked", "Whether imports wait for another process.", registry=registry
        )
        self.refusals = counter("refused_requests", "Requests that reached no tool.", "reason")
        self.reloads = counter("reloads", "Reloads of the config.", "outcome")
        self.connections = Gauge(
            "pondpool_connections", "Open client connections.", ["front"], registry=registry
        )
        labels = {"version": __version__, "python": platform.python_version(), "backend": backend}
        build = Gauge("pondpool_build_info", "What is running.", list(labels), registry=registry)
        build.labels(**labels).set(1)
        self._start_at_zero(roles)

    def _start_at_zero(self, roles: Sequence[str]) -> None:
        """Prometheus sees no increase in a series that is born at 1."""
        for tool in TOOLS:
            for outcome in ("ok", "cancelled", *CODES):
                self._calls.labels(tool.name, outcome)
            for by_tool in (self._duration, self._truncations, self._redactions):
                by_tool.labels(tool.name)
        for role in roles:
            for reason in filter(lambda reason: reason.is_restart, ExitReason):
                self._restarts.labels(role, reason)
            for by_role in (self._respawn, self._dial_failures, self._noise, self._replays):
                by_role.labels(role)
        for refusal in REFUSALS:
            self.refusals.labels(refusal)
        for outcome in ("ok", "failed"):
            self.reloads.labels(outcome)

    def follow(
        self, roles: Callable[[], Sequence[RoleSnapshot]], stats: Callable[[], ArchiveStats]
    ) -> None:
        self._registry.register(_State(roles, stats))

    def observe_call(self, tool: str, reply: Reply, seconds: float) -> None:
        self._calls.labels(tool, reply.code or "ok").inc()
        self._duration.labels(tool).observe(seconds)
        if reply.truncated:
            self._truncations.labels(tool).inc()
        if reply.redactions:
            self._redactions.labels(tool).inc(reply.redactions)

    def observe_cancellation(self, tool: str) -> None:
        self._calls.labels(tool, "cancelled").inc()

    def observe_sync(self, report: SyncReport) -> None:
        self._imported.inc(report.messages)

    def observe_event(self, event: Event) -> None:
        match event:
            case CallDispatched(_, tool, wait_seconds):
                self._wait.labels(tool).observe(wait_seconds)
            case WorkerReady(role, respawn_seconds=float(seconds)):
                self._respawn.labels(role).observe(seconds)
            case WorkerExited(role, reason=reason) if reason.is_restart:
                self._restarts.labels(role, reason).inc()
            case DialFailed(role):
                self._dial_failures.labels(role).inc()
            case CallReplayed(role):
                self._replays.labels(role).inc()
            case Noise(role):
                self._noise.labels(role).inc()

    def totals(self, sample_name: str, by: str) -> dict[str, int]:
        """One sample's values, summed over all its labels but `by`."""
        totals: dict[str, int] = {}
        for metric in (self._calls, self._duration, self._restarts, self.connections):
            for family in metric.collect():
                for name, labels, value, *_ in family.samples:
                    if name == sample_name:
                        totals[labels[by]] = totals.get(labels[by], 0) + int(value)
        return totals

    def collect(self) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = [each for each in family.samples if not each.name.endswith("_created")]
            yield family

    def render(self) -> bytes:
        return generate_latest(self)


class _State(Collector):
    """Reads the pool and the archive's last known figures at each scrape, and waits for neither."""

    def __init__(
        self, roles: Callable[[], Sequence[RoleSnapshot]], stats: Callable[[], ArchiveStats]
    ) -> None:
        self._roles = roles
        self._stats = stats
        self._started = time.time()

    def collect(self) -> Iterator[Metric]:
        yield from _pool_metrics(self._roles())
        yield from _archive_metrics(self._stats())
        yield GaugeMetricFamily("process_start_time_seconds", "When it started.", self._started)
        if own := usage_of(os.getpid()):
            yield GaugeMetricFamily("process_resident_memory_bytes", "Its RSS.", own.rss_bytes)
            yield CounterMetricFamily("process_cpu_seconds", "Its CPU time.", own.cpu_seconds)


def _pool_metrics(roles: Sequence[RoleSnapshot]) -> Iterator[Metric]:
    def by_role(name: str, about: str, read: Callable[[RoleSnapshot], float]) -> Metric:
        return _family(name, about, ["role"], (([each.role], read(each)) for each in roles))

    yield by_role("role_healthy", "Whether the role can answer.", lambda role: role.healthy)
    yield by_role("queued_calls", "Calls waiting for a worker.", lambda role: role.queued)
    yield by_role(
        "queue_oldest_wait_seconds", "The longest wait now.", lambda role: role.oldest_wait_seconds
    )
    yield by_role(
        "running_calls", "Calls on workers.", lambda role: sum(each.calls for each in role.workers)
    )
    states = (
        ([role.role, state], sum(worker.state is state for worker in role.workers))
        for role in roles
        for state in WorkerState
    )
    yield _family("workers", "Workers in each state.", ["role", "state"], states)
    used = {
        (role.role, str(worker.slot)): usage
        for role in roles
        for worker in role.workers
        if (usage := usage_of(worker.pid))
    }
    rss = ((place, usage.rss_bytes) for place, usage in used.items())
    yield _family("worker_resident_memory_bytes", "A worker's RSS.", ["role", "slot"], rss)
    cpu = ((place, usage.cpu_seconds) for place, usage in used.items())
    yield _family("worker_cpu_seconds_total", "A worker's CPU time.", ["role", "slot"], cpu)


def _archive_metrics(stats: ArchiveStats) -> Iterator[Metric]:
    # A broken line stays broken for good, so it counts only as a skipped record.
    faults = [problem for problem in stats.problems if problem.line is None]
    for name, about, field in (
        ("last_sync_timestamp_seconds", "When the source was last synced.", "last_sync"),
        ("skipped_records_total", "Records kept but not understood.", "skipped_records"),
        ("archive_sessions", "Sessions in the archive.", "sessions"),
        ("archive_messages", "Messages in the archive.", "messages"),
    ):
        rows = (([source.source], getattr(source, field)) for source in stats.sources)
        yield _family(name, about, ["source"], rows)
    for name, about, value in (
        ("archive_size_bytes", "Disk that the archive and its indexes take.", stats.disk_bytes),
        ("last_backup_timestamp_seconds", "When it was last backed up.", stats.last_backup),
        ("embedding_backlog_messages", "Messages that lack a vector.", stats.embedding_backlog),
        ("importing", "Whether a long import is under way.", stats.importing),
        ("source_problems", "Faults in the sources that await a fix.", len(faults)),
    ):
        yield _family(name, about, [], [([], value)])


def _family(
    name: str, about: str, labels: list[str], rows: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"pondpool_{name}", about, labels=labels)
    for values, value in rows:
        if value is not None:
            family.add_metric(values, value)
    return family
