"""How the service is doing, from the figures that `/metrics` and `pondpool top` have too."""

import json
import os
import subprocess
import sys

import msgspec
import trio
from starlette.responses import Response

from pondpool.contract.errors import RecallError
from pondpool.files import well_formed
from pondpool.health.figures import quantile
from pondpool.policy.redaction import Redactor
from pondpool.recall.masking import redact_row
from pondpool.web.visitor import Visitor

_DOCTOR = (sys.executable, "-P", "-m", "pondpool", "doctor", "--json")
_DOCTOR_SECONDS = 120
_ONE_DOCTOR = trio.Lock()


class _Finding(msgspec.Struct, frozen=True):
    """A line of `pondpool doctor --json`."""

    check: str
    level: str
    message: str
    fix: str | None


class _Report(msgspec.Struct, frozen=True):
    """What `pondpool doctor --json` prints."""

    findings: tuple[_Finding, ...]


async def page(visitor: Visitor) -> Response:
    _require_all(visitor)
    running = redact_row(visitor.service.describe(), _redactor(visitor).redact)
    synced = [source.last_sync for source in running.archive.sources if source.last_sync]
    return await visitor.page(
        "health.html",
        running=running,
        latency=[quantile(share, running.durations) for share in (0.5, 0.99)],
        synced=max(synced, default=None),
    )


async def doctor(visitor: Visitor) -> Response:
    """It runs as a process of its own: its checks load the engine, and may load a model."""
    _require_all(visitor)
    environment = os.environ | visitor.service.recall.config.environment
    findings: tuple[_Finding, ...] = ()
    async with _ONE_DOCTOR:
        with trio.move_on_after(_DOCTOR_SECONDS):
            done = await trio.run_process(
                _DOCTOR,
                env=environment,
                capture_stdout=True,
                stderr=subprocess.DEVNULL,
                check=False,
            )
            if (
                done.stdout
            ):  # an odd byte in a path comes as a lone surrogate, which msgspec refuses
                findings = msgspec.convert(json.loads(done.stdout), _Report).findings
    if not findings:
        raise RecallError("unavailable", "`pondpool doctor` did not finish; run it in a shell")
    redact = _redactor(visitor).redact
    masked = redact_row(findings, lambda text: redact(well_formed(text)))
    return await visitor.page("doctor.html", findings=masked)


def _require_all(visitor: Visitor) -> None:
    if not visitor.sees_all:
        raise RecallError("forbidden", "health counts the whole archive, and this link has a scope")


def _redactor(visitor: Visitor) -> Redactor:
    return Redactor(visitor.service.recall.config.redaction.patterns)
