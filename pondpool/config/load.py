"""Merge the file, `PONDPOOL_*` variables and flags into one `Config`, and hand it to workers."""

import json
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from pondpool.config.exclusions import expanded
from pondpool.config.places import Places
from pondpool.config.settings import Config, Pond, Serve, Settings
from pondpool.files import NotUtf8, home_folder, read_text
from pondpool.registry import VARIABLES

Table = dict[str, Any]

_PASSED_ON = re.compile(
    r"HOME|LOGNAME|USER|PATH|TZ|TMPDIR|LANG|LC_ALL|RUST_LOG|XDG_\w+|POND_\w+|PYTHONPATH|"
    + "|".join(VARIABLES)
)
_CLOUD = re.compile(
    r"(AWS|GOOGLE|AZURE|SSL_CERT)_\w+|SERVICE_ACCOUNT|IDENTITY_(ENDPOINT|HEADER)|MSI_ENDPOINT"
    r"|(?i:(HTTPS?|NO)_PROXY)"
)
_HANDED_OVER = "PONDPOOL_WORKER_CONFIG"


class ConfigError(Exception):
    """The settings cannot be used. The message names the cause and the fix."""


def load_config(
    overrides: Mapping[str, Any] | None = None,
    *,
    file: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> Config:
    """`overrides` (shaped like the file) beat `PONDPOOL_*` variables, which beat the file."""
    environ = os.environ if environ is None else environ
    places = Places.find(environ)
    if file is not None:
        if not file.exists():
            raise ConfigError(f"{file} does not exist; check the path")
        places = structs.replace(places, config_file=file.absolute())

    def as_path(kind: type, value: object) -> Path:
        if kind is not Path or not isinstance(value, str | Path):
            raise TypeError("Expected a path")
        given = Path(value)
        if given.parts[:1] == ("~",):
            return home_folder(environ).joinpath(*given.parts[1:])
        return places.config_file.parent / given

    merged: Table = {}
    layers = [
        (str(places.config_file), _read_file(places.config_file)),
        *_read_variables(environ),
        ("the given options", dict(overrides or {})),
    ]
    after_each = []
    for origin, layer in layers:
        merged = _merge(merged, layer)
        try:  # after each layer, so that the error names the one at fault
            settings = msgspec.convert(merged, Settings, strict=False, dec_hook=as_path)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{origin}: {_explain(str(error))}") from None
        after_each.append(settings)
    try:
        entries = settings.archive.exclude_projects
        patterns = tuple(pattern for entry in entries for pattern in expanded(entry, environ))
    except ValueError as error:
        raise ConfigError(f"archive.exclude_projects: {error}") from None
    archive = structs.replace(settings.archive, exclude_projects=patterns)
    settings = structs.replace(settings, archive=archive)
    environment = {name: value for name, value in environ.items() if _PASSED_ON.fullmatch(name)}
    return Config(
        **structs.asdict(settings),
        places=places,
        environment=environment,
        cloud={name: value for name, value in environ.items() if _CLOUD.fullmatch(name)},
        listed_patterns=after_each[0].redaction.patterns,
    )


def worker_environment(config: Config) -> dict[str, str]:
    """Hand a worker its settings, less credentials. Other users could read them in its argv."""
    environment = {
        name: value for name, value in config.environment.items() if not name.startswith("POND_")
    }
    bare = structs.replace(config, pond=Pond(), serve=Serve(), environment=environment, cloud={})
    # The standard library's JSON, because it can carry a path that is not UTF-8.
    handed = json.dumps(msgspec.to_builtins(bare, enc_hook=str))
    # A worker must spell file names as we do, whatever its locale would make of them.
    is_utf8 = sys.getfilesystemencoding() == "utf-8"
    return {**environment, "PYTHONUTF8": str(int(is_utf8)), _HANDED_OVER: handed}


def worker_config(environ: Mapping[str, str]) -> Config:
    return msgspec.convert(
        json.loads(environ[_HANDED_OVER]), Config, dec_hook=lambda _, path: Path(path)
    )


def _read_file(path: Path) -> Table:
    try:
        return tomllib.loads(re.sub(r"\r\n?", "\n", read_text(path)))
    except FileNotFoundError:
        return {}
    except NotADirectoryError:
        raise ConfigError(f"{path.parent} is no folder; move it, or set PONDPOOL_HOME") from None
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None
    except NotUtf8 as error:
        raise ConfigError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path} is not valid TOML: {error}") from None


def _read_variables(environ: Mapping[str, str]) -> Iterator[tuple[str, Table]]:
    for key, default in _keys(Settings()):
        name = "_".join(("pondpool", *key)).upper()
        if not (text := environ.get(name)):
            continue
        value: Any = text
        if isinstance(default, tuple) and not text.startswith("["):
            value = [item.strip() for item in text.split(",")]
        elif isinstance(default, tuple | dict):
            try:
                value = msgspec.json.decode(text)
            except msgspec.DecodeError as error:
                raise ConfigError(f"{name} must hold JSON: {error}") from None
        for part in reversed(key):
            value = {part: value}
        yield name, value


def _keys(section: msgspec.Struct) -> Iterator[tuple[tuple[str, ...], object]]:
    for name, default in structs.asdict(section).items():
        if isinstance(default, msgspec.Struct):
            yield from (((name, *key), inner) for key, inner in _keys(default))
        else:
            yield (name,), default


def _merge(base: Table, over: Mapping[str, Any]) -> Table:
    merged = dict(base)
    for key, value in over.items():
        below = merged.get(key)
        both_tables = isinstance(below, dict) and isinstance(value, Mapping)
        merged[key] = _merge(merged[key], value) if both_tables else value
    return merged


def _explain(complaint: str) -> str:
    problem, _, place = complaint.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        from difflib import get_close_matches

        key = f"{place}.{unknown[1]}".lstrip(".")
        close = get_close_matches(key, [".".join(known) for known, _ in _keys(Settings())], n=1)
        fix = f"did you mean {close[0]!r}?" if close else "docs/configuration.md lists the keys"
        return f"unknown key {key!r}; {fix}"
    return f"{place or 'a value'} is wrong: {problem}; see docs/configuration.md"
