"""Turn a session that changes in place, as in a database, into a log that only grows.

The log has four kinds of record:

    {"type": "head", "id": KEY, "item": {…}}       what describes the session
    {"type": "item", "id": KEY, "item": {…}}       a message; again whenever it changes
    {"type": "removed", "ids": [KEY, …]}           the source no longer has these
    {"type": "abandoned", "first": KEY, "runs": [{"first": KEY, "until": KEY}, …]}
                                                   all that is now removed or rewound
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from hashlib import blake2b
from itertools import groupby
from pathlib import Path

import msgspec

from pondpool.harnesses.base import Rows, RowStream
from pondpool.harnesses.events import Facts
from pondpool.harnesses.values import embedded, sequence, string

Keyed = tuple[str, bytes]
"""A record, after the key under which its later versions come."""

_NO_MESSAGE = "#"
"""The start of every key that is not a message's."""
HEAD, UNREADABLE, _ABANDONED = (_NO_MESSAGE + key for key in ("head", "unreadable", "abandoned"))
_GONE = ""
_encode = msgspec.json.encode


def head(value: object, key: str = "head") -> Keyed:
    return _NO_MESSAGE + key, _encode({"type": "head", "id": _NO_MESSAGE + key, "item": value})


def item(key: str, value: object) -> Keyed:
    return key, _encode({"type": "item", "id": key, "item": value})


def abandoned(keys: Iterable[str]) -> Keyed:
    """Name the messages that the source still holds, though the user has gone back on them."""
    return _ABANDONED, _encode(list(keys))


def distinct(keys: Iterable[str]) -> Iterator[str]:
    """Number the repeats, so that no message takes another's place."""
    seen: Counter[str] = Counter()
    for key in keys:
        yield f"{key}~{seen[key]}" if seen[key] else key
        seen[key] += 1


def snapshot_stream(
    session_id: str,
    name: str,
    facts: Facts,
    location: Path,
    stamp: str,
    load: Callable[[], Iterable[Keyed]],
) -> RowStream:
    """`load` gives the session as it is now, and is called only when `stamp` has changed."""
    read = partial(changes, stamp, load)
    return RowStream(
        session_id=session_id,
        name=name,
        facts=facts,
        precedence=1,
        location=str(location),
        read=read,
    )


def changes(stamp: str, load: Callable[[], Iterable[Keyed]], cursor: str | None) -> Rows:
    last_stamp, _, saved = (cursor or "").rpartition("\n")
    if cursor and last_stamp == stamp:
        return Rows((), cursor)
    before = msgspec.json.decode(saved or "{}", type=dict[str, str])
    records = dict(load())
    # The cursor keeps every key that was ever seen, in the order that the catalog has them.
    now = before.copy() if UNREADABLE in records else dict.fromkeys(before, _GONE)
    rewound = msgspec.json.decode(records.pop(_ABANDONED, b"[]"), type=set[str])
    now |= {key: _hash(record) for key, record in records.items()}
    messages = [key for key in now if not key.startswith(_NO_MESSAGE)]
    runs = _dead_runs([(key, now[key] != _GONE and key not in rewound) for key in messages])
    if (runs or _ABANDONED in before) and UNREADABLE not in records:
        records[_ABANDONED] = _encode({"type": "abandoned", "first": messages[0], "runs": runs})
        now[_ABANDONED] = _hash(records[_ABANDONED])
    log = [record for key, record in records.items() if before.get(key) != now[key]]
    if removed := [key for key in before if before[key] != _GONE == now[key]]:
        log.insert(0, _encode({"type": "removed", "ids": removed}))
    return Rows(log, f"{stamp}\n{_encode(now).decode()}")


def replay(log: Iterable[bytes]) -> dict[str, bytes]:
    """Give the latest record of each key that was not removed."""
    latest: dict[str, bytes] = {}
    for record in log:
        entry = embedded(record)
        for key in sequence(entry.get("ids")):
            latest.pop(key, None)
        if "item" in entry:
            latest[string(entry.get("id"))] = record
    return latest


def _hash(record: bytes) -> str:
    return blake2b(record, digest_size=5).hexdigest()


def _dead_runs(is_live: Sequence[tuple[str, bool]]) -> list[dict[str, str | None]]:
    """Give the first key of each run that is not live, with the key that follows the run."""
    starts = [next(run) for _, run in groupby(is_live, lambda pair: pair[1])]
    ends = [*(key for key, _ in starts[1:]), None]
    pairs = zip(starts, ends, strict=False)
    return [{"first": key, "until": until} for (key, live), until in pairs if not live]
