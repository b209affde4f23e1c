"""Finding pond, and what is said when it is missing, wrong or slow."""

import pytest

from pondpool.backends.pond import backend, binary
from pondpool.config import ConfigError, load_config
from tests.pond import rig
from tests.support.shell import pondpool

INSTALL = "brew install tenequm/tap/pond"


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
    on_path = install(tmp_path, "pond 0.20.2 --with-sync")
    assert binary.find(load_config(environ=env)) == on_path
    with pytest.raises(ConfigError, match=r"pond\.binary_path is /absent"):
        binary.locate(load_config({"pond": {"binary_path": "/absent"}}, environ=env))


@pytest.mark.parametrize(
    ("existing", "bootstraps"),
    [(None, True), ("[adapters.pi]\n", True), ("# empty\n", False), ("not = toml = ", False)],
)
def test_pond_is_never_asked_to_rewrite_a_config(env, tmp_path, home, existing, bootstraps):
    install(tmp_path, "pond 0.20.2 --with-sync")
    if existing is not None:
        rig.configure_pond(home).write_text(existing)
    spec, _ = backend.workers(load_config(environ=env | {"OPENCLAW_PROFILE": "work"}), "managed")
    assert ("--bootstrap" in spec.command) == bootstraps
    assert spec.env["OPENCLAW_STATE_DIR"] == str(home / ".openclaw-work")


@pytest.mark.parametrize(
    ("store", "given"),
    [
        (None, set()),
        ("s3://bucket/pond", {"AWS_PROFILE", "https_proxy"}),
        ("s3+https://host/bucket/pond", {"AWS_PROFILE", "https_proxy"}),
        ("gs://bucket/pond", {"GOOGLE_APPLICATION_CREDENTIALS", "https_proxy"}),
        ("az://account/box/pond", {"AZURE_CLIENT_ID", "https_proxy"}),
    ],
)
@pytest.mark.parametrize("in_file", [False, True])
def test_pond_alone_gets_the_variables_of_its_own_cloud(env, tmp_path, home, store, given, in_file):
    install(tmp_path, "pond 0.20.2 --with-sync")
    names = {"AWS_PROFILE", "GOOGLE_APPLICATION_CREDENTIALS", "AZURE_CLIENT_ID", "https_proxy"}
    if store and in_file:
        rig.configure_pond(home).write_text(f'[storage]\npath = "{store}"\n')
    elif store:
        env |= {"POND_STORAGE_PATH": store}
    config = load_config(environ=env | dict.fromkeys(names, "hunter2"))
    pond, host = backend.workers(config, "managed")
    assert names & pond.env.keys() == given
    assert "hunter2" not in str(host.env)


def test_a_slow_pond_is_given_time_by_the_setting_that_the_error_names(env, tmp_path):
    script = install(tmp_path, "pond 0.20.2 --with-sync")
    script.write_text(script.read_text() + '[ "$2" = --transport ] && exec /bin/sleep 60\n')
    with rig.opened(env, start_timeout_seconds=0.05) as recall:
        reply = recall.call("pond_search", {"query": "kiln"})
    assert reply.code == "unavailable"
    assert "in 0.05 s" in reply.text
    assert "pond.start_timeout_seconds" in reply.text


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
