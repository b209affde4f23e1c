import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp_types import jsonrpc_message_adapter

from pondpool.service.decoding import decode
from tests.service.fronts import INITIALIZE

PING = b'{"jsonrpc":"2.0","id":7,"method":"ping","params":{"x":%b}}'


@pytest.mark.parametrize(
    ("line", "owed"),
    [
        (b"hello", [(None, -32700)]),
        (PING % b'"\xff"', [(7, -32700)]),
        (PING[:40], [(7, -32700)]),
        (PING % (b"[" * 9999 + b"]" * 9999), [(7, -32700)]),
        (PING % (b"9" * 9999), [(7, -32700)]),
        (b'{"id":7,"method":"ping"}', [(7, -32600)]),
        (b'{"jsonrpc":"2.0","id":"a","method":"ping","params":3}', [("a", -32600)]),
        (b'{"jsonrpc":"2.0","id":7}', [(7, -32600)]),
        (b'{"jsonrpc":"2.0","id":1.5,"method":"ping"}', [(None, -32600)]),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', [(None, -32600)]),
        (b'[{"id":1},{"id":2}]', [(1, -32600), (2, -32600)]),
        (b"[]", [(None, -32600)]),
        (b"null", [(None, -32600)]),
    ],
    ids=lambda value: repr(value)[:60],
)
def test_each_unusable_request_is_answered(line, owed):
    assert [(error.id, error.error.code) for error in decode(line, 99)] == owed


def test_a_bom_and_half_an_emoji_are_forgiven():
    line = b"\xef\xbb\xbf" + PING % b'"\\ud83d\\ude00 \\ud83d"' + b"\r"
    assert decode(line, 99).params == {"x": "😀 \ufffd"}


scalars = st.sampled_from([None, True, 1, 2.5, "2.0", "ping", "notifications/x", "\ud83d", 10**30])
fields = st.sampled_from(["jsonrpc", "id", "method", "params", "result", "error"])
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(fields, inner))


@given(st.binary() | values.map(lambda value: json.dumps(value).encode()))
def test_whatever_comes_in_what_goes_out_can_be_sent(line):
    decoded = decode(line, 99)
    for message in decoded if isinstance(decoded, list) else [decoded]:
        assert json.loads(jsonrpc_message_adapter.dump_json(message))["jsonrpc"] == "2.0"


@pytest.mark.parametrize(
    ("asked", "offered"), [("2025-03-26", "2024-11-05"), ("2025-06-18", "2025-06-18")]
)
def test_a_revision_that_requires_batches_is_not_agreed_to(served, asked, offered):
    params = INITIALIZE | {"protocolVersion": asked}
    _, body = served.post({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
    assert json.loads(body)["result"]["protocolVersion"] == offered
