"""The steps that bring an older archive up to today's format, when it is first opened.

To change the format, edit `schema.sql`, which makes new archives, and add the step that turns the
last format into the same. A step runs inside one transaction, so it must not commit, vacuum or
write any other file. Once a step is released, it never changes.
"""

from pondpool.engine.archive.database import Migration

MIGRATIONS: dict[int, Migration] = {}
"""Each step, under the format that it starts from."""

FORMAT = 1 + len(MIGRATIONS)
