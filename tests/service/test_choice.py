import json
import sqlite3
from contextlib import closing

import pytest

from pondpool.backends.choice import choose, require_builtin
from pondpool.backends.pond.sync import warnings
from pondpool.config import ConfigError, load_config
from pondpool.contract.errors import RecallError
from tests.pond.rig import configure_pond
from tests.store.histories import append, line, transcript
from tests.support.history import write_session


@pytest.fixture(autouse=True)
def install_pond(home, tmp_path, monkeypatch):
    monkeypatch.delenv("PONDPOOL_POND_MODE")
    monkeypatch.setenv("PATH", str(tmp_path))

    def install():
        (tmp_path / "pond").write_text("#!/bin/sh\necho 'pond 0.20.2 --with-sync'\n")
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


def test_a_pond_installed_later_switches_nothing(install_pond, home):
    openclaw_history(home)
    assert choose(load_config()).mode == "builtin"
    install_pond()
    assert choose(load_config()).mode == "builtin"


def claude_code_history(home):
    append(transcript(home, "s"), line(1, "kiln"))


def openclaw_history(home):
    write_session(home, "s", ["Fire the kiln."])


def packed_history(home):
    folder = home / ".openclaw/agents/main/agent"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "openclaw-agent.sqlite")) as db, db:
        db.execute("CREATE TABLE transcript_events AS SELECT x'00' AS event_zstd")


@pytest.mark.parametrize(
    ("steps", "mode"),
    [
        ([], "builtin"),
        ([claude_code_history], "builtin"),
        ([openclaw_history], "managed"),
        ([packed_history], "builtin"),
        ([openclaw_history, claude_code_history], "builtin"),
        ([openclaw_history, claude_code_history, configure_pond], "managed"),
        ([openclaw_history, configure_pond, claude_code_history], "builtin"),
    ],
)
def test_pond_is_picked_only_where_it_will_hold_all_history(install_pond, home, steps, mode):
    install_pond()
    for step in steps:
        step(home)
    assert choose(load_config()).mode == mode


def test_a_recorded_choice_stays_and_what_it_misses_is_named(install_pond, home):
    install_pond()
    openclaw_history(home)
    assert choose(load_config()).mode == "managed"
    claude_code_history(home)
    assert choose(load_config()).mode == "managed"
    assert ["claude-code" in warning for warning in warnings(load_config())] == [True]
    assert warnings(load_config({"sources": ["openclaw"]})) == []


def test_nor_does_a_path_that_lacks_it(install_pond, home, monkeypatch):
    install_pond()
    openclaw_history(home)
    assert choose(load_config()).mode == "managed"
    monkeypatch.setenv("PATH", "/nowhere")
    with pytest.raises(RecallError, match="Nothing was changed"):
        require_builtin(load_config(), "forget")


def test_an_archive_outweighs_a_pond(install_pond, home):
    openclaw_history(home)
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
