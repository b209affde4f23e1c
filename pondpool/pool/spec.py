"""How to run the workers of one role."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

import attrs
from attrs.validators import ge, gt, le, optional

# What every transport of the MCP SDK yields: a stream to read messages from, and one to write to.
Streams = tuple[Any, Any]
Connect = Callable[[], AbstractAsyncContextManager[Streams]]


def _argv(command: Sequence[str]) -> tuple[str, ...]:
    if isinstance(command, str):
        raise TypeError(f"a command is a list of arguments, not the string {command!r}")
    return tuple(command)


def _headers(headers: Mapping[str, str]) -> dict[str, str]:
    # Checked here because the HTTP client's own complaint would quote the value.
    for name, value in headers.items():
        if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
            raise ValueError("a header's name has a character that HTTP does not allow")
        if not re.fullmatch(r"[\t -~]*", value.strip()):
            raise ValueError(f"the header {name} has a character that HTTP does not allow")
    return {name: value.strip() for name, value in headers.items()}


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
    # It applies once the child has shaken hands, which on a busy machine a nice one never would.
    nice: int = attrs.field(default=0, validator=[ge(0), le(19)])
    max_rss_bytes: int | None = attrs.field(default=None, validator=optional(gt(0)))
    # A child that has a call, and uses no CPU for this long, is replaced.
    stall_seconds: float | None = attrs.field(default=None, validator=optional(gt(0)))
    max_line_bytes: int = attrs.field(default=16 << 20, validator=gt(0))

    # A streamable HTTP endpoint.
    url: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, converter=_headers, repr=False)

    # Any other transport, in the SDK's form.
    connect: Connect | None = None

    min_workers: int = attrs.field(default=1, validator=ge(0))
    max_workers: int = attrs.field(default=1, validator=ge(1))
    calls_per_worker: int = attrs.field(default=8, validator=ge(1))
    idle_seconds: float = attrs.field(default=60.0, validator=ge(0))
    # How long a worker may be silent before it is pinged, and how long it has to answer.
    ping_seconds: float = attrs.field(default=5.0, validator=gt(0))
    # If not, a missed ping counts only while it has no call.
    answers_pings_while_busy: bool = False

    def __attrs_post_init__(self) -> None:
        if sum(map(bool, (self.command, self.url, self.connect))) != 1:
            raise ValueError(f"role {self.role!r} needs exactly one of command, url and connect")
        if self.min_workers > self.max_workers:
            raise ValueError(f"role {self.role!r} has min_workers above max_workers")
