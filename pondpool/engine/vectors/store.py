"""The vectors on disk: three files of rows, which only grow. Nothing here needs numpy.

`keys` has each row's message and session, `signs` its vector at one bit a dimension, and `values`
at one byte. The state file says how many rows count, so a kill loses one batch at most.
"""

import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from pondpool.config import Config
from pondpool.contract.errors import RecallError
from pondpool.engine.archive import locks
from pondpool.engine.catalog.history import Mark
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.vectors.download import model_name
from pondpool.files import private_folder, write_atomically

FORMAT = 2
KEY_BYTES = 8  # two 32-bit row ids
FILES = ("keys", "signs", "values")

_COUNTED = 10_000
_SPOKEN = "SELECT id FROM message WHERE id > ? AND turn IS NOT NULL"


class VectorState(msgspec.Struct, frozen=True):
    """The state file, which says how many rows count and what made them."""

    format: int
    mark: Mark
    """The latest state of the catalog from which a row was made."""
    model: str
    """The model's name, as it is configured."""
    fingerprint: str
    """The fingerprint of the model's files."""
    dimensions: int
    generation: str
    """A token that changes whenever a stored row does, so that readers load them all again."""
    rows: int = 0
    message: int = 0
    """The catalog's rows up to this one are embedded."""

    def row_bytes(self, name: str) -> int:
        signs = 8 * -(-self.dimensions // 64)
        return {"keys": KEY_BYTES, "signs": signs, "values": self.dimensions}[name]


def read_state(top: Path) -> VectorState | None:
    """Read the state file. None means that there are no vectors, or that files are cut short."""
    try:
        written = msgspec.json.decode((top / "state.json").read_bytes(), type=dict[str, object])
        if isinstance(found := written.get("format"), int) and found > FORMAT:
            raise RecallError(
                "unavailable",
                f"the vectors in {top} are from a newer pondpool; upgrade, or delete that folder",
            )
        state = msgspec.convert(written, VectorState)
        sizes = {name: (top / name).stat().st_size for name in FILES}
    except (FileNotFoundError, msgspec.MsgspecError, UnicodeDecodeError):
        return None
    is_whole = all(size >= state.rows * state.row_bytes(name) for name, size in sizes.items())
    return state if is_whole and state.format == FORMAT else None


@contextmanager
def locked(top: Path) -> Iterator[None]:
    """Take the lock that every writer of the vectors holds."""
    with locks.embedding(top.parent):
        private_folder(top)
        yield


def start(top: Path, mark: Mark, model: str, fingerprint: str, dimensions: int) -> VectorState:
    """Drop every vector."""
    (top / "state.json").unlink(missing_ok=True)
    for name in FILES:
        (top / name).unlink(missing_ok=True)
        (top / name).touch(0o600)
    return _record(
        top, VectorState(FORMAT, mark, model, fingerprint, dimensions, os.urandom(6).hex())
    )


def append(
    top: Path, state: VectorState, rows: dict[str, bytes], message: int, mark: Mark
) -> VectorState:
    for name, data in rows.items():
        with (top / name).open("r+b") as file:
            file.seek(state.rows * state.row_bytes(name))
            file.write(data)
            file.truncate()
            file.flush()
            os.fsync(file.fileno())
    count = state.rows + len(rows["keys"]) // KEY_BYTES
    return _record(top, msgspec.structs.replace(state, rows=count, message=message, mark=mark))


def erase(config: Config, catalog: Catalog) -> None:
    """Overwrite the vectors of retired messages, from which their text could be guessed."""
    top = config.places.vectors
    if not top.is_dir():
        return
    with locked(top), catalog.snapshot():
        state = read_state(top)
        if state is None or not catalog.agrees_with(state.mark):
            for name in ("state.json", *FILES):
                (top / name).unlink(missing_ok=True)
            return
        messages = array("I", (top / "keys").read_bytes()[: state.rows * KEY_BYTES])[::2]
        kept = {row_id for (row_id,) in catalog.db.execute(_SPOKEN, (0,))}
        gone = [row for row, message in enumerate(messages) if message and message not in kept]
        for name in reversed(FILES):  # the keys last, so that a second try finds the same rows
            size = state.row_bytes(name)
            with (top / name).open("r+b") as file:
                file.truncate(state.rows * size)
                for row in gone:
                    os.pwrite(file.fileno(), bytes(size), row * size)
                os.fsync(file.fileno())
        _record(top, msgspec.structs.replace(state, generation=os.urandom(6).hex()))


def backlog(config: Config, catalog: Catalog) -> int | None:
    """Count the messages that wait to be embedded, or return None if embeddings are off."""
    if not config.vector.enabled:
        return None
    state = read_state(config.places.vectors)
    if state and state.model == model_name(config) and catalog.agrees_with(state.mark):
        return waiting(catalog, state.message)
    return waiting(catalog, 0)


def waiting(catalog: Catalog, after: int) -> int:
    """Count the spoken messages past a row id. A large number is estimated, to save time."""
    sql = f"SELECT count(*), max(id) FROM ({_SPOKEN} ORDER BY id LIMIT {_COUNTED})"
    counted, reached = catalog.db.execute(sql, (after,)).get
    if counted < _COUNTED:
        return int(counted)
    spoken, every = catalog.db.execute("SELECT total(spoken), total(messages) FROM session").get
    last = catalog.db.execute("SELECT max(id) FROM message").get
    return int(counted + (last - reached) * spoken / every)


def _record(top: Path, state: VectorState) -> VectorState:
    write_atomically(top / "state.json", msgspec.json.encode(state))
    return state
