"""In a long import, a second process indexes each batch while the next is being derived.

It is only ever a help. Whatever it leaves undone, for any reason, the last batch does.
"""

import os
import subprocess
import sys
import threading
from contextlib import closing

from pondpool.config import Config
from pondpool.config.handover import worker_config, worker_environment
from pondpool.engine.archive import locks
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.writer import catch_up


class Indexer:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def prompt(self) -> bool:
        """Have it catch up with the catalog. False if it cannot."""
        if (os.cpu_count() or 1) < 2:
            return False
        try:
            self._child = self._child or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=worker_environment(self._config),
            )
            return bool(self._child.stdin and self._child.stdin.write(b"\n"))
        except OSError:
            return False

    def stop(self) -> None:
        if self._child:
            with self._child:
                self._child.kill()  # the index is safe against a kill at any point
            self._child = None


def _serve(config: Config) -> None:
    prompted = threading.Event()

    def listen() -> None:
        while os.read(0, 1024):
            prompted.set()
        os._exit(0)  # the parent is gone: follow it, even in the middle of a batch

    threading.Thread(target=listen, daemon=True).start()
    while prompted.wait():
        with locks.indexing(config.places.data), closing(Catalog(config)) as catalog:
            prompted.clear()
            catch_up(config, catalog)


if __name__ == "__main__":
    _serve(worker_config(os.environ))
