"""Read `openclaw.json`. Only the host's own CLI ever writes it.

`openclaw config get` takes seconds for each key, and masks the headers that must be carried over.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pondpool.config import ConfigError
from pondpool.files import NotUtf8, read_text
from pondpool.registry.roots import named_folder, openclaw_folder

Table = dict[str, Any]
Place = tuple[str | int, ...]

_MAX_INCLUDE_DEPTH = 10


def config_file(environ: Mapping[str, str]) -> Path:
    given = named_folder(environ, "OPENCLAW_CONFIG_PATH")
    return given or openclaw_folder(environ) / "openclaw.json"


def read(path: Path) -> Table:
    """With includes resolved, and `${NAME}` left as it is. A missing file is an empty config."""
    config = _load(path, 0) if path.exists() else {}
    if not isinstance(config, dict):
        raise ConfigError(f"{path} must hold an object; run `openclaw doctor`")
    return config


def at(config: object, *place: str | int) -> Any:
    """The value there, or None."""
    for step in place:
        if isinstance(config, dict):
            config = config.get(step)
        elif isinstance(config, list) and isinstance(step, int) and step < len(config):
            config = config[step]
        else:
            return None
    return config


def table_at(config: object, *place: str | int) -> Table:
    found = at(config, *place)
    return found if isinstance(found, dict) else {}


def list_at(config: object, *place: str | int) -> list[Any]:
    found = at(config, *place)
    return found if isinstance(found, list) else []


def spell(place: Place) -> str:
    """As `openclaw config set` takes it."""
    return "".join(
        f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{json.dumps(step)}]"
        for step in place
    ).removeprefix(".")


def merge(base: Any, over: Any) -> Any:
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: merge(base.get(key), value) for key, value in over.items()}
    return base + over if isinstance(base, list) and isinstance(over, list) else over


def _load(path: Path, depth: int) -> Any:
    if depth > _MAX_INCLUDE_DEPTH:
        raise ConfigError(f"{path}: includes nest too deep, or in a circle; run `openclaw doctor`")
    try:
        text = read_text(path)
        return _include(_parse(text) if text.strip() else {}, path.parent, depth)
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except NotUtf8 as error:
        raise ConfigError(str(error)) from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid JSON5: {error}; run `openclaw doctor`") from None


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        import json5

        return json5.loads(text)


def _include(value: Any, folder: Path, depth: int) -> Any:
    if isinstance(value, list):
        return [_include(item, folder, depth) for item in value]
    if not isinstance(value, dict):
        return value
    own = {key: _include(item, folder, depth) for key, item in value.items()}
    names = own.pop("$include", [])
    merged: Any = {}
    for name in names if isinstance(names, list) else [names]:
        merged = merge(merged, _load(folder / str(name), depth + 1))
    return merge(merged, own) if own else merged
