import subprocess
import sys

SCRIPT = """
import sys
from pondpool.service.imports import trim_imports
trim_imports()
import pondpool.service.lifecycle
from mcp_types import Prompt
from pydantic import ValidationError

assert sys.modules["uvicorn"] is None
assert not Prompt.__pydantic_complete__
try:
    Prompt.model_validate({"name": 7})
except ValidationError:
    print(Prompt.model_validate({"name": "kiln"}).name)
"""


def test_a_service_builds_a_validator_only_when_it_needs_it():
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert done.stdout == "kiln\n", done.stderr
