"""Score and order matches. This is pure: every number is an argument or is in `weights`."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter

from msgspec import Struct

from pondpool.engine.search import weights
from pondpool.engine.search.dates import DAY_MS, Span


class MessageMatch(Struct, gc=False):
    """A message that a search has fetched, with its scores so far."""

    id: int
    origin: int
    """The message that this is a fork's copy of, else 0."""
    stretch: int
    """Its session and the stretch in it, as one key."""
    turn: int
    """Its turn's key, which is one more than that of the spoken message before it."""
    asks: int
    time: int
    said_chars: int
    said: float = 0
    work: float = 0
    meaning: float = 0
    score: float = 0

    @property
    def is_spoken(self) -> bool:
        """Whether it is its speech that matched best."""
        return self.said >= self.work and self.said_chars > 0


class StretchFacts(Struct, frozen=True):
    """What ranking knows of a stretch as a whole."""

    title: str
    name_chars: int
    """The length of what names it in a heading."""
    is_one_of_several: bool
    is_background: bool
    is_own_repo: bool


class StretchEvidence(Struct, frozen=True):
    """How well a stretch as a whole fits a query."""

    topic: float
    title: float
    """The share of the query's weight that its title has."""
    said_chars: int


def closeness(nearest: Sequence[tuple[int, float]]) -> dict[int, float]:
    """Scale cosines, given best first: 1 for the nearest message and 0 for the last one kept."""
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
    """Keep one of each message that forks share: the first to be stored."""
    if not any(match.origin for match in matches):
        return matches
    first: dict[int, MessageMatch] = {}
    for match in sorted(matches, key=lambda match: match.id):
        first.setdefault(match.origin or match.id, match)
    return list(first.values())


def mute(echoes: Iterable[MessageMatch]) -> None:
    """Scale down the question's echoes, so that they neither set the scale nor lift neighbours."""
    for echo in echoes:
        echo.said *= weights.ECHO
        echo.work *= weights.ECHO
        echo.meaning *= weights.ECHO


def lent_credit(matches: Iterable[MessageMatch]) -> dict[int, float]:
    """Credit each turn for the matches around it, since an answer seldom repeats its question."""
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
    """Weigh each turn's meaning by its length, add some of its neighbours', and scale to 1."""
    for match in matches:
        if match.meaning:
            chars = min(match.said_chars, weights.MEANING_FULL_CHARS)
            match.meaning *= (1 + chars / 200) ** weights.MEANING_LENGTH
    own = {match.turn: match.meaning for match in matches if match.meaning}
    for match in matches:
        beside = own.get(match.turn - 1, 0) + own.get(match.turn + 1, 0)
        match.meaning += weights.MEANING_NEIGHBOUR * beside
    best = max((match.meaning for match in matches), default=0) or 1
    for match in matches:
        match.meaning /= best


def score_turns(
    matches: Sequence[MessageMatch],
    credit: Mapping[int, float],
    span: Span | None,
    context: float = 1,
) -> None:
    """Score each match by its words and its date and, times `context`, by all else."""
    is_hybrid = any(match.meaning for match in matches)
    for match in matches:
        lent = context * credit.get(match.turn, 0)
        match.score = match.said + lent if match.said >= match.work else match.work
    best = max((match.score for match in matches), default=0) or 1
    for match in matches:
        by_words = match.score / best
        # Only speech has vectors. Other text would always lose, so its words stand in for them.
        stand_in = by_words if is_hybrid and match.work > match.said else 0
        match.score = by_words + context * weights.MEANING * max(match.meaning, stand_in)
        if span:
            match.score *= 1 + weights.NAMED_DATE * nearness(match.time, span)


def nearness(time: int, span: Span) -> float:
    """Give 1 inside the span, and less outside. People speak of a day after it more than before."""
    if time < span.start:
        return max(0, 1 - (span.start - time) / (weights.DAYS_BEFORE * DAY_MS))
    return max(0, 1 - max(0, time - span.end) / (weights.DAYS_AFTER * DAY_MS))


def topicality(
    lengths: Mapping[int, int], words: Sequence[float], spread: Sequence[Mapping[int, int]]
) -> dict[int, float]:
    """Score whole stretches by BM25, from each word's weight and counts. The best gets 1."""
    usual = sum(lengths.values()) / len(lengths) or 1
    scores = dict.fromkeys(lengths, 0.0)
    for weight, held in zip(words, spread, strict=True):
        for key, count in held.items():
            length = 1 + weights.TOPIC_LENGTH * (lengths[key] / usual - 1)
            scores[key] += weight * count / (count + weights.TOPIC_SATURATION * length)
    best = max(scores.values()) or 1
    return {key: score / best for key, score in scores.items()}


def aptness(group: Sequence[MessageMatch], evidence: StretchEvidence, top: float) -> float:
    """Judge a stretch as a whole. `group` has its matches, best first; `top` is the best of all."""
    support = sum((match.score / top) ** 2 for match in group[1:])
    credit = (
        weights.TOPIC * evidence.topic
        + weights.TITLE * evidence.title
        + weights.SUPPORT * math.log1p(support)
        + weights.NEAREST_MEANING * max(match.meaning for match in group)
    )
    length = min(evidence.said_chars, weights.LONGEST_CHARS) / weights.LONG_CHARS
    return (1 + credit) * math.pow(1 + length, -weights.LENGTH_DECAY)


def preference(stretch: StretchFacts) -> float:
    own = weights.OWN_REPO if stretch.is_own_repo else 1
    return own * (weights.BACKGROUND if stretch.is_background else 1)


def demote_rewound(
    group: Sequence[MessageMatch], rewound: set[int], roles: Mapping[int, str]
) -> None:
    """Put each rewound message below the next one in its role that was kept."""
    stood = sorted((match for match in group if match.id not in rewound), key=lambda m: m.id)
    for match in group:
        if match.id in rewound:
            later = (m for m in stood if m.id > match.id and roles[m.id] == roles[match.id])
            ceiling = next((other.score * 0.99 for other in later), match.score)
            match.score = min(match.score * weights.REWOUND, ceiling)


def put_last(ranked: list[MessageMatch], echoes: set[int]) -> None:
    """Put the question's echoes last, whatever their neighbours and sessions gave them."""
    lowest = min((match.score for match in ranked if match.id not in echoes), default=1)
    for match in ranked:
        if match.id in echoes:
            match.score = min(match.score, 0.99 * lowest)


def best_first(matches: Iterable[MessageMatch]) -> list[MessageMatch]:
    return sorted(matches, key=attrgetter("score", "time"), reverse=True)


def by_stretch(matches: Iterable[MessageMatch]) -> dict[int, list[MessageMatch]]:
    """Group matches by stretch. Both the groups and their matches come best first."""
    groups: dict[int, list[MessageMatch]] = {}
    for match in best_first(matches):
        groups.setdefault(match.stretch, []).append(match)
    return groups


def thin_background(groups: Mapping[int, list[MessageMatch]], background: set[int]) -> None:
    """Discount each further background session: an hourly job says the same each time."""
    factor = 1.0
    for key, group in groups.items():
        if key in background:
            for match in group:
                match.score *= factor
            factor *= weights.CROWDING
