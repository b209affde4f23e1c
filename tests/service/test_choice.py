import json

import pytest

from pondpool.backends.choice import choose, require_builtin
from pondpool.config import ConfigError, load_config
from pondpool.contract.errors import RecallError


@pytest.fixture(autouse=True)
def install_pond(home, tmp_path, monkeypatch):
    monkeypatch.delenv("PONDPOOL_POND_MODE")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install():
        (tmp_path / "pond").write_text("#!/bin/sh\necho 'pond 0.17.2 --with-sync'\n")
        (tmp_path / "pond").chmod(0o700)

    return install


@pytest.mark.parametrize(
    ("pond", "mode"),
    [
        ({"url": "http://127.0.0.1:1/mcp"}, "url"),
        ({"binary_path": "/opt/pond"}, "managed"),
        ({"mode": "builtin", "binary_path": "/opt/pond"}, "builtin"),
    ],
)
def test_settings_decide(pond, mode):
    assert choose(load_config({"pond": pond})).mode == mode


@pytest.mark.parametrize("pond", [{"mode": "url"}, {"url": "http://a/", "binary_path": "/pond"}])
def test_unclear_settings_are_refused(pond):
    with pytest.raises(ConfigError, match=r"pond\.url"):
        choose(load_config({"pond": pond}))


def test_a_pond_installed_later_switches_nothing(install_pond):
    assert choose(load_config()).mode == "builtin"
    install_pond()
    assert choose(load_config()).mode == "builtin"


def test_nor_does_a_path_that_lacks_it(install_pond, monkeypatch):
    install_pond()
    assert choose(load_config()).mode == "managed"
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(RecallError, match="Nothing was changed"):
        require_builtin(load_config(), "forget")


def test_an_archive_outweighs_a_pond(install_pond):
    install_pond()
    config = load_config()
    config.places.data.mkdir(parents=True)
    config.places.archive.touch()
    assert choose(config).mode == "builtin"


@pytest.mark.parametrize(
    ("text", "complaint"), [(json.dumps({"format": 2}), "newer"), ("{", "damaged"), ("", "damaged")]
)
def test_an_unusable_record_is_never_guessed_at(text, complaint):
    config = load_config()
    config.places.state.mkdir(parents=True)
    (config.places.state / "backend.json").write_text(text)
    with pytest.raises(ConfigError, match=complaint):
        choose(config)
