import socket

import pytest

from tests.service.fronts import PATIENCE


def test_a_browser_gets_a_page_in_which_text_stays_text(served):
    status, page = served.http("GET", "/%3Cb%3Ekiln", accept="text/html")
    assert status == 404
    assert "<h1>There is nothing at /&lt;b&gt;kiln</h1>" in page


def test_other_clients_get_plain_text_and_a_last_slash_changes_nothing(served):
    assert served.http("GET", "/kiln") == (404, "pondpool serves nothing at this path\n")
    assert served.http("GET", "/healthz/") == (200, "ok\n")


def test_a_client_that_reads_no_answers_is_dropped(served):
    with socket.create_connection(("127.0.0.1", served.port), PATIENCE) as peer:
        request = b"GET /%b HTTP/1.1\r\nHost: localhost\r\nAccept: text/html\r\n\r\n" % (
            b"<" * 9999
        )
        with pytest.raises(ConnectionError):
            peer.sendall(request * 9999)
