"""The steps that bring an older archive up to today's format, when it is first opened.

To change the format, edit `schema.sql`, which makes new archives, and add the step that turns the
last format into the same. A step runs inside one transaction, so it must not commit, vacuum or
write any other file. Once a step is released, it never changes. Bring `VIEWS` up to date as well.
"""

import apsw

from pondpool.engine.archive.database import Migration


def _add_side_files_and_machines(db: apsw.Connection) -> None:
    """Add columns, which rewrites no row. The next sync looks at each source for its side files."""
    db.execute(
        """
        ALTER TABLE session ADD COLUMN machine TEXT NOT NULL DEFAULT '';
        ALTER TABLE stream ADD COLUMN kind TEXT NOT NULL DEFAULT 'transcript';
        ALTER TABLE stream ADD COLUMN lack TEXT;
        ALTER TABLE generation ADD COLUMN machine TEXT NOT NULL DEFAULT '';
        ALTER TABLE generation ADD COLUMN followed INTEGER NOT NULL DEFAULT 0;
        CREATE INDEX stream_by_repo ON stream (json_extract(facts, '$.repo'))
        WHERE json_valid(facts);
        UPDATE unit SET stamp = ''
        """
    )


MIGRATIONS: dict[int, Migration] = {1: _add_side_files_and_machines}
"""Each step, under the format that it starts from."""

FORMAT = 1 + len(MIGRATIONS)

VIEWS = {
    1: """
    CREATE TEMP VIEW session AS SELECT *, '' AS machine FROM main.session;
    CREATE TEMP VIEW stream AS SELECT *, 'transcript' AS kind, NULL AS lack FROM main.stream;
    CREATE TEMP VIEW generation AS SELECT *, '' AS machine, 0 AS followed FROM main.generation
    """
}
"""What makes each older format read as today's, in a file that must stay as it is."""
