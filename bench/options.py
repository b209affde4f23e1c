"""Command-line options that the benchmarks share."""

import re
from pathlib import Path

import click

_SCALES = {"": 1, "k": 1000, "m": 1_000_000}


class _Count(click.ParamType[int]):
    """A positive whole number, which may be written as `100k` or `1M`."""

    name = "count"

    def convert(
        self, value: object, param: click.Parameter | None, ctx: click.Context | None
    ) -> int:
        if not (found := re.fullmatch(r"([1-9][0-9]*)([km]?)", str(value).lower())):
            self.fail(f"{value!r} is not a count such as 3000, 100k or 1M", param, ctx)
        return int(found[1]) * _SCALES[found[2]]


COUNT = _Count()
POSITIVE = click.FloatRange(min=0, min_open=True)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)

out_option = click.option(
    "--out", type=FOLDER, default="bench/results", show_default=True, help="For JSON and plots."
)


def abbreviate(count: int) -> str:
    for suffix, scale in (("M", 1_000_000), ("k", 1000)):
        if count % scale == 0:
            return f"{count // scale}{suffix}"
    return f"{count:,}"
