"""A worker's process, from spawn to reap."""

import os
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from subprocess import DEVNULL, PIPE

import psutil
import trio

from .framing import BadLine, LineSplitter
from .pipes import LineReader, LineWriter
from .types import WorkerSpec

INHERITED_VARIABLES = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER")
STOP_STEP_SECONDS = 2.0
_LAST_OUTPUT_SECONDS = 0.5
_STDERR_BYTES = 2048

# The guard leads the child's process group and waits on a pipe that only we hold. However we die,
# the pipe closes and the guard kills the group. While it lives, the group's id cannot be reused.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")


class Child:
    """A worker's process, in a process group that ends when it does or when we do."""

    def __init__(
        self, command: Sequence[str], spec: WorkerSpec, on_stderr: Callable[[str], None]
    ) -> None:
        self._command = command
        self._spec = spec
        self._on_stderr = on_stderr
        self._group: int | None = None
        self._stderr = b""
        self.pid: int | None = None
        self.exit_code: int | None = None

    @property
    def stderr_tail(self) -> str:
        return self._stderr.decode(errors="replace").strip()

    def rss_bytes(self) -> int:
        try:
            return psutil.Process(self.pid).memory_info().rss
        except psutil.Error:
            return 0

    def cpu_seconds(self) -> float:
        """What the child and its own children have used. It may be waiting for one of them."""
        try:
            child = psutil.Process(self.pid)
            times = [each.cpu_times() for each in (child, *child.children())]
        except psutil.Error:
            return 0
        return sum(each.user + each.system for each in times)

    def lower_priority(self) -> None:
        if self._spec.nice and self._group is not None:
            # The group reaches every thread. The call is refused if we are nicer already.
            with suppress(OSError):
                os.setpriority(os.PRIO_PGRP, self._group, self._spec.nice)

    def kill(self, signum: int = signal.SIGKILL) -> None:
        """Signal the child and all that it started."""
        if self._group is not None:
            # macOS refuses to signal a group of zombies.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._group, signum)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[tuple[LineReader, LineWriter]]:
        async with self._guarded_group() as group, trio.open_nursery() as nursery:
            process = await self._spawn(group)
            assert process.stdin and process.stdout
            nursery.start_soon(self._reap, process)
            writer = LineWriter(process.stdin)
            nursery.start_soon(writer.run)
            try:
                yield LineReader(process.stdout, self._spec.max_line_bytes), writer
            finally:
                with trio.CancelScope(shield=True):
                    await process.stdin.aclose()
                    await self._insist(process)
                nursery.cancel_scope.cancel()

    @asynccontextmanager
    async def _guarded_group(self) -> AsyncIterator[int]:
        guard = await trio.lowlevel.open_process(
            _GUARD, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env={}, process_group=0
        )
        assert guard.stdin
        self._group = guard.pid
        try:
            yield guard.pid
        finally:
            self.kill()
            self._group = None
            with trio.CancelScope(shield=True):
                await guard.stdin.aclose()
                await guard.wait()

    async def _spawn(self, group: int) -> trio.Process:
        inherited = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ}
        process = await trio.lowlevel.open_process(
            self._command,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env={**inherited, **self._spec.env},
            process_group=group,
        )
        self.pid = process.pid
        return process

    async def _insist(self, process: trio.Process) -> None:
        """Wait for a child whose stdin has closed, with less patience at each step."""
        for signum in (signal.SIGTERM, signal.SIGKILL):
            with trio.move_on_after(STOP_STEP_SECONDS):
                await process.wait()
                return
            self.kill(signum)
        process.kill()  # in case it left its group

    async def _reap(self, process: trio.Process) -> None:
        assert process.stdout and process.stderr
        with trio.CancelScope(shield=True) as last_output:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._read_stderr, process.stderr)
                self.exit_code = await process.wait()
                self.kill()
                # A descendant that left the group could hold the pipes open for ever.
                last_output.relative_deadline = _LAST_OUTPUT_SECONDS
        try:
            await trio.sleep(_LAST_OUTPUT_SECONDS)
        finally:
            await trio.aclose_forcefully(process.stdout)

    async def _read_stderr(self, stderr: trio.abc.ReceiveStream) -> None:
        splitter = LineSplitter(_STDERR_BYTES)
        async with stderr:
            async for data in stderr:
                self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
                for line in splitter.feed(data):
                    text = line.head + b" ..." if isinstance(line, BadLine) else line
                    self._on_stderr(text.decode(errors="replace").rstrip())
