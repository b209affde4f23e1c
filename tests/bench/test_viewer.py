"""The viewer's benchmark at a tiny size. It checks each page's words, and times do not count."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.bench,
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH"),
]


def test_every_figure_is_measured(tmp_path):
    sizes = ["--messages", "2k", "--long", "400", "--rounds", "1", "--frames", "20"]
    command = [sys.executable, "-m", "bench", "viewer", tmp_path, *sizes]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stderr == ""
    assert done.stdout.count("(target") == 12
