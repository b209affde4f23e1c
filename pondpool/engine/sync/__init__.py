"""Copy what is new from the harnesses into the archive, and derive all else from it.

Data flows one way, and docs/development.md defines the words:

    a harness's files -> archive -> catalog -> index

The catalog is derived by reading back what was just archived, never from the source. That costs a
decompression, and in return an append, a rebuild and `forget` are the same code.

`scan` finds the units that changed, with `stat` and no lock. Most syncs end there. Otherwise three
generators nest, and each `yield` is a point at which a batch may end:

    batches.BatchedImport       takes the units in turn, and says when a batch is full
      import_unit.UnitImport    finds one unit's streams, and their sessions
        copy.StreamCopier       finds the generation that a stream continues, and appends to it

`writer.Writer` wraps each batch. It takes the write lock, lets the generators run, derives what
they stored, and commits the archive, the catalog and the index in that order. A kill thus leaves a
later store behind, never ahead, and the next batch of any process catches it up.

The lock is free between batches, so a long import keeps nobody out. Another process may then take
over a half-read file; the paused generator notices (`Overtaken`), and its unit starts afresh.
"""

from pondpool.engine.sync.run import sync, take
from pondpool.engine.sync.scan import roots, watches

__all__ = ["roots", "sync", "take", "watches"]
