"""Judge a session, and keep its atoms if it went well."""

from msgspec import Struct

from pondpool.atoms.listed import listed_atoms
from pondpool.atoms.mining import mine
from pondpool.atoms.store import Atom, Store
from pondpool.config import Config
from pondpool.contract.rows import Transcript
from pondpool.contract.scope import EVERYTHING, Scope
from pondpool.policy.scope import source_matches


class Extracted(Struct, frozen=True):
    """A session's score, whether that was high enough, and the atoms that it then gave."""

    session_id: str
    score: float
    accepted: bool
    atoms: list[Atom]


def extract(
    config: Config,
    store: Store,
    transcript: Transcript,
    scope: Scope,
    *,
    score: float | None = None,
    succeeded: bool | None = None,
) -> Extracted:
    """Mine a session and store its atoms. `succeeded` is the host's verdict on the last run."""
    session_id = transcript.session_id
    derived, mined = mine(transcript.messages, succeeded)
    score = derived if score is None else score
    found: dict[str, str | None] = {}
    if source_matches(["openclaw"], transcript.owner.source_agent):
        found = dict.fromkeys(listed_atoms(config.environment, session_id))
    found.update(mined)
    accepted = score >= config.atoms.min_session_score
    store.record(session_id, transcript.owner, found, score if accepted else None)
    atoms = store.newest(None, scope, session_id)[::-1] if accepted else []
    return Extracted(session_id, score, accepted, atoms)


def extract_listed(
    config: Config, store: Store, session_id: str, score: float | None
) -> Extracted | None:
    """Store the listed atoms of a session that is not archived, and so has no known owner."""
    if not (listed := listed_atoms(config.environment, session_id)):
        return None
    minimum = config.atoms.min_session_score
    score = minimum if score is None else score
    if score < minimum:
        return Extracted(session_id, score, False, [])
    store.record_unowned(session_id, listed, score)
    return Extracted(session_id, score, True, store.newest(None, EVERYTHING, session_id)[::-1])
