"""In a long import, a second process indexes the batches while later ones are being derived.

It only saves time. Whatever it leaves undone, for any reason, the last batch does.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing

from pondpool.config import Config
from pondpool.config.load import worker_config, worker_environment
from pondpool.engine.archive import locks
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.index.writer import catch_up, drafting

log = logging.getLogger(__name__)

_COMMIT_MESSAGES = 20_000
"""Each commit makes a segment. Smaller ones would be searchable sooner, but cost more merges."""
_POLL_SECONDS = 0.01
_NICENESS = 5
"""The importing process sets the pace, so it should never have to wait for a core."""
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(1 << 20)}
"""Without this, glibc keeps the freed buffers of each commit's threads, and memory piles up."""


class Indexer:
    """The importing process's handle on the indexing process, which starts at the first prompt."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None

    def prompt(self) -> bool:
        """Tell the process to catch up with the catalog. Return False if it cannot."""
        if (os.cpu_count() or 1) < 2:
            return False
        try:
            self._child = self._child or subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=_MALLOC | worker_environment(self._config),
            )
            return bool(self._child.stdin and self._child.stdin.write(b"\n"))
        except OSError:
            return False

    def stop(self) -> None:
        """End the process, and log why it failed if it did."""
        child, self._child = self._child, None
        if child:
            child.kill()  # the index is safe against a kill at any point
            last_words = child.communicate()[1].decode(errors="replace").splitlines()[-1:]
            if child.returncode > 0:
                log.warning(
                    "the indexer failed, so this import was slower: %s", "".join(last_words)
                )


def _serve(config: Config) -> None:
    prompted = threading.Event()

    def listen() -> None:
        while os.read(0, 1024):
            prompted.set()
        os._exit(0)  # the parent is gone: follow it, even in the middle of a batch

    threading.Thread(target=listen, daemon=True).start()
    while prompted.wait():
        with locks.owning_index(config.places.data), closing(Catalog(config)) as catalog:
            _index_for_a_while(config, catalog, prompted)


def _index_for_a_while(config: Config, catalog: Catalog, prompted: threading.Event) -> None:
    """Index until there is enough for a commit, or another process asks for the index."""
    data = config.places.data
    with drafting(config, catalog) as draft:
        while draft is None or draft.messages < _COMMIT_MESSAGES:
            while not prompted.wait(_POLL_SECONDS):
                if locks.is_index_wanted(data):
                    return
            with locks.holding_catalog(data):
                prompted.clear()
                if draft is None:
                    catch_up(config, catalog)
                    return
                draft.follow(catalog)


if __name__ == "__main__":
    os.nice(_NICENESS)
    # Ctrl-Z stops the importing process alone, so that there is one pid to name and to resume.
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    _serve(worker_config(os.environ))
