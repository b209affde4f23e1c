import socket
from contextlib import closing

import pytest

from tests.clients.lab import Lab


@pytest.fixture(scope="session")
def new_lab(tmp_path_factory):
    """Makes labs, for `with`."""
    if not set(socket.if_nameindex()) <= {(1, "lo")}:
        pytest.fail("run these tests with `make test-clients`, which leaves them only loopback")
    return lambda: closing(Lab(tmp_path_factory.mktemp("lab")))
