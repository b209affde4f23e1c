import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.service.fronts import PATIENCE
from tests.support.shell import PONDPOOL

FOLDER = Path(__file__).parent / "typescript"
CALLS = {
    "pond_search": {"query": "kiln"},
    "pond_get_session": {"id": "pots"},
    "pond_get_message": {"id": "pots-m2"},
    "pond_sql": {"query": "SELECT search_text FROM messages"},
}


@pytest.mark.skipif(
    not (shutil.which("node") and (FOLDER / "node_modules").is_dir()),
    reason="needs node, and `npm install --no-package-lock --prefix tests/service/typescript`",
)
@pytest.mark.parametrize("front", ["http", "stdio", "bridge"])
def test_the_typescript_client_calls_every_tool(served, history, front):
    target = [f"http://127.0.0.1:{served.port}/mcp"] if front == "http" else [*PONDPOOL, "mcp"]
    output = subprocess.check_output(
        ["node", FOLDER / "client.js", json.dumps(CALLS), *target],
        env=None if front == "stdio" else served.env,
        timeout=PATIENCE,
    )
    answers = json.loads(output)
    assert answers.keys() == CALLS.keys()
    assert all("cone six" in text for text in answers.values())
