"""What must hold of every parser, whatever it is fed. The tests and the fuzzer share it."""

import copy

import msgspec

from pondpool.harnesses import load_harness
from pondpool.harnesses.base import BrokenRecord
from pondpool.harnesses.events import Message

ODD_VALUES = [
    None,
    True,
    -1,
    10**30,
    1e308,
    float("nan"),
    "",
    "\0",
    "\ud83d",
    [],
    [[None]],
    {},
    {"": {}},
]


def places(value, path=()):
    children = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in children:
        yield (*path, key)
        if isinstance(child, dict | list):
            yield from places(child, (*path, key))


def changed(entries, path, value):
    entries = list(entries)
    entries[path[0]] = copy.deepcopy(entries[path[0]])
    holder = entries
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return entries


def events(harness, records, stream="", *, resuming=False):
    """Each record's events, or why it is broken. `resuming` takes a new parser for each record."""
    parser, found = load_harness(harness).parser("s1", stream, None), []
    for record in records:
        if resuming:
            parser = load_harness(harness).parser("s1", stream, parser.state())
        try:
            found.append(list(parser.feed(record)))
        except BrokenRecord as error:
            found.append(str(error))
    return found


def check(harness, records, stream=""):
    found = events(harness, records, stream)
    assert events(harness, records, stream, resuming=True) == found
    for event in (event for some in found if isinstance(some, list) for event in some):
        # This fails on a wrong type, a lone surrogate, and a number that SQLite cannot hold.
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event
        if isinstance(event, Message):
            assert event.message_id
            assert 0 <= event.timestamp < 253_402_300_800_000
