import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from pondpool.config import load_config
from pondpool.engine.sync import sync
from tests.conformance import store
from tests.pond import rig

TAPE = Path(__file__).with_name("pond-0.20.2.json.xz")
BACKENDS = [
    "builtin",
    "peer",  # URL mode, in front of another pondpool
    "recorded",  # managed mode, in front of what the real pond once answered
    pytest.param("managed", marks=rig.needs_pond),
    pytest.param("url", marks=rig.needs_pond),
]


@pytest.fixture(scope="package", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def is_pond(backend):
    return backend not in ("builtin", "peer")


@pytest.fixture(scope="package")
def recall(backend, tmp_path_factory):
    folder = tmp_path_factory.mktemp(backend)
    store.build(folder)
    with ExitStack() as stack:
        settings = _prepare(backend, folder, stack)
        recall = stack.enter_context(rig.opened(rig.environment(folder, "front"), **settings))
        # Now every owner is known, so what is asked of pond does not depend on the order of tests.
        recall.text("pond_search", query="reached")
        yield recall


def _prepare(backend, folder, stack):
    port = rig.free_port()
    url = f"http://127.0.0.1:{port}/mcp"
    if backend == "builtin":
        sync(load_config(environ=rig.environment(folder, "front")))
        return {"mode": "builtin"}
    if backend == "peer":
        token = "a-token-for-this-test-only"
        env = rig.environment(folder, PONDPOOL_TOKEN=token, PONDPOOL_POND_MODE="builtin")
        sync(load_config(environ=env))
        stack.enter_context(rig.pondpool_serving(env, port))
        return {"url": url, "headers": {"Authorization": f"Bearer {token}"}}
    if backend == "recorded" and not os.environ.get("RECORD_POND"):
        return {"binary_path": str(rig.stand_in(folder, TAPE, "-"))}

    rig.configure_pond(folder / "home")
    rig.run_pond(rig.environment(folder), "sync")
    if backend == "url":
        stack.enter_context(rig.pond_serving(rig.environment(folder), port))
        return {"url": url}
    if backend == "recorded":
        return {"binary_path": str(rig.stand_in(folder, TAPE, rig.POND))}
    return {"mode": "managed"}
