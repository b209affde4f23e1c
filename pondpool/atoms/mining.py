"""From a session's messages to its score and its atoms."""

from collections.abc import Iterable

from pondpool.atoms.episodes import read_episodes
from pondpool.atoms.fixes import fix_of
from pondpool.atoms.outcome import score_of
from pondpool.atoms.recipes import recipes_in
from pondpool.atoms.retries import failures_in
from pondpool.contract.transcript import WholeMessage


def mine(
    messages: Iterable[WholeMessage], succeeded: bool | None = None
) -> tuple[float, dict[str, str]]:
    """The score, and each atom's text with the id of the message that it came from."""
    episodes = read_episodes(messages)
    failures = failures_in(episodes)
    atoms = {fix: each.step.message_id for each in failures if (fix := fix_of(each))}
    atoms |= {recipe: step.message_id for recipe, step in recipes_in(episodes)}
    return score_of(episodes, failures, succeeded), atoms
