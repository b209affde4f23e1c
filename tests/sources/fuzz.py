"""Fuzz the parsers: `python -m tests.sources.fuzz -max_total_time=60`. It needs atheris."""

import json
import random
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["pondpool.harnesses"]):
    from pondpool.harnesses import load_harness
    from tests.sources import homes
    from tests.sources.invariants import ODD_VALUES, changed, check, places
    from tests.sources.reading import lines
    from tests.sources.samples import SESSIONS

    SAMPLES = {(harness, ""): entries for harness, entries in SESSIONS.items()}
    for harness in homes.WRITERS:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "home").mkdir()
            found = homes.records(Path(folder, "home"), harness)
        SAMPLES |= {(harness, stream): entries for stream, entries in found.items()}
    for harness in SESSIONS:
        load_harness(harness)  # here, so that its code is instrumented

NAMES = list(SAMPLES)
SEEDS = [b"\n".join([bytes([48 + n]), *lines(SAMPLES[name])]) for n, name in enumerate(NAMES)]


def value_at(entries, path):
    for key in path:
        entries = entries[key]
    return entries


FIELDS = [
    (path[-1], value_at(entries, path)) for entries in SAMPLES.values() for path in places(entries)
]


def mutate(data, max_size, seed):
    """Mutating bytes seldom leaves JSON, so most mutations are of one value."""
    dice = random.Random(seed)
    records = (
        data if data.count(b"\n") > 1 and dice.random() > 0.02 else dice.choice(SEEDS)
    ).split(b"\n")
    line = dice.randrange(1, len(records))
    try:
        entries = [json.loads(records[line])]
        path = dice.choice(list(places(entries)))
        value = new_value(dice, value_at(entries, path))
        [records[line]] = lines(changed(entries, path, value))
    except (ValueError, TypeError, RecursionError):
        del records[line]
    if dice.random() < 0.2:
        records.insert(line, atheris.Mutate(dice.choice(records) or b"{}", 2000))
    return b"\n".join(records)[:max_size]


def new_value(dice, old):
    if isinstance(old, str) and dice.random() < 0.7:
        grown = atheris.Mutate(old.encode(errors="replace") or b" ", len(old) * 4 + 40)
        return grown.decode(errors="surrogateescape")
    key, value = dice.choice(FIELDS)
    if isinstance(old, dict) and dice.random() < 0.7:
        return old | {key: value}
    return dice.choice([value, *ODD_VALUES])


def run(data):
    if data:
        harness, stream = NAMES[(data[0] - 48) % len(NAMES)]
        check(harness, data.split(b"\n")[1:], stream)


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-max_len=8192", "-len_control=0"], run, custom_mutator=mutate)
    atheris.Fuzz()
