"""Atoms: small pieces of advice, mined from what worked in past sessions."""

from pondpool.atoms.store import Atom, Store, erase

__all__ = ["Atom", "Store", "erase"]
