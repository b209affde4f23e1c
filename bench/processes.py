"""What a process and all its descendants use."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import click
import psutil
from msgspec import Struct

MIB = 2**20


class Usage(Struct, frozen=True):
    pss_mib: float
    """Shared pages count by their share. Where the system cannot tell, this is the RSS."""
    rss_mib: float
    cpu_seconds: float
    descriptors: int
    processes: int


class Run(Struct, frozen=True):
    seconds: float
    cpu_seconds: float
    peak_pss_mib: float
    load_average: float


def tree(pid: int) -> list[psutil.Process]:
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def started_with(argument: str, pid: int) -> list[psutil.Process]:
    """Those of a tree that have this argument in their command line."""
    found = []
    for process in tree(pid):
        with contextlib.suppress(psutil.NoSuchProcess):  # it may end while we look
            if argument in process.cmdline():
                found.append(process)
    return found


def tree_usage(pid: int) -> Usage:
    pss = rss = descriptors = processes = 0
    cpu = 0.0
    for process in tree(pid):
        with contextlib.suppress(psutil.Error):  # it may end while we look
            memory, times = process.memory_full_info(), process.cpu_times()
            descriptors += process.num_fds()
            pss += getattr(memory, "pss", memory.rss)
            rss += memory.rss
            cpu += times.user + times.system + times.children_user + times.children_system
            processes += 1
    return Usage(pss / MIB, rss / MIB, cpu, descriptors, processes)


def alive(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    """Those that still run. A zombie does not: it only waits for its new parent to notice."""
    running = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def run_measured(command: Sequence[str], environment: Mapping[str, str]) -> Run:
    """Run a command to its end, sampling its tree's memory four times a second."""
    before, began, peak = os.times(), time.perf_counter(), 0.0
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        ) as child,
    ):
        while child.returncode is None:
            peak = max(peak, tree_usage(child.pid).pss_mib)
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(0.25)
        seconds, after = time.perf_counter() - began, os.times()
        if child.returncode:
            log.seek(0)
            said = log.read()[-2000:].decode(errors="replace")
            raise click.ClickException(f"{' '.join(command)} exited {child.returncode}:\n{said}")
    cpu = (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )
    return Run(seconds, cpu, peak, os.getloadavg()[0])


def folder_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(FileNotFoundError):  # a live store replaces its files
            total += path.stat().st_size if path.is_file() else 0
    return total
