import os
from pathlib import Path

import hypothesis
import pytest

from pondpool.config import load_config
from pondpool.registry import VARIABLES

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")

OUTSIDE = ("PONDPOOL_", "POND_", "XDG_", "OPENCLAW_", *VARIABLES)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty HOME, so that no test can see or touch the real one."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in [name for name in os.environ if name.startswith(OUTSIDE)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PONDPOOL_HOME", str(tmp_path / "pondpool"))
    monkeypatch.setenv("PONDPOOL_POND_MODE", "builtin")  # even where pond is on PATH
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # each child would compile anew
    return folder


@pytest.fixture
def config(home):
    return load_config()


@pytest.fixture(scope="session")
def shared():
    """Public sample data, which is no part of the project. Copy a folder before opening it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public sample data in ../shared/data")
    return folder
