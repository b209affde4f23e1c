"""How a browser comes to stand for a token: a one-time code, and then a cookie.

Both are random, and live in this process's memory alone.
"""

import secrets
import time

from msgspec import Struct

from pondpool.contract.scope import EVERYTHING, Scope

CODE_SECONDS = 3600

_MOST_KEPT = 256


class Pass(Struct, frozen=True):
    """What a code or a cookie stands for. It is void once the service no longer takes its token."""

    token: bytes
    within: Scope = EVERYTHING
    """It narrows the token's own scope."""


class Passes:
    """The codes that are still unused, and the cookies that were given out."""

    def __init__(self) -> None:
        self._codes: dict[str, tuple[Pass, float]] = {}
        self._cookies: dict[str, Pass] = {}

    def new_code(self, granted: Pass) -> str:
        code = secrets.token_urlsafe(24)
        self._codes[code] = granted, time.time() + CODE_SECONDS
        if len(self._codes) > _MOST_KEPT:
            del self._codes[next(iter(self._codes))]
        return code

    def redeem(self, code: str) -> Pass | None:
        granted, expiry = self._codes.pop(code, (None, 0.0))
        return granted if time.time() < expiry else None

    def new_cookie(self, granted: Pass) -> str:
        """Browsers with the same pass share a cookie, so that no one can crowd the others out."""
        known = (cookie for cookie, each in self._cookies.items() if each == granted)
        cookie = next(known, None) or secrets.token_urlsafe(32)
        self._cookies[cookie] = granted
        return cookie

    def behind(self, cookie: str) -> Pass | None:
        return self._cookies.get(cookie)
