import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.bench
def test_the_benchmark_gets_right_answers_at_a_tiny_size(tmp_path):
    sizes = ["--messages", "400", "--appends", "2", "--large", "600", "--files", "5"]
    command = [sys.executable, "-m", "bench", "ingest", *sizes, "--out", tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    written = json.loads((tmp_path / "ingest.json").read_text())
    assert written["problems"] == []
    assert {written["figures"][phase]["count"] for phase in ("quiet", "steady", "cold")} == {2}
