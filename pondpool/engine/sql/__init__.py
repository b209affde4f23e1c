"""Read-only SQL.

A query runs on an empty in-memory database. Its tables are virtual, and are fed with the rows in
the caller's scope alone. So there is no private table to name and no hidden row for a clever
predicate to touch, which views over the catalog could not promise.
"""
