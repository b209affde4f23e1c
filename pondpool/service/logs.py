"""Logs: one line an event on stderr. Users' text can show only at the debug level."""

import json
import logging
import select
import sys
import traceback
from contextlib import suppress
from datetime import datetime
from typing import TextIO

from pondpool.config.settings import Log
from pondpool.pool import DialFailed, Event, Noise, WorkerExited, WorkerReady, WorkerStderr

logger = logging.getLogger("pondpool.workers")


def configure_logs(settings: Log) -> None:
    debug = settings.level == "debug"
    handler = _Handler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=settings.format == "json", debug=debug))
    # Libraries quote the requests that they reject.
    logging.basicConfig(
        handlers=[handler], level=logging.INFO if debug else logging.CRITICAL, force=True
    )
    logging.getLogger("pondpool").setLevel(settings.level.upper())
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a closed stderr is no reason to fail


def log_pool_event(event: Event) -> None:
    match event:
        case WorkerReady(role, slot, pid, seconds):
            logger.debug("%s %d (pid %s) ready in %.0f ms", role, slot, pid, seconds * 1000)
        case WorkerExited(role, slot, pid, reason, code):
            level = logging.WARNING if reason.is_restart and reason != "rolled" else logging.DEBUG
            logger.log(level, "%s %d (pid %s) ended: %s, exit %s", role, slot, pid, reason, code)
        case DialFailed(role, slot, error, _, tail, retry):
            # It has seen no call yet, so its output is safe to show.
            cause = f"{error}; its last output: {tail}" if tail else error
            logger.warning("%s %d did not start (retry in %.1f s): %s", role, slot, retry, cause)
        case Noise(role, slot, size):
            logger.debug("%s %d wrote %d bytes that are no message", role, slot, size)
        case WorkerStderr(role, slot, line):
            logger.debug("%s %d: %s", role, slot, line)


class _Handler(logging.StreamHandler[TextIO]):
    """Writes to stderr, and never waits for it."""

    def emit(self, record: logging.LogRecord) -> None:
        """Lose a line rather than stall every call on a client that never reads our stderr."""
        with suppress(OSError, ValueError):
            if select.select([], [self.stream], [], 0)[1]:
                super().emit(record)


class _Formatter(logging.Formatter):
    """Lays a record out as one line of text or JSON."""

    def __init__(self, *, as_json: bool, debug: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self._debug = debug

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created).astimezone().isoformat("T", "milliseconds")
        level, message, trace = record.levelname.lower(), record.getMessage(), ""
        if record.exc_info and (error := record.exc_info[1]):
            message += f" ({origin(error)})"
            trace = "\n" + self.formatException(record.exc_info) if self._debug else ""
        if self._as_json:
            fields = {"time": time, "level": level, "logger": record.name}
            return json.dumps(fields | {"message": message + trace})
        plain = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
        return f"{time} {level} {plain}{trace}"


def origin(error: BaseException) -> str:
    """Where an exception came from, without its message, which may quote a user."""
    frames = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" at {at.filename}:{at.lineno}" for at in frames)
