"""One call, on its way through the pool."""

from collections.abc import Hashable, Mapping
from typing import Any

import attrs


@attrs.define(eq=False)
class Call:
    tool: str
    arguments: Mapping[str, Any] = attrs.field(repr=False)
    meta: Mapping[str, Any] | None = attrs.field(repr=False)
    caller: Hashable = attrs.field(repr=False)
    timeout: float
    replayed: bool = False
    interruptions: int = 0  # deaths of a worker that this call may have caused

    @property
    def runs_alone(self) -> bool:
        return self.interruptions >= 2
