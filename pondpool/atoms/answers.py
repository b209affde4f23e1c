"""Atoms as text, for an agent or a terminal."""

from collections.abc import Sequence

from pondpool.atoms.extraction import Extracted
from pondpool.atoms.store import Atom

_SHOWN_CHARS = 2000


def show_atoms(atoms: Sequence[Atom], scope: str) -> str:
    if not atoms:
        return f"No atoms found (scope: {scope})."
    return "\n".join(map(_show, atoms))


def show_extraction(extracted: Extracted, minimum: float) -> str:
    start = f"Session {_one_line(extracted.session_id)} scores {extracted.score:g}"
    if not extracted.accepted:
        return f"{start}, below the minimum of {minimum:g}: nothing added. A given score overrides."
    lines = [f"{start}; atoms: {len(extracted.atoms)}.", *map(_show, extracted.atoms)]
    return "\n".join(lines)


def _show(atom: Atom) -> str:
    facts = [] if atom.overlap is None else [f"overlap {atom.overlap:.2f}"]
    facts += [f"score {atom.score:g}", f"session {atom.session_id}"]
    if atom.message_id:
        facts.append(f"message {atom.message_id}")
    facts.append("no owner" if atom.project is None else f"project {atom.project}")
    text = atom.text if len(atom.text) <= _SHOWN_CHARS else atom.text[:_SHOWN_CHARS] + "…"
    return f"[atom {atom.id}] {_one_line(' | '.join(facts))}\n  {_one_line(text)}"


def _one_line(text: str) -> str:
    """Join the lines, so that stored text never passes for another atom's heading."""
    return " ".join(text.split())
