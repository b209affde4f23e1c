import json

import pytest

from bench.companions import main


@pytest.mark.bench
def test_the_benchmark_runs_and_agrees_with_a_plain_scan(tmp_path):
    sizes = ["--messages", "60", "--atoms", "300", "--runs", "5"]
    main([*sizes, "--out", str(tmp_path)], standalone_mode=False)
    written = json.loads((tmp_path / "companions.json").read_text())
    assert written["problems"] == []
    assert len(written["tables"][0]["rows"]) == 6
