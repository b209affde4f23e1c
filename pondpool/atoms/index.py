"""The stored index: for each word, size and owner, the set of atoms that have it."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from itertools import islice

import apsw
import zstandard

from pondpool.atoms.overlap import members, ranked, words_of

_CHUNK_BITS = 16_384
"""A set is stored in chunks, so that adding an atom costs the same in a store of any size."""
_SIZE = " size "
_OWNER = " owner "
_FEW_TIES = 400


class Index:
    """The atoms' word index, of redacted words only. The caller holds a transaction."""

    def __init__(self, db: apsw.Connection, redact: Callable[[str], str]) -> None:
        self._db = db
        self._redact = redact
        self._pack = zstandard.ZstdCompressor(level=1).compress
        self._unpack = zstandard.ZstdDecompressor().decompress

    def add(self, atoms: Collection[int]) -> None:
        self._db.execute(
            "INSERT INTO pondpool_slots (atom, score) SELECT id, score FROM atoms "
            "WHERE id IN (SELECT value FROM json_each(?))",
            (json.dumps(list(atoms)),),
        )
        self._flip(atoms)

    def remove(self, atoms: Collection[int]) -> None:
        """Take atoms out of the index. Call this before they or their sources change."""
        self._flip(atoms)
        self._db.executemany("DELETE FROM pondpool_slots WHERE atom = ?", zip(atoms))

    def rebuild(self) -> None:
        self._db.execute("DELETE FROM pondpool_bits; DELETE FROM pondpool_slots")
        atoms = iter([atom for (atom,) in self._db.execute("SELECT id FROM atoms")])
        while batch := list(islice(atoms, _CHUNK_BITS)):
            self.add(batch)

    def by_size(self) -> dict[int, int]:
        rows = self._db.execute(
            "SELECT term, chunk, bits FROM pondpool_bits WHERE term GLOB ' size *'"
        )
        return {int(term.removeprefix(_SIZE)): slots for term, slots in self._join(rows).items()}

    def owned_by(self, owners: Iterable[int]) -> int:
        slots = 0
        for chunk, bits in self._db.executemany(
            "SELECT chunk, bits FROM pondpool_bits WHERE term = ?",
            ((f"{_OWNER}{owner}",) for owner in owners),
        ):
            slots |= self._read(bits) << chunk * _CHUNK_BITS
        return slots

    def search(
        self, query: str, by_size: dict[int, int], among: int
    ) -> Generator[tuple[int, float], None, None]:
        """Yield atom ids with their Jaccard overlap: highest first, then by score, then oldest."""
        words = words_of(query)
        rows = self._db.executemany(
            "SELECT term, chunk, bits FROM pondpool_bits WHERE term = ?", zip(words)
        )
        for jaccard, tied in ranked(self._join(rows).values(), len(words), by_size, among):
            for atom in self._by_score(tied):
                yield atom, jaccard

    def _by_score(self, slots: int) -> Iterator[int]:
        if slots.bit_count() <= _FEW_TIES:
            for (atom,) in self._db.execute(
                "SELECT atom FROM pondpool_slots WHERE slot IN (SELECT value FROM json_each(?)) "
                "ORDER BY +score DESC, atom",
                (json.dumps(list(members(slots))),),
            ):
                yield atom
            return
        # With so many, walking all atoms from the best score soon meets enough of them.
        held = slots.to_bytes(slots.bit_length() // 8 + 1, "little")
        for slot, atom in self._db.execute(
            "SELECT slot, atom FROM pondpool_slots ORDER BY score DESC, atom"
        ):
            if slot >> 3 < len(held) and held[slot >> 3] >> (slot & 7) & 1:
                yield atom

    def _flip(self, atoms: Collection[int]) -> None:
        """Toggle each atom's bit in the set of each of its terms."""
        flips: defaultdict[tuple[str, int], list[int]] = defaultdict(list)
        for slot, text, owners in self._db.executemany(
            "SELECT slot, CAST(text AS BLOB), "
            "(SELECT group_concat(DISTINCT owner) FROM pondpool_sources WHERE atom = id) "
            "FROM atoms JOIN pondpool_slots ON atom = id WHERE id = ?",
            zip(atoms),
        ):
            chunk, bit = divmod(slot, _CHUNK_BITS)
            words = words_of(self._redact(text.decode(errors="replace")))
            owned = [_OWNER + owner for owner in owners.split(",")] if owners else []
            for term in (*words, f"{_SIZE}{len(words)}", *owned):
                flips[term, chunk].append(bit)
        stored = {
            (term, chunk): self._read(bits)
            for term, chunk, bits in self._db.executemany(
                "SELECT term, chunk, bits FROM pondpool_bits WHERE term = ? AND chunk = ?", flips
            )
        }
        sets = (
            (key, stored.get(key, 0) ^ sum(1 << bit for bit in bits)) for key, bits in flips.items()
        )
        rows = [(*key, self._write(slots) if slots else None) for key, slots in sets]
        self._db.executemany(
            "INSERT OR REPLACE INTO pondpool_bits VALUES (?, ?, ?)", (row for row in rows if row[2])
        )
        self._db.executemany(
            "DELETE FROM pondpool_bits WHERE term = ? AND chunk = ?",
            (row[:2] for row in rows if not row[2]),
        )

    def _join(self, rows: Iterable[tuple[str, int, bytes]]) -> dict[str, int]:
        sets: defaultdict[str, int] = defaultdict(int)
        for term, chunk, bits in rows:
            sets[term] |= self._read(bits) << chunk * _CHUNK_BITS
        return sets

    def _read(self, bits: bytes) -> int:
        return int.from_bytes(self._unpack(bits), "little")

    def _write(self, slots: int) -> bytes:
        return self._pack(slots.to_bytes(slots.bit_length() // 8 + 1, "little"))
