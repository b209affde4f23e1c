"""What one pondpool adds to a call when the server at its URL is another pondpool."""

import msgspec
from msgspec.structs import replace

from pondpool.contract.errors import RecallError
from pondpool.contract.requests import Request, SearchRequest, SqlRequest
from pondpool.contract.scope import Scope

RELAY_META = "pondpool/relay"
"""In a call's `_meta`, a `Relay`. In its result's, the answer's rows."""


class Relay(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """None of this widens what the connection may see."""

    scope: Scope
    may_export: bool = False
    all_rows: bool = False
    asking_session: str | None = None
    asking_key: str | None = None

    @classmethod
    def parse(cls, value: object) -> "Relay":
        try:
            return msgspec.convert(value, cls)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise RecallError(
                "forbidden", f'_meta["{RELAY_META}"] is unreadable: {error}'
            ) from None

    def adjust(self, request: Request) -> Request:
        match request:
            case SearchRequest():
                return replace(
                    request, asking_session=self.asking_session, asking_key=self.asking_key
                )
            case SqlRequest():
                is_operator = request.may_export and self.may_export
                max_rows = None if is_operator and self.all_rows else request.max_rows
                return replace(request, may_export=is_operator, max_rows=max_rows)
        return request
