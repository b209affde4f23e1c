"""Syncs for ever in small batches, so that a kill or a rival can land at any step."""

from pondpool.config import load_config
from pondpool.engine.sync import batches, sync, writer

batches.BATCH_BYTES = writer.BATCH_BYTES = 100_000
config = load_config()
print("ready", flush=True)
while True:
    report = sync(config)
    assert not report.problems, report.problems
    print("synced", flush=True)
