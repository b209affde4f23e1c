"""Finding pond, and what is said when it is missing, wrong or blind."""

import sqlite3
from contextlib import closing

import pytest

from pondpool.backends.pond import backend, binary
from pondpool.config import ConfigError, load_config
from tests.pond import rig
from tests.support.shell import pondpool

INSTALL = "cargo install pond-db --version 0.17.2 --locked"


@pytest.fixture
def env(tmp_path):
    (tmp_path / "bin").mkdir()
    return rig.environment(tmp_path, PATH=str(tmp_path / "bin"), PONDPOOL_POND_MODE="managed")


def install(tmp_path, says):
    path = tmp_path / "bin" / "pond"
    path.write_text(f"#!/bin/sh\necho '{says}'\n")
    path.chmod(0o700)
    return path


@pytest.mark.parametrize("command", [["search", "kiln"], ["sync"], ["mcp"], ["import", "pond"]])
def test_managed_mode_without_pond_gives_the_install_command(env, command):
    assert INSTALL in pondpool(*command, env=env, expect=1, input="").stderr


def test_another_program_named_pond_is_not_taken_for_it(env, tmp_path):
    install(tmp_path, "pond 1.2.3")
    config = load_config(environ=env)
    assert binary.find(config) is None
    with pytest.raises(ConfigError, match="is not the pond that stores agent sessions"):
        binary.locate(config)


def test_binary_path_beats_path(env, tmp_path):
    on_path = install(tmp_path, "pond 0.17.2 --with-sync")
    assert binary.find(load_config(environ=env)) == on_path
    with pytest.raises(ConfigError, match=r"pond\.binary_path is /absent"):
        binary.locate(load_config({"pond": {"binary_path": "/absent"}}, environ=env))


@pytest.mark.parametrize(
    ("existing", "bootstraps"),
    [(None, True), ("[adapters.pi]\n", True), ("# empty\n", False), ("not = toml = ", False)],
)
def test_pond_is_never_asked_to_rewrite_a_config(env, tmp_path, home, existing, bootstraps):
    install(tmp_path, "pond 0.17.2 --with-sync")
    if existing is not None:
        rig.configure_pond(home).write_text(existing)
    spec, _ = backend.workers(load_config(environ=env | {"OPENCLAW_PROFILE": "work"}), "managed")
    assert ("--bootstrap" in spec.command) == bootstraps
    assert spec.env["OPENCLAW_STATE_DIR"] == str(home / ".openclaw-work")


@pytest.mark.parametrize(
    ("version", "packed", "warns"),
    [("0.17.1", None, True), ("0.17.2", None, False), ("0.17.2", b"zstd", True)],
)
def test_a_store_that_pond_cannot_read_is_pointed_out(env, tmp_path, home, version, packed, warns):
    install(tmp_path, f"pond {version} --with-sync")
    folder = home / ".openclaw" / "agents" / "main" / "agent"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "openclaw-agent.sqlite")) as db, db:
        db.execute("CREATE TABLE session_windows AS SELECT 's1' AS session_id")
        db.execute("CREATE TABLE transcript_events AS SELECT ? AS event_zstd", [packed])
    found = binary.warnings(load_config(environ=env))
    assert ["pondpool import pond" in warning for warning in found] == [True] * warns
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize(
    "pond",
    [
        {"url": "127.0.0.1:9797"},
        {"url": "http://user:hunter2@[bad"},
        {"url": "http://127.0.0.1:1/mcp", "headers": {"Key": "hunter2\r\nOther: x"}},
    ],
)
def test_a_bad_url_or_header_is_refused_without_quoting_it(env, pond):
    with pytest.raises(ConfigError, match=r"pond\.(url|headers)") as caught:
        backend.workers(load_config({"pond": pond}, environ=env), "url")
    assert "hunter2" not in str(caught.value)
