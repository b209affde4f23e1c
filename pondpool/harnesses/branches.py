"""Notice when a conversation goes back to an earlier point, or returns to an abandoned one."""

from itertools import islice
from zlib import crc32

from msgspec import Struct, field

from pondpool.harnesses.events import Rewind
from pondpool.harnesses.values import name

REMEMBERED_TURNS = 400
_MAX_POINTS = 2000
_ROOT = 0


class Branches(Struct, array_like=True):
    """The tree of a session's latest turns, numbered in order. A turn starts at a prompt.

    Users go back to where a turn began or ended, so only those points are kept, and the state
    stays small. An entry with no parent, or an unknown one, continues the live turn: compaction,
    parallel calls and lost lines all look like that, and none of them abandons anything.
    """

    prompts: dict[int, str] = field(default_factory=dict)
    parents: dict[int, int] = field(default_factory=dict)
    """Only of turns that do not follow the one before."""
    points: dict[int, int] = field(default_factory=dict)
    """From the checksum of an entry's id to the turn that ends there."""
    newest: int = _ROOT
    live: int = _ROOT
    cursor: int = _ROOT
    """The turn that the latest entry descends from."""
    latest: str | None = None

    def follow(self, entry: str, parent: object) -> None:
        """Take note of any entry of the tree."""
        if parent != self.latest:
            self.go_to(name(parent))
        self.latest = entry

    def go_to(self, entry: str | None) -> None:
        turn = self.points.get(crc32(entry.encode()), self.live) if entry else self.live
        if turn != self.cursor and self.latest:
            self.points.setdefault(crc32(self.latest.encode()), self.cursor)
        self.cursor, self.latest = turn, entry

    def mark(self) -> None:
        """Remember the latest entry too as a point that the user may go back to."""
        if self.latest:
            self.points[crc32(self.latest.encode())] = self.cursor
        if len(self.points) > _MAX_POINTS:
            self.points = dict(islice(self.points.items(), _MAX_POINTS // 4, None))

    def prompt(self, entry: str, parent: str | None) -> list[Rewind]:
        """Start a turn at the entry just followed."""
        if self.cursor != self.live and entry in self.prompts.values():
            self.cursor = self.live  # a line written twice is no second attempt
            return []
        if parent:
            self.points[crc32(parent.encode())] = self.cursor
        self.newest += 1
        self.prompts[self.newest] = entry
        if self.cursor != self.newest - 1:
            self.parents[self.newest] = self.cursor
        rewinds = self.settle() if self.cursor != self.live else []
        self.live = self.cursor = self.newest
        if len(self.prompts) > REMEMBERED_TURNS * 5 // 4:
            self._forget_before(self.newest - REMEMBERED_TURNS)
        return rewinds

    def settle(self) -> list[Rewind]:
        """Make the latest entry's branch the live one."""
        before, after = self._ancestry(self.live), self._ancestry(self.cursor)
        self.live = self.cursor
        return [
            Rewind(self.prompts[turn], self.prompts.get(turn + 1), rewound=turn in before)
            for turn in sorted(before ^ after)
        ]

    def roll_back(self, turns: int) -> list[Rewind]:
        """Abandon the last `turns` of the live branch."""
        ancestry = sorted(self._ancestry(self.live), reverse=True)
        self.cursor = ancestry[turns] if turns < len(ancestry) else _ROOT
        return self.settle()

    def _ancestry(self, turn: int) -> set[int]:
        found = set()
        while turn in self.prompts:
            found.add(turn)
            turn = self.parents.get(turn, turn - 1)
        return found

    def _forget_before(self, oldest: int) -> None:
        self.prompts = {turn: entry for turn, entry in self.prompts.items() if turn >= oldest}
        self.parents = {turn: parent for turn, parent in self.parents.items() if turn >= oldest}
        self.points = {point: turn for point, turn in self.points.items() if turn >= oldest}
