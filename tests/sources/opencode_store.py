import json
from contextlib import closing

import apsw

from pondpool.harnesses import load_harness
from tests.sources.reading import Transcript, streams
from tests.sources.samples import MILLISECONDS

SCHEMA = """
PRAGMA journal_mode = wal;
CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, revert, share_url, time_created);
CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
CREATE TABLE credential (secret);
INSERT INTO credential VALUES ('hunter2');
INSERT INTO session VALUES ('s1', NULL, '/srv/kiln', 'Firing', NULL, 'hunter2', 1772442000000);
"""


class Store:
    """opencode's database, and a reader that follows it from sync to sync."""

    def __init__(self, root):
        self.root, self.cursor, self.writes, self.seen = root, None, 0, Transcript()
        self.parser = load_harness("opencode").parser("s1", "", None)
        self.run(SCHEMA)

    def run(self, sql, *bindings):
        with closing(apsw.Connection(str(self.root / "opencode.db"))) as connection:
            list(connection.execute(sql, bindings))

    def put(self, message_id, role, *parts, at=0):
        self.writes += 1
        data = json.dumps({"role": role, "time": {"created": MILLISECONDS + at}})
        self.run("INSERT OR IGNORE INTO message VALUES (?, 's1', 1, 1, ?)", message_id, data)
        for number, part in reversed(list(enumerate(parts))):
            row = (f"{message_id}-p{number}", message_id, self.writes, json.dumps(part))
            self.run("REPLACE INTO part VALUES (?, ?, 's1', ?, ?)", *row)

    def sync(self):
        for stream in streams("opencode", self.root):
            rows = stream.read(self.cursor)
            records, self.cursor = list(rows.records), rows.cursor
        self.seen.feed(self.parser, records)
        return records
