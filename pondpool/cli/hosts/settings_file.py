"""Change one value in another program's settings, leaving all else in the file as it is.

The file is edited, not the program's CLI called: editors and desktop apps come without one.
"""

import json
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from pondpool.cli.hosts import jsonc
from pondpool.cli.hosts.plan import failure, rewrite
from pondpool.files import NotUtf8, read_text


class Setting(NamedTuple):
    """A place in a JSON or TOML file. Each use reads the file afresh, as its owner writes too."""

    file: Path
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return ".".join(self.keys)

    def below(self, key: str) -> "Setting":
        return Setting(self.file, (*self.keys, key))

    def shown(self, value: object) -> str:
        return f"{self} = {json.dumps(value, ensure_ascii=False)}"

    def get(self, kind: type[Any]) -> Any:
        """The value, which must be of this kind, or None."""
        value = self._parse(self._read())
        for key in self.keys:
            if not isinstance(value, dict):
                raise failure(f"{self.file}: {key} cannot be set, for want of a table; mend it")
            if (value := value.get(key)) is None:
                return None
        if not isinstance(value, kind):
            raise failure(f"{self.file}: {self} is of the wrong type; mend it")
        return value

    def set(self, value: object) -> None:
        """None removes the value, and any table that this leaves empty."""
        text, keys = self._read(), self.keys
        expected = self._parse(text)
        while value is None and len(keys) > 1 and list(_table(expected, keys)) == [keys[-1]]:
            keys = keys[:-1]
        if value is None and keys[-1] not in _table(expected, keys):
            return
        _put(expected, keys, value)
        if self.file.suffix == ".toml":
            document = tomlkit.parse(text)  # which keeps the file's comments and layout
            _put(document, keys, value)
            text = tomlkit.dumps(document)
        else:
            text = jsonc.edited(text, keys, value)
        if self._parse(text) != expected:
            raise failure(f"{self.file} is laid out too unusually to edit; change it by hand")
        rewrite(self.file, text)

    def _read(self) -> str:
        try:
            return read_text(self.file)
        except FileNotFoundError:
            return ""
        except NotUtf8 as error:
            raise failure(str(error)) from None

    def _parse(self, text: str) -> Any:
        try:
            return tomllib.loads(text) if self.file.suffix == ".toml" else jsonc.loads(text)
        except (ValueError, RecursionError) as error:
            raise failure(f"{self.file} is not valid: {error}; mend it first") from None


def _table(document: Any, keys: tuple[str, ...]) -> Any:
    """The table that holds the last key. It is made if need be."""
    for key in keys[:-1]:
        document = document.setdefault(key, {})
    return document


def _put(document: Any, keys: tuple[str, ...], value: object) -> None:
    if value is None:
        del _table(document, keys)[keys[-1]]
    else:
        _table(document, keys)[keys[-1]] = value
