"""How to run the workers of one role."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
from attrs.validators import ge, gt, le, optional

if TYPE_CHECKING:
    from .link import Connect


def _argv(command: Sequence[str]) -> tuple[str, ...]:
    if isinstance(command, str):
        raise TypeError(f"a command is a list of arguments, not the string {command!r}")
    return tuple(command)


@attrs.frozen(kw_only=True)
class WorkerSpec:
    """One role's workers. Give exactly one of `command`, `url` and `connect`."""

    role: str = attrs.field(kw_only=False)

    # A child process that speaks MCP on its stdin and stdout.
    command: tuple[str, ...] = attrs.field(default=(), converter=_argv)
    # What workers beyond the first `min_workers` run, if that differs.
    extra_command: tuple[str, ...] = attrs.field(default=(), converter=_argv)
    # Added to HOME, PATH and the few other variables that a child inherits.
    env: Mapping[str, str] = attrs.field(factory=dict, repr=False)
    nice: int = attrs.field(default=0, validator=[ge(0), le(19)])
    max_rss_bytes: int | None = attrs.field(default=None, validator=optional(gt(0)))
    max_line_bytes: int = attrs.field(default=16 << 20, validator=gt(0))

    # A streamable HTTP endpoint.
    url: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, repr=False)

    # Any other transport.
    connect: Connect | None = None

    min_workers: int = attrs.field(default=1, validator=ge(0))
    max_workers: int = attrs.field(default=1, validator=ge(1))
    calls_per_worker: int = attrs.field(default=8, validator=ge(1))
    idle_seconds: float = attrs.field(default=60.0, validator=ge(0))
    # How long a worker may stay silent before it is pinged, and then before it is replaced.
    ping_seconds: float = attrs.field(default=15.0, validator=gt(0))

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.command, self.url, self.connect))) != 1:
            raise ValueError(f"role {self.role!r} needs exactly one of command, url and connect")
        if self.min_workers > self.max_workers:
            raise ValueError(f"role {self.role!r} has min_workers above max_workers")
