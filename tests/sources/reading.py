"""Read a harness's folder as sync would, with no archive in between."""

import io
import json
from dataclasses import dataclass, field

import msgspec
import zstandard

from pondpool.contract.reports import Problem
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import BrokenRecord, FileStream, SourceError
from pondpool.harnesses.events import Facts, Message, Reset, Rewind, Spend, Unused, Verdict


@dataclass
class Transcript:
    """What a session's events add up to."""

    facts: Facts = field(default_factory=Facts)
    by_id: dict = field(default_factory=dict)
    usage: dict = field(default_factory=dict)
    verdicts: dict = field(default_factory=dict)
    rewound: set = field(default_factory=set)
    unused: set = field(default_factory=set)
    resets: int = 0
    broken: list = field(default_factory=list)

    @property
    def messages(self):
        return list(self.by_id.values())

    @property
    def files(self):
        uses = [(m.message_id, use) for m in self.messages for use in m.files]
        return [(use.path, use.action) for id_, use in uses if (id_, use) not in self.unused]

    def texts(self, kind="text", role=None):
        chosen = [message for message in self.messages if role in (None, message.role)]
        return [part.text for message in chosen for part in message.parts if part.kind == kind]

    def abandoned(self):
        chosen = [message for message in self.messages if message.message_id in self.rewound]
        return [part.text for message in chosen for part in message.parts if part.kind == "text"]

    def learn(self, facts):
        known = {key: value for key, value in msgspec.structs.asdict(facts).items() if value}
        self.facts = msgspec.structs.replace(self.facts, **known)

    def feed(self, parser, records):
        for record in records:
            try:
                for event in parser.feed(record):
                    self.apply(event)
            except BrokenRecord as error:
                self.broken.append(str(error))
        return self

    def apply(self, event):
        if usage := isinstance(event, Message | Spend) and event.usage:
            self.usage[usage.response] = usage
        match event:
            case Facts():
                self.learn(event)
            case Message():
                self.by_id[event.message_id] = event
            case Verdict():
                self.verdicts[event.message_id] = event.approved
            case Unused():
                self.unused |= {(event.message_id, use) for use in event.files}
            case Reset():
                self.resets += 1
            case Rewind():
                ids = list(self.by_id)
                run = set(ids[ids.index(event.first) : event.until and ids.index(event.until)])
                self.rewound = self.rewound | run if event.rewound else self.rewound - run


def lines(entries):
    return [entry if isinstance(entry, bytes) else json.dumps(entry).encode() for entry in entries]


def write_lines(path, entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = b"".join(line + b"\n" for line in lines(entries))
    path.write_bytes(zstandard.compress(data) if path.suffix == ".zst" else data)
    return path


def snapshot(folder):
    """Every file below a folder, to show that reading changed and added nothing."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def parse(harness, entries, session_id="s1"):
    return Transcript().feed(load_harness(harness).parser(session_id, "", None), lines(entries))


def records_of(stream):
    if not isinstance(stream, FileStream):
        return list(stream.read(None).records)
    data = stream.path.read_bytes()
    if stream.path.suffix == ".zst":
        data = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data)).read()
    return data.split(b"\n")


def streams(harness, root):
    for unit in load_harness(harness).units(root):
        try:
            yield from load_harness(harness).streams(root, unit)
        except SourceError as error:
            yield Problem(harness, str(unit.path), str(error))


def read(harness, root, problems=None):
    """Every session under a root, by id. A problem fails the test unless it is collected."""
    found = []
    for stream in streams(harness, root):
        if isinstance(stream, Problem):
            assert problems is not None, stream
            problems.append(stream)
        else:
            found.append((stream, records_of(stream)))
    sessions = {}
    for stream, records in sorted(found, key=lambda pair: pair[0].precedence):
        session = sessions.setdefault(stream.session_id, Transcript())
        session.feed(load_harness(harness).parser(stream.session_id, stream.name, None), records)
        session.learn(stream.facts)
    return sessions


def totals(sessions):
    """The four token counts, with each response counted once across all sessions."""
    usage = {key: used for session in sessions for key, used in session.usage.items()}.values()
    kinds = ("input", "output", "cache_read", "cache_write")
    return [sum(getattr(used, kind) for used in usage) for kind in kinds]
