"""Small plots for the reports."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from bench.driver import SUSTAINED_P99_MS, Tally
from bench.server import Sample
from bench.stats import percentile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = {"pondpool-over-pond": "#009e73", "pond": "#d55e00", "agentsview": "#cc79a7"}
_OURS = "#0072b2"


def latency_by_percentile(path: Path, title: str, seconds: Mapping[str, Sequence[float]]) -> None:
    with _plot(path, title, "percentile", "latency (ms)") as axes:
        for name, values in seconds.items():
            # On this axis 50, 90 and 99 lie at 2, 10 and 100, which spreads the tail out.
            rarities = [len(values) ** (step / 60) for step in range(61)]
            latencies = [1000 * percentile(values, 100 - 100 / rarity) for rarity in rarities]
            axes.loglog(rarities, latencies, label=name, color=_colour(name))
        left, right = axes.get_xlim()
        axes.set_xticks([1, 2, 10, 100, 1000], ["0", "50", "90", "99", "99.9"])
        axes.set_xlim(left, right)
        _plain_numbers(axes)


def latency_by_rate(path: Path, title: str, sweeps: Mapping[str, Mapping[float, Tally]]) -> None:
    with _plot(path, title, "calls offered per second", "p99 latency (ms)") as axes:
        for name, sweep in sweeps.items():
            tails = [tally.latency.p99_ms for tally in sweep.values()]
            axes.semilogy(list(sweep), tails, ".-", label=name, color=_colour(name))
        axes.axhline(SUSTAINED_P99_MS, color="grey", linestyle=":")
        axes.set_xlim(left=0)
        _plain_numbers(axes)


def memory_over_time(
    path: Path,
    title: str,
    samples: Mapping[str, Sequence[Sample]],
    kills: Mapping[str, Sequence[float]],
) -> None:
    with _plot(path, title, "seconds", "PSS of the process tree (MiB)") as axes:
        for name, series in samples.items():
            start = series[0].at
            times = [sample.at - start for sample in series]
            memory = [sample.usage.pss_mib for sample in series]
            axes.plot(times, memory, label=name, color=_colour(name), linewidth=1)
            moments = kills.get(name, ())
            nearest = [min(series, key=lambda sample: abs(sample.at - at)) for at in moments]
            heights = [sample.usage.pss_mib for sample in nearest]
            axes.plot([at - start for at in moments], heights, "kx", markersize=3)
        axes.plot([], [], "kx", markersize=4, label="worker killed")
        axes.set_ylim(bottom=0)


@contextlib.contextmanager
def _plot(path: Path, title: str, across: str, up: str) -> Iterator["Axes"]:
    # Late, because the libraries that it maps would be shared with the processes that we weigh.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    yield axes
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(path)


def _plain_numbers(axes: "Axes") -> None:
    from matplotlib.ticker import LogLocator

    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _colour(name: str) -> str:
    return _COLOURS.get(name, _OURS)
