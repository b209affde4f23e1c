"""Tell systemd that we are ready, alive or stopping. Without systemd, do nothing."""

import os
import socket
from contextlib import suppress

import trio


def notify(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.setblocking(False)
            manager.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


async def report_until(stopping: trio.Event) -> None:
    """The beat comes from the event loop itself, so a stuck loop gets the service restarted."""
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    beat = int(microseconds) / 3e6 if microseconds.isdecimal() and int(microseconds) else None
    notify("READY=1")
    while beat and not stopping.is_set():
        notify("WATCHDOG=1")
        with trio.move_on_after(beat):
            await stopping.wait()
    await stopping.wait()
    notify("STOPPING=1")
