"""Wait for something that another process or task brings about."""

import time

import trio

_PAUSE_SECONDS = 0.03


def eventually(condition, seconds=150, what="the condition"):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(_PAUSE_SECONDS)
    return value


async def eventually_async(condition, seconds=60):
    """Poll as `eventually` does, on trio's clock."""
    with trio.fail_after(seconds):
        while not (value := condition()):
            await trio.sleep(_PAUSE_SECONDS)
    return value
