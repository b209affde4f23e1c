"""Read a session's messages with their tool bodies, as far as a caller goes on asking."""

from collections.abc import Iterator
from contextlib import closing

from pondpool.contract.rows import WholeMessage
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.ids import Ids
from pondpool.work.steps import Step, Timeline

END = 2**62
"""A position past any session's last."""

PROMPTS = "turn IS NOT NULL AND role = 'user'"

_CALL_TO_RESULT = 64  # messages


class SessionWork:
    """The messages of one session that are in scope, and that meet a condition."""

    def __init__(self, catalog: Catalog, ids: Ids, session: int, condition: str = "true") -> None:
        self._catalog = catalog
        self.where = f"session = {session} AND {ids.in_scope(session)} AND {condition}"
        """The SQL condition on `message` that selects them."""

    def placed(
        self, start: int = 0, end: int = END, *, only: str = "true", backwards: bool = False
    ) -> Iterator[tuple[int, WholeMessage]]:
        """Yield the messages from position `start` and before `end`, each with its position."""
        rows = self._catalog.db.execute(
            "SELECT position, message_id, role, timestamp, text_id, slot FROM message"
            f" WHERE {self.where} AND position >= ? AND position < ? AND {only}"
            f" ORDER BY position {'DESC' if backwards else 'ASC'}",
            (start, end),
        )
        with closing(rows):
            for position, message_id, role, timestamp, text_id, slot in rows:
                parts = self._catalog.parts(text_id, slot)
                yield position, WholeMessage(message_id, role, timestamp, parts)

    def messages(
        self, start: int = 0, end: int = END, *, only: str = "true", backwards: bool = False
    ) -> Iterator[WholeMessage]:
        return (message for _, message in self.placed(start, end, only=only, backwards=backwards))

    def steps(self, start: int, end: int) -> list[Step]:
        """The steps that were called in that range. Their results may lie just past it."""
        timeline = Timeline()
        for message in self.messages(start, end):
            timeline.add(message)
        steps = timeline.steps[:]
        if waiting := {step for step in steps if step.result_id is None}:
            for message in self.messages(end, end + _CALL_TO_RESULT):
                waiting.difference_update(timeline.add(message))
                if not waiting:
                    break
        return steps

    def next_turn(self, after: int) -> int:
        """The position of the first message with speech past that one, or `END`."""
        position: int | None = self._catalog.db.execute(
            f"SELECT min(position) FROM message WHERE {self.where} AND position > ?"
            " AND turn IS NOT NULL",
            (after,),
        ).get
        return END if position is None else position
