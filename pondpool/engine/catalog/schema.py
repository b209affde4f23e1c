"""Which catalog this is."""

from pathlib import Path

from pondpool.engine.archive.database import Layout

LAYOUT = Layout(
    name="catalog",
    format=4,
    application_id=int.from_bytes(b"ppCA"),
    schema=Path(__file__).with_name("schema.sql"),
    cache_kib=32_768,
)

UNREPORTED_DAMAGE = "unreported damage"
"""In `meta` from when a damaged block is passed over, until `verify` mends or names it."""

DERIVATION = 3
"""Raise it when the same records would now give other rows: every catalog is then built anew."""
