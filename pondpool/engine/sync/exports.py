"""Import the export of a chat service."""

from pathlib import Path

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.contract.reports import Progress, SyncReport
from pondpool.engine.archive.store import printable
from pondpool.engine.sync.chunks import blamed_on_source
from pondpool.engine.sync.run import take
from pondpool.harnesses import load_harness
from pondpool.harnesses.base import SourceError
from pondpool.harnesses.exports import format_of


def import_export(config: Config, file: Path, progress: Progress | None = None) -> SyncReport:
    """Add what is new in a zip from ChatGPT or claude.ai, or in the JSON that it holds."""
    try:
        with blamed_on_source():
            harness = load_harness(format_of(file))
    except SourceError as error:
        raise RecallError("invalid", f"{printable(file)}: {error}") from None
    return take(config, harness, file.absolute(), progress=progress)
