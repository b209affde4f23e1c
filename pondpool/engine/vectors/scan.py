"""Find the nearest vectors: compare signs with all, then values with the few that came close."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from pondpool.engine.vectors.model import Vector
from pondpool.engine.vectors.store import KEY_BYTES, VectorState

_BLOCK_ROWS = 65_536  # small enough that a block's working arrays stay in the processor's cache
_RESCORED = 800
_UNSEEN = np.iinfo(np.uint16).max

Ids = Collection[int] | None
"""The row ids that a search may see, or None for all."""
Mask = NDArray[np.bool_]


class SignBlock(Struct, frozen=True):
    """A run of rows that is held in memory: their keys, and one bit of each dimension."""

    messages: NDArray[np.uint32]
    sessions: NDArray[np.uint32]
    signs: NDArray[np.uint64]
    """One array row for each 64 dimensions, since numpy is fast only along long rows."""


def encode(keys: Sequence[tuple[int, int]], listed: Sequence[Vector]) -> dict[str, bytes]:
    """Encode rows for the store's files.

    Cosines ignore length, so each is scaled to fill a byte.
    """
    vectors = np.array(listed, np.float32, ndmin=2)
    peaks = np.abs(vectors).max(axis=1, keepdims=True, initial=1e-9)
    return {
        "keys": np.array(keys, np.uint32).tobytes(),
        "signs": _signs(vectors).tobytes(),
        "values": np.rint(vectors * (127 / peaks)).astype(np.int8).tobytes(),
    }


def _mask(ids: Ids) -> Mask | None:
    """Turn ids into a lookup table. Its last entry is False, and stands for all higher ids."""
    if ids is None:
        return None
    listed = np.fromiter(ids, np.int64, len(ids))
    mask = np.zeros(listed.max(initial=0) + 2, np.bool_)
    mask[listed] = True
    return mask


class Scanner:
    """Finds the nearest vectors. It keeps their signs in memory, and reads values on demand."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._generation = ""
        self._blocks: list[SignBlock] = []

    def nearest(
        self, state: VectorState, query: Vector, sessions: Ids, messages: Ids
    ) -> list[tuple[int, float]]:
        """List allowed messages with their cosines, best first. A message may come twice."""
        self._catch_up(state)
        masks = _mask(sessions), _mask(messages)
        signs = _signs(query[np.newaxis])[0]
        rows = [np.empty(0, np.int64)]
        distances = [np.empty(0, np.uint16)]
        worst = _UNSEEN - 1
        for number, block in enumerate(self._blocks):
            apart = _distances(block, signs, *masks)
            close = np.flatnonzero(apart <= worst)
            rows.append(close + number * _BLOCK_ROWS)
            distances.append(apart[close])
            if len(so_far := np.concatenate(distances)) > _RESCORED:
                worst = np.partition(so_far, _RESCORED)[_RESCORED]
        order = np.argsort(np.concatenate(distances), kind="stable")[:_RESCORED]
        return self._rescored(state, query, np.concatenate(rows)[order].tolist())

    def _rescored(
        self, state: VectorState, query: Vector, rows: list[int]
    ) -> list[tuple[int, float]]:
        size = state.dimensions
        data = self._read("values", [(row * size, size) for row in rows])
        values = np.frombuffer(data, np.int8).reshape(len(rows), size).astype(np.float32)
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values)).clip(1)
        cosines = (np.einsum("ij,j->i", values, query) / lengths).tolist()
        ids = [int(self._blocks[row // _BLOCK_ROWS].messages[row % _BLOCK_ROWS]) for row in rows]
        return sorted(zip(ids, cosines, strict=True), key=lambda found: -found[1])

    def _catch_up(self, state: VectorState) -> None:
        if self._generation != state.generation:
            self._generation, self._blocks = state.generation, []
        if sum(len(block.messages) for block in self._blocks) == state.rows:
            return
        del self._blocks[-1:]  # it may have grown
        for first in range(len(self._blocks) * _BLOCK_ROWS, state.rows, _BLOCK_ROWS):
            count = min(_BLOCK_ROWS, state.rows - first)
            size = state.row_bytes("signs")
            keys = self._read("keys", [(first * KEY_BYTES, count * KEY_BYTES)])
            signs = self._read("signs", [(first * size, count * size)])
            messages, sessions = np.frombuffer(keys, np.uint32).reshape(count, 2).T
            by_word = np.frombuffer(signs, np.uint64).reshape(count, -1).T.copy()
            self._blocks.append(SignBlock(messages, sessions, by_word))

    def _read(self, name: str, spans: list[tuple[int, int]]) -> bytes:
        """Read each span, given as an offset and a size, from one of the store's files."""
        with (self._top / name).open("rb", buffering=0) as file:
            data = b"".join([os.pread(file.fileno(), size, offset) for offset, size in spans])
        if len(data) < sum(size for _, size in spans):
            raise OSError("the vectors were replaced while they were being read")
        return data


def _signs(vectors: Vector) -> NDArray[np.uint64]:
    padded = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.packbits(padded, axis=1).view(np.uint64)


def _distances(
    block: SignBlock, signs: NDArray[np.uint64], sessions: Mask | None, messages: Mask | None
) -> NDArray[np.uint16]:
    allowed = block.messages != 0  # erased
    for mask, ids in ((sessions, block.sessions), (messages, block.messages)):
        if mask is not None:
            allowed &= mask.take(ids, mode="clip")
    if not allowed.any():
        return np.full(len(allowed), _UNSEEN, np.uint16)
    differing = np.bitwise_count(block.signs ^ signs[:, np.newaxis])
    apart: NDArray[np.uint16] = differing.sum(axis=0, dtype=np.uint16)
    apart[~allowed] = _UNSEEN
    return apart
