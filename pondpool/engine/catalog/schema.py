"""The catalog's format, and the check of whether a catalog on disk can be kept."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pondpool import __version__
from pondpool.contract.errors import RecallError
from pondpool.engine.archive.database import Layout
from pondpool.engine.archive.store import Archive

LAYOUT = Layout(
    name="catalog",
    format=8,
    application_id=int.from_bytes(b"ppCA"),
    schema=Path(__file__).with_name("schema.sql"),
    cache_kib=32_768,
)

UNREPORTED_DAMAGE = "unreported damage"
"""This key is in `meta` once a damaged block is skipped, until `verify` mends or reports it."""

DERIVATION = 8
"""Raise this when the same records would now give other rows. Every catalog is then rebuilt."""


def stamp(archive: Archive, redaction: str) -> dict[str, str | int]:
    return {"archive": archive.meta("identity"), "derivation": DERIVATION, "redaction": redaction}


def fits(meta: Mapping[str, Any], archive: Archive, redaction: str) -> bool:
    """Whether a catalog was derived from this archive, by these parsers, under these patterns.

    An older pondpool never rebuilds a newer one's catalog, or the two would take turns.
    """
    if all(meta.get(name) == value for name, value in stamp(archive, redaction).items()):
        return bool(meta["revision"] <= archive.revision)  # or an old copy was put back
    release = meta.get("release", "")
    if (meta.get("derivation", 0), _numbers(release)) > (DERIVATION, _numbers(__version__)):
        raise RecallError(
            "unavailable",
            f"a newer pondpool ({release}) keeps the catalog beside {archive.path}, so this one"
            " writes nothing; upgrade it, or go back with `pondpool verify --rebuild`",
        )
    return False


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:3]]
