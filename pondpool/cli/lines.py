"""The lines that `status` and `top` share. They fit 80 columns."""

import shutil
import textwrap
from collections.abc import Iterator

import click

from pondpool.cli.common import for_terminal
from pondpool.contract.layouts.escape import counted
from pondpool.health.figures import size, span
from pondpool.service.status import Running


def wrapped(label: str, text: str, fg: str | None = None) -> str:
    """`text` to the right of `label`. Paths and commands stay whole, so that they can be copied."""
    width = max(40, shutil.get_terminal_size().columns) - len(label)
    lines = textwrap.wrap(for_terminal(text), width, break_long_words=False, break_on_hyphens=False)
    return click.style(label, fg=fg) + ("\n" + " " * len(label)).join(lines)


def heading(process: Running) -> Iterator[str]:
    name = click.style(f"{process.kind} (pid {process.pid})", bold=True)
    if not process.responding:
        yield f"{name}  {click.style('NOT RESPONDING', fg='red')}"
        return
    state = click.style("FAULTY", fg="red") if process.faults else click.style("ok", fg="green")
    facts = [
        f"up {span(int(process.uptime_seconds))}",
        process.bridges and counted(process.bridges, "bridge"),
        process.url,
    ]
    yield f"{name}  {state}  {', '.join(str(fact) for fact in facts if fact)}"
    for fault in process.faults:
        yield wrapped("  fault: ", fault, fg="red")


def workers(process: Running) -> Iterator[str]:
    row = "  {:<12}{:<10}{:>8}{:>10}{:>9}{:>9}{:>10}".format
    yield click.style(
        row("worker", "state", "pid", "memory", "cpu", "running", "answered"), dim=True
    )
    for each in process.workers:
        cpu = "-" if each.cpu_seconds is None else f"{each.cpu_seconds:.1f} s"
        name, memory = f"{each.role} {each.slot}", size(each.rss_bytes)
        yield row(name, each.state, each.pid or "-", memory, cpu, each.calls, each.answered)
