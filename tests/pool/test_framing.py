import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.pool.framing import BadLine, LineSplitter


def split(pieces, limit):
    splitter = LineSplitter(limit)
    return [line for piece in pieces for line in splitter.feed(piece)] + splitter.flush()


@given(st.lists(st.sampled_from([b"\n", b"\r\n", b"{}", b"\xff", b"x" * 400])), st.integers(1, 900))
def test_how_the_bytes_arrive_makes_no_difference(parts, step):
    data = b"".join(parts)
    whole = split([data], 700)
    assert split([data[at : at + step] for at in range(0, len(data), step)], 700) == whole
    assert [line for line in whole if isinstance(line, bytes)] == [
        line for line in data.split(b"\n") if line.strip() and len(line) <= 700
    ]


def test_an_overlong_line_keeps_only_its_edges():
    [bad, good] = split([b"start", *[b"x" * 1000] * 1000, b"end\nnext"], 1000)
    assert (bad.size, bad.too_long, good) == (1_000_008, True, b"next")
    assert (bad.head[:5], bad.tail[-3:]) == (b"start", b"end")
    assert len(bad.head + bad.tail) < 1000


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b'{"jsonrpc":"2.0","id":7,"result":BODY}', 7),
        (b'{"id": "a-1", "result": BODY, "jsonrpc": "2.0"}', "a-1"),
        (b'{"result":BODY,"jsonrpc":"2.0","id":12}\r', 12),
        (b'{"result":BODY,"id":12,"jsonrpc":"2.0"}', 12),
        (b'{"jsonrpc":"2.0","result":{"body":BODY,"id":3}}', None),
        (b'{"id":3,"level":"info","message":BODY}', None),
        (b"BODY", None),
    ],
)
def test_only_a_message_s_own_id_is_recovered(line, expected):
    assert BadLine.of(line.replace(b"BODY", b'"' + b"x" * 999 + b'"')).message_id == expected
