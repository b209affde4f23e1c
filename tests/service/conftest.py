import os

import pytest

from tests.service.fronts import Serve
from tests.support.history import write_session

SETTINGS = """
[serve]
max_connections = 16
max_body_bytes = 20000
request_timeout_seconds = 3
allowed_hosts = ["recall.example"]

[serve.tokens.ops]
agent = "ops"

[serve.tokens.scraper]
metrics_only = true
"""


def write_history(home):
    write_session(home, "pots", ["how hot is the kiln", "the kiln fires to cone six"])
    write_session(home, "pager", ["is the kiln alarm on", "it pages rota"], key="agent:ops:main")
    return home


@pytest.fixture
def history(home):
    return write_history(home)


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """One service for all the tests that do it no lasting harm."""
    top = tmp_path_factory.mktemp("served")
    (top / "config.toml").write_text(SETTINGS)
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - {"PATH", "PYTHONPATH"}:
            patch.delenv(name)
        env = {"PONDPOOL_HOME": str(top), "PONDPOOL_POND_MODE": "builtin", "TZ": "UTC"}
        serve = Serve(env=env | {"HOME": str(write_history(top / "home"))})
    with serve:
        serve.call("pond_search", {"query": "kiln"})
        serve.secret = lambda name: (top / "state" / "tokens" / name).read_text().strip()
        yield serve
