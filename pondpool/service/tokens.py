"""Bearer tokens, and what each one grants."""

import hmac
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from pondpool.config import Config, ConfigError
from pondpool.config.settings import Token
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.files import NotUtf8, create_once, read_text
from pondpool.policy.scope import operator_scope

VARIABLE = "PONDPOOL_TOKEN"

_MAIN = "the main token"


class Grant(Struct, frozen=True):
    """What one token allows."""

    name: str
    scope: Scope | None
    """None: no tool at all."""

    @property
    def sees_metrics(self) -> bool:
        """They count the whole archive, so they are not for a token with a scope."""
        return self.scope in (None, EVERYTHING)


class Tokens:
    """The secrets that a service accepts."""

    def __init__(self, known: Sequence[tuple[bytes, Grant]] = ()) -> None:
        self._known = known

    @classmethod
    def load(cls, config: Config) -> "Tokens":
        known: dict[bytes, Grant] = {}
        for secret, grant in _secrets(config):
            if twin := known.get(secret):
                raise ConfigError(
                    f"{twin.name} and {grant.name} have one secret; give each its own"
                )
            known[secret] = grant
        return cls(list(known.items()))

    def grant_for(self, presented: bytes) -> Grant | None:
        """Every secret is compared, each in constant time."""
        matches = [grant for secret, grant in self._known if hmac.compare_digest(presented, secret)]
        return matches[0] if matches else None

    def secret_of(self, name: str | None) -> bytes:
        """The secret of an entry of `serve.tokens`, or else the main one. It must reach tools."""
        for secret, grant in self._known:
            if grant.name == (_MAIN if name is None else f"serve.tokens.{name}"):
                if grant.scope is None:
                    raise ConfigError(f"{grant.name} is for /metrics alone")
                return secret
        raise ConfigError(f"there is no serve.tokens.{name}; add it to the config, and reload")


def main_token_place(config: Config) -> str:
    return f"${VARIABLE}" if os.environ.get(VARIABLE) else str(config.places.state / "token")


def _secrets(config: Config) -> Iterator[tuple[bytes, Grant]]:
    main = Grant(_MAIN, EVERYTHING)
    if given := os.environ.get(VARIABLE):
        yield _checked(os.fsencode(given), VARIABLE), main
    else:
        yield _read(_generated(config.places.state / "token")), main
    for name, token in config.serve.tokens.items():
        grant = _grant(f"serve.tokens.{name}", token)
        yield _read(token.file or _generated(config.places.state / "tokens" / name)), grant


def _grant(name: str, token: Token) -> Grant:
    scope = operator_scope(agent=token.agent, project=token.project, sources=token.sources)
    if token.metrics_only and scope != EVERYTHING:
        raise ConfigError(f"{name} has both metrics_only and a scope; make it two tokens")
    return Grant(name, None if token.metrics_only else scope)


def _generated(path: Path) -> Path:
    if not path.exists():
        create_once(path, f"{os.urandom(32).hex()}\n".encode())
    return path


def _read(path: Path) -> bytes:
    try:
        return _checked(read_text(path).encode(), str(path))
    except OSError as error:
        raise ConfigError(f"cannot read the token in {path}: {error.strerror}") from None
    except NotUtf8 as error:
        raise ConfigError(str(error)) from None


def _checked(secret: bytes, origin: str) -> bytes:
    if not re.fullmatch(rb"[!-~]{1,1024}", secret := secret.strip()):
        raise ConfigError(f"{origin} must hold one token: printable ASCII, with no spaces")
    return secret
