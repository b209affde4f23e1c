"""From a session's messages to its score and its atoms."""

from collections.abc import Iterable, Sequence

from pondpool.atoms.episodes import Episode, read_episodes
from pondpool.atoms.fixes import fix_of
from pondpool.atoms.recipes import recipes_in
from pondpool.atoms.retries import Failure, failures_in
from pondpool.contract.rows import WholeMessage

_PENALTY = 0.4
"""Any one fault, in full, takes a session below the default minimum of 0.7."""


def score_of(
    episodes: Sequence[Episode], failures: Sequence[Failure], succeeded: bool | None
) -> float:
    """Score how well a session went. `succeeded` is the host's verdict on the last run, if any."""
    if succeeded is None:
        unfinished = _share([not each.answered for each in episodes], if_none=1)
    else:
        unfinished = not succeeded
    unfixed = _share([_left_failing(each, failures) for each in episodes if _ran_commands(each)])
    objected = _share([each.objected for each in episodes[:-1]])  # the last has had no reply
    return round(max(1 - _PENALTY * (unfinished + unfixed + objected), 0), 2)


def _ran_commands(episode: Episode) -> bool:
    return any(step.script and step.script.commands for step in episode.steps)


def _left_failing(episode: Episode, failures: Sequence[Failure]) -> float:
    return _share(
        [
            each.retry is None
            for each in failures
            if each.episode is episode and each.step.script and not each.step.script.is_program
        ]
    )


def _share(faults: Sequence[float], if_none: float = 0) -> float:
    return sum(faults) / len(faults) if faults else if_none


def mine(
    messages: Iterable[WholeMessage], succeeded: bool | None = None
) -> tuple[float, dict[str, str]]:
    """Return the session's score, and each atom's text with the id of its message."""
    episodes = read_episodes(messages)
    failures = failures_in(episodes)
    atoms = {fix: each.step.message_id for each in failures if (fix := fix_of(each))}
    atoms |= {recipe: step.message_id for recipe, step in recipes_in(episodes)}
    return score_of(episodes, failures, succeeded), atoms
