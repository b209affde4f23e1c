import re

import msgspec

from pondpool.contract.rows import Part, Row, Session, SessionPage, Turn
from pondpool.recall.masking import redact_answer, redact_row


def test_a_subagents_title_is_redacted_as_its_parents_is():
    session = Session(session_id="s", source_agent="pi", project="/kiln", title="hunter2")
    page = SessionPage(session=session, turns=(), earlier=0, later=0, subagents=(session,))
    masked = redact_answer(page, lambda text: text.replace("hunter2", "*"))
    assert (masked.session.title, masked.subagents[0].title) == ("*", "*")


def test_every_text_field_is_masked_unless_it_is_an_id():
    session = Session("hunter2", "hunter2", "hunter2", "hunter2", "hunter2", "hunter2", "hunter2")
    part = Part("tool_call", "hunter2", "hunter2", call_id="hunter2")
    turn = Turn("hunter2", "user", 0, "hunter2", 0, (part,), "hunter2", ("hunter2",))
    page = SessionPage(session, (turn,), 0, 0, anchor="hunter2", notes=("hunter2",))
    masked = msgspec.json.encode(redact_answer(page, lambda _: "*")).decode()
    kept = re.findall(r'"(\w+)":\[?"hunter2"', masked)
    assert sorted(kept) == ["anchor", "call_id", "message_id", "session_id"]
    assert '"role":"user"' in masked


def test_a_field_that_is_added_later_is_masked():
    class Later(Row, frozen=True):
        mood: str | None
        aliases: tuple[tuple[str, int], ...]

    assert redact_row(Later("a", (("b", 1),)), lambda _: "*") == Later("*", (("*", 1),))
