from pondpool.contract.rows import Session, SessionPage
from pondpool.recall.masking import redact_answer


def test_a_subagents_title_is_redacted_as_its_parents_is():
    session = Session(session_id="s", source_agent="pi", project="/kiln", title="hunter2")
    page = SessionPage(session=session, turns=(), earlier=0, later=0, subagents=(session,))
    masked = redact_answer(page, lambda text: text.replace("hunter2", "*"))
    assert (masked.session.title, masked.subagents[0].title) == ("*", "*")
