"""Atoms: small pieces of advice, mined from what worked in past sessions."""

from pondpool.atoms.store import Atom, Store, erase, erase_matching

__all__ = ["Atom", "Store", "erase", "erase_matching"]
