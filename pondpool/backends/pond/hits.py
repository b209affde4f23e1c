"""Read the text of pond's search answers, or refuse to. Pure.

Stored text is printed unescaped, so it can imitate any marker. But the first line is pond's own,
and it counts the markers: where the count holds, none is an imitation.
"""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import cast

from msgspec import Struct

from pondpool.backends.pond import codec
from pondpool.backends.pond.directory import Entry
from pondpool.contract.rows import Role

_HEADING = re.compile(
    r"pond_search: (\d+) \w+ messages? \((\d+) searchable in scope\), "
    r"showing (\d+) hits? from (\d+) sessions?\."
)
_NOTHING = re.compile(
    r'pond_search: (?:no matches for "(?:[^"\\]|\\.)*" across (\d+) searchable|0 searchable'
    r"|the store has no searchable)"
)
_MARKER = re.compile(r"\n\n(?=--- (?:session )?\[\d+\] )")
_GROUP = re.compile(r"--- session \[\d+\] best \S+ \| (\d+)/(\d+) matched \| (.*) -{3,}")
_HIT = re.compile(
    r"--- \[\d+\] (\d\.\d\d) \| (user|assistant) \| (\d{4}-[\d-]{5} [\d:]{8}Z) \| (\S+) "
    r"\| (.*) -{3,}"
)
_OMISSION = re.compile(r"\n\.\.\. \d+ more match\(es\) in this session not shown \(char[^\n]*\Z")
_WINDOW = re.compile(r"\A\[\d+ chars before\] | \[\+\d+ more chars\]\Z")


class Found(Struct):
    """A matching message, before its snippet is cut."""

    message_id: str
    role: Role
    timestamp: int
    score: float
    text: str | None = None
    """All of it, unredacted. None where pond showed only a window on it."""


class Group(Struct):
    """The matches of one session."""

    entry: Entry
    found: list[Found]
    matched: int
    messages: int = 0


class Results(Struct):
    """The matches of a search, and how many messages it looked at."""

    groups: list[Group]
    matched: int
    searchable: int


def parse(text: str, sessions: Mapping[str, Entry]) -> Results | None:
    """None unless every marker is pond's own and names one of `sessions`."""
    if nothing := _NOTHING.match(text):
        return Results([], 0, int(nothing[1] or 0))
    heading = _HEADING.match(text)
    blocks = _MARKER.split(text.removesuffix("\n"))[1:]
    if heading is None or len(blocks) != int(heading[3]) + int(heading[4]):
        return None
    groups: list[Group] = []
    for block in blocks:
        marker, _, body = block.partition("\n")
        if (group := _GROUP.fullmatch(marker)) and (entry := _named(group[3], sessions)):
            groups.append(Group(entry, [], int(group[1]), int(group[2])))
        elif (hit := _HIT.fullmatch(marker)) and groups and hit[5] == _whose(groups[-1].entry):
            when = codec.milliseconds(datetime.fromisoformat(hit[3]))
            groups[-1].found.append(Found(hit[4], cast("Role", hit[2]), when, float(hit[1]), body))
        else:
            return None
    for each in groups:
        _trim(each)
    return Results(groups, int(heading[1]), int(heading[2]))


def _trim(group: Group) -> None:
    for found in group.found:
        text = found.text or ""
        if found is group.found[-1] and group.matched > len(group.found):
            text = _OMISSION.sub("", text)
        found.text = None if _WINDOW.search(text) else text


def _named(whose: str, sessions: Mapping[str, Entry]) -> Entry | None:
    entry = sessions.get(whose.rpartition(" | ")[2])
    return entry if entry and _whose(entry) == whose else None


def _whose(entry: Entry) -> str:
    return f"{entry.project} | {entry.source_agent} | {entry.session_id}"
