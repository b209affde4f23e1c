import re

from hypothesis import given, settings
from hypothesis import strategies as st

from pondpool.contract import paging
from pondpool.contract.requests import MessageRequest
from pondpool.contract.rows import Part, Session, Turn
from pondpool.policy.budget import Budget

KINDS = st.sampled_from(["text", "reasoning", "tool_call", "tool_result"])
SIZES = st.sampled_from([0, 1, 900, 7000, 32_767, 32_768, 40_000])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(KINDS, SIZES), max_size=4), st.sampled_from([8192, 32_768]))
def test_following_the_offsets_shows_every_character_once(shapes, most):
    parts = [Part(kind, "%" * size) for kind, size in shapes]
    offset, shown = 0, 0
    while offset is not None:
        request = MessageRequest("m", offset=offset)
        view = paging.view(request, Session("s", "pi", "/"), Turn("m", "user", 0, ""), parts)
        text, _ = Budget(most).bound(request, view, "everything")
        assert len(text.encode()) <= most
        shown += text.count("%")
        more = re.search(r"pass offset=(\d+)", text)
        assert not more or int(more[1]) > offset
        offset = more and int(more[1])
    assert shown == sum(size for _, size in shapes)
