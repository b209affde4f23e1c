import contextlib
import os
from pathlib import Path

import pytest

from tests.host.lab import RELEASES, Host

CACHE = os.environ.get("HOST_TEST_CACHE")


@pytest.fixture(
    scope="session", params=os.environ.get("HOST_TEST_RELEASES", "").split() or RELEASES
)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def host(release, tmp_path_factory):
    """Modules share this host, and so its history: each uses chats and words of its own."""
    with installed(release, tmp_path_factory.mktemp("host")) as host:
        yield host


@contextlib.contextmanager
def installed(release, home):
    """A host with pondpool installed from its wheel, and no gateway running."""
    if CACHE is None:
        pytest.fail("run these tests with `make test-host`, which installs what they need")
    host = Host(Path(CACHE), release, home)
    try:
        host.install_output = host.pondpool("install", "openclaw", "--yes")
        yield host
    finally:
        host.stop()
        host.mock.shutdown()
        host.mock.server_close()
