"""One call, on its way through the pool."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any

import attrs
from mcp.client.session import ClientSession

READ_RESOURCE = "resources/read"


@attrs.define(eq=False)
class Call:
    tool: str  # or READ_RESOURCE
    send: Callable[[ClientSession], Awaitable[Any]] = attrs.field(repr=False)
    caller: Hashable = attrs.field(repr=False)
    timeout: float = attrs.field(validator=attrs.validators.gt(0))
    replayed: bool = False
    interruptions: int = 0  # deaths of a worker that this call may have caused

    @property
    def runs_alone(self) -> bool:
        return self.interruptions >= 2
