"""From matches to an order. Pure: every number comes in as an argument or from `weights`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct

from pondpool.engine.search import weights
from pondpool.engine.search.dates import DAY_MS, Span


class MessageMatch(Struct, gc=False):
    id: int
    origin: int
    """The message that this is a fork's copy of, else 0."""
    stretch: int
    """Its session and the stretch in it, as one key."""
    turn: int
    """One more than that of the spoken message before it."""
    asks: int
    time: int
    said: float = 0
    work: float = 0
    meaning: float = 0
    score: float = 0


class StretchFacts(Struct, frozen=True):
    """What is known of a run of messages as a whole."""

    length: int
    is_one_of_several: bool
    is_background: bool
    is_own_repo: bool


def closeness(nearest: Sequence[tuple[int, float]]) -> dict[int, float]:
    """Cosines, best first, as scores: 1 for the nearest message and 0 for the last one kept."""
    best: dict[int, float] = {}
    for message, cosine in nearest:
        if len(best) < weights.NEAREST:
            best.setdefault(message, cosine)
    top = max(best.values(), default=0)
    floor = min(best.values()) if len(best) == weights.NEAREST else 0
    return {
        message: (cosine - floor) / (top - floor)
        for message, cosine in best.items()
        if cosine > floor
    }


def without_copies(matches: list[MessageMatch]) -> list[MessageMatch]:
    """One of each message that forks share: the first to be stored."""
    if not any(match.origin for match in matches):
        return matches
    first: dict[int, MessageMatch] = {}
    for match in sorted(matches, key=lambda match: match.id):
        first.setdefault(match.origin or match.id, match)
    return list(first.values())


def mute(echoes: Iterable[MessageMatch]) -> None:
    """So that they neither set the scale nor lift their neighbours."""
    for echo in echoes:
        echo.said *= weights.ECHO
        echo.work *= weights.ECHO
        echo.meaning *= weights.ECHO


def lent_credit(matches: Iterable[MessageMatch]) -> dict[int, float]:
    """What each turn gets from the matches around it: an answer seldom repeats its question."""
    credit: dict[int, float] = defaultdict(float)
    shares = weights.NEIGHBOURS.items()
    for match in matches:
        if said := match.said:
            turn = match.turn
            for offset, share in shares:
                credit[turn + offset] += share * said
            if match.asks:
                credit[turn + 1] += weights.REPLY * said
    return credit


def share_meaning(matches: Sequence[MessageMatch]) -> None:
    """A turn is about what the turns beside it are about. The nearest keeps a score of 1."""
    own = {match.turn: match.meaning for match in matches if match.meaning}
    for match in matches:
        beside = own.get(match.turn - 1, 0) + own.get(match.turn + 1, 0)
        match.meaning += weights.MEANING_NEIGHBOUR * beside
    best = max((match.meaning for match in matches), default=0) or 1
    for match in matches:
        match.meaning /= best


def score_turns(
    matches: Sequence[MessageMatch], credit: Mapping[int, float], span: Span | None
) -> None:
    """Score each by its own words, its neighbours', its meaning and its date."""
    is_hybrid = any(match.meaning for match in matches)
    for match in matches:
        said, work = match.said, match.work
        if said >= work:
            match.score = said + weights.OTHER_FIELD * work + credit.get(match.turn, 0)
        else:
            match.score = work + weights.OTHER_FIELD * said
    best = max((match.score for match in matches), default=0) or 1
    for match in matches:
        by_words = match.score / best
        # Only speech has vectors. Other text would always lose, so its words stand in for them.
        stand_in = by_words if is_hybrid and match.work > match.said else 0
        match.score = by_words + weights.MEANING * max(match.meaning, stand_in)
        if span:
            match.score *= 1 + weights.NAMED_DATE * nearness(match.time, span)


def nearness(time: int, span: Span) -> float:
    """1 inside the span. People speak of a day after it, more than before."""
    if time < span.start:
        return max(0, 1 - (span.start - time) / (weights.DAYS_BEFORE * DAY_MS))
    return max(0, 1 - max(0, time - span.end) / (weights.DAYS_AFTER * DAY_MS))


def topicality(
    stretches: Mapping[int, StretchFacts],
    words: Sequence[float],
    spread: Sequence[Mapping[int, int]],
) -> dict[int, float]:
    """BM25 of whole stretches, from each word's weight and its messages in each. The best has 1."""
    usual = sum(stretch.length for stretch in stretches.values()) / len(stretches) or 1
    scores = dict.fromkeys(stretches, 0.0)
    for weight, held in zip(words, spread, strict=True):
        for key, count in held.items():
            length = 1 + weights.SESSION_LENGTH * (stretches[key].length / usual - 1)
            scores[key] += weight * count / (count + weights.SESSION_SATURATION * length)
    best = max(scores.values()) or 1
    return {key: score / best for key, score in scores.items()}


def score_in_context(
    matches: Iterable[MessageMatch],
    stretches: Mapping[int, StretchFacts],
    topical: Mapping[int, float],
) -> None:
    factors = {key: _factor(stretch) for key, stretch in stretches.items()}
    for match in matches:
        key = match.stretch
        match.score *= (1 + weights.SESSION * topical[key]) * factors[key]


def demote_rewound(
    group: Sequence[MessageMatch], rewound: set[int], roles: Mapping[int, str]
) -> None:
    """Put each abandoned message below the next one in its role that stood."""
    stood = sorted((match for match in group if match.id not in rewound), key=lambda m: m.id)
    for match in group:
        if match.id in rewound:
            later = (m for m in stood if m.id > match.id and roles[m.id] == roles[match.id])
            ceiling = next((other.score * 0.99 for other in later), match.score)
            match.score = min(match.score * weights.REWOUND, ceiling)


def put_last(ranked: list[MessageMatch], echoes: set[int]) -> None:
    """Whatever its neighbours and its session gave it, an echo is no answer."""
    lowest = min((match.score for match in ranked if match.id not in echoes), default=1)
    for match in ranked:
        if match.id in echoes:
            match.score = min(match.score, 0.99 * lowest)


def best_first(matches: Iterable[MessageMatch]) -> list[MessageMatch]:
    return sorted(matches, key=attrgetter("score", "time"), reverse=True)


def by_stretch(matches: Iterable[MessageMatch]) -> dict[int, list[MessageMatch]]:
    """Groups in the order of their best, each with its best first."""
    groups: dict[int, list[MessageMatch]] = {}
    for match in best_first(matches):
        groups.setdefault(match.stretch, []).append(match)
    return groups


def thin_background(groups: Mapping[int, list[MessageMatch]], background: set[int]) -> None:
    """A job that runs every hour says the same each time, so each further run counts for less."""
    factor = 1.0
    for key, group in groups.items():
        if key in background:
            for match in group:
                match.score *= factor
            factor *= weights.CROWDING


def _factor(stretch: StretchFacts) -> float:
    own = weights.OWN_REPO if stretch.is_own_repo else 1
    return own * (weights.BACKGROUND if stretch.is_background else 1)
