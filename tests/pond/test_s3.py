"""Several pondpools over one store, on a real S3 server: SeaweedFS, on loopback."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from bench.processes import alive
from tests.pond import rig
from tests.support.history import write_session
from tests.support.waiting import eventually

WEED = shutil.which("weed")
EXAMPLE = Path(__file__).parents[2] / "ops" / "s3" / "pond.env"
TOKEN = "a-token-for-this-test-only"

pytestmark = [
    *rig.needs_pond,
    pytest.mark.skipif(WEED is None, reason="needs SeaweedFS's `weed` on PATH"),
]


@contextmanager
def s3_server(folder):
    """Yields pond's variables for it: those of the example, with another address."""
    lines = EXAMPLE.read_text().splitlines()
    variables = dict(line.split("=", 1) for line in lines if line.startswith("POND_"))
    keys = {
        "accessKey": variables["POND_CREDS_DEFAULT_ACCESS_KEY_ID"],
        "secretKey": variables["POND_CREDS_DEFAULT_SECRET_ACCESS_KEY"],
    }
    folder.mkdir()
    identity = {
        "name": "pond",
        "credentials": [keys],
        "actions": ["Admin", "Read", "List", "Write"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": rig.free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        *(WEED, "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=16", "-volume.max=32"),
        *("-s3", f"-s3.config={folder}/s3.json", "-s3.iam=false", "-s3.port.iceberg=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    env = {"HOME": str(folder)}
    with rig.listening(command, env, ports["s3.port"], cwd=folder):
        master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
        subprocess.run(
            [WEED, "shell", master],
            input=b"s3.bucket.create -name sessions\n",
            env=env,
            cwd=folder,
            check=True,
            timeout=100,
        )
        address = f"s3+http://127.0.0.1:{ports['s3.port']}/sessions/pond"
        yield variables | {"POND_STORAGE_PATH": address}


def finds(client, word, message_id):
    return message_id in client.call("pond_search", {"query": word}).text


def test_two_pondpools_answer_from_one_store_and_one_outlives_the_other(tmp_path, home):
    write_session(home, "kiln", ["Is the kiln hot?", "It reached cone six."])
    rig.configure_pond(home)
    with ExitStack() as stack:
        store = stack.enter_context(s3_server(tmp_path / "s3"))
        syncer = rig.environment(tmp_path, **store)
        rig.run_pond(syncer, "sync")

        def machine(name):
            """It has no history of its own, and shares nothing but the bucket."""
            (tmp_path / name / "home").mkdir(parents=True)
            env, port = rig.environment(tmp_path / name), rig.free_port()
            own = {"PONDPOOL_POND_MODE": "managed", "PONDPOOL_TOKEN": TOKEN}
            service = stack.enter_context(rig.pondpool_serving(env | store | own, port))
            at = {"url": f"http://127.0.0.1:{port}/mcp"}
            at["headers"] = {"Authorization": f"Bearer {TOKEN}"}
            return service, stack.enter_context(rig.opened(rig.environment(tmp_path, name), **at))

        (doomed, first), (_, second) = machine("first"), machine("second")
        assert finds(first, "cone", "kiln-m2")
        assert finds(second, "cone", "kiln-m2")

        tree = psutil.Process(doomed.pid).children(recursive=True)
        doomed.kill()
        assert finds(second, "cone", "kiln-m2")
        write_session(home, "glaze", ["A new glaze."], key="agent:main:other")
        rig.run_pond(syncer, "sync")
        eventually(lambda: finds(second, "glaze", "glaze-m1"))
        assert first.call("pond_search", {"query": "cone"}).code == "unavailable"
        assert not alive(tree)
    assert not list(tmp_path.glob("*/home/.local/share/pond/*.lance"))
