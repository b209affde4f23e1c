"""One call, on its way through the pool."""

from collections.abc import Hashable, Mapping
from typing import Any

import attrs

CALL_TOOL = "tools/call"
READ_RESOURCE = "resources/read"


@attrs.define(eq=False)
class Call:
    method: str
    params: Mapping[str, Any] = attrs.field(repr=False)
    caller: Hashable = attrs.field(repr=False)
    timeout: float = attrs.field(validator=attrs.validators.gt(0))
    replayed: bool = False
    interruptions: int = 0  # deaths of a worker that this call may have caused

    @property
    def tool(self) -> str:
        return str(self.params["name"]) if self.method == CALL_TOOL else self.method

    @property
    def runs_alone(self) -> bool:
        return self.interruptions >= 2
