import os
from pathlib import Path

import pytest

from pondpool.config import ConfigError, Places, load_config
from pondpool.config.load import worker_config, worker_environment
from pondpool.files import private_folder


@pytest.fixture
def file(config):
    return private_folder(config.places.config_file.parent) / "config.toml"


def test_flags_beat_variables_which_beat_the_file(file, monkeypatch):
    file.write_text("[pool]\nreaders = 3\nqueue_limit = 7\nidle_seconds = 9\n")
    monkeypatch.setenv("PONDPOOL_POOL_READERS", "4")
    monkeypatch.setenv("PONDPOOL_POOL_QUEUE_LIMIT", "8")
    pool = load_config({"pool": {"readers": 5}}).pool
    assert (pool.readers, pool.queue_limit, pool.idle_seconds) == (5, 8, 9)


@pytest.mark.parametrize("text", ["openclaw, codex", '["openclaw", "codex"]'])
def test_a_list_in_a_variable(text, monkeypatch):
    monkeypatch.setenv("PONDPOOL_SOURCES", text)
    assert load_config().sources == ("openclaw", "codex")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[pool]\nreeders = 2", "unknown key 'pool.reeders'; did you mean 'pool.readers'?"),
        ("[pond]\nbinaryPath = 'x'", "did you mean 'pond.binary_path'?"),
        ("zzz = 1", "unknown key 'zzz'; docs/configuration.md"),
        ("[pool]\nreaders = 0", "pool.readers is wrong: Expected `int` >= 1"),
        ("[pond]\nmode = 'cloud'", "pond.mode is wrong"),
        ("[pond]\nbinary_path = 3", "pond.binary_path is wrong"),
        ("[archive.extra_roots]\nclaude = []", "'claude', which is not openclaw, claude-code"),
        ("[pool\n", "is not valid TOML"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(file, text, complaint):
    file.write_text(text)
    with pytest.raises(ConfigError) as caught:
        load_config()
    assert str(file) in str(caught.value)
    assert complaint in str(caught.value)


def test_a_bad_variable_is_named(monkeypatch):
    monkeypatch.setenv("PONDPOOL_METRICS_PORT", "high")
    with pytest.raises(ConfigError, match=r"^PONDPOOL_METRICS_PORT: metrics_port is wrong"):
        load_config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_editors_save_them(file, encoding, line_end):
    lines = ["[archive]", "", "exclude_projects = ['/café']", ""]
    file.write_bytes(line_end.join(lines).encode(encoding))
    assert load_config().archive.exclude_projects == ("/café",)


def test_another_encoding_is_refused_with_the_fix(file):
    file.write_text("[archive]", encoding="utf-16")
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        load_config()


def test_paths_start_at_home_or_beside_the_file(file, home):
    file.write_text("[archive.extra_roots]\ncodex = ['~/a', 'b', '/c']")
    assert load_config().archive.extra_roots == {
        "codex": (home / "a", file.parent / "b", Path("/c"))
    }


def test_places_follow_xdg_and_ignore_relative_values():
    places = Places.find({"HOME": "/h", "XDG_DATA_HOME": "/d", "XDG_CONFIG_HOME": "relative"})
    assert places.data == Path("/d/pondpool")
    assert places.config_file == Path("/h/.config/pondpool/config.toml")


def test_every_folder_that_we_make_is_private(tmp_path):
    made = private_folder(tmp_path / "a" / "b")
    assert [folder.stat().st_mode & 0o777 for folder in (made, made.parent)] == [0o700, 0o700]


def test_a_worker_gets_its_settings_and_no_credentials(monkeypatch, tmp_path):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    monkeypatch.setenv("PONDPOOL_HOME", str(odd))
    for name in ("PONDPOOL_TOKEN", "POND_CREDS_DEFAULT_SECRET_ACCESS_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, "hush-hush")
    config = load_config({"pond": {"headers": {"X-Key": "hush-hush"}}, "sources": ["pi"]})
    environment = worker_environment(config)
    assert "hush-hush" not in str(environment)
    assert worker_config(environment).sources == ("pi",)
    assert worker_config(environment).places.data == odd / "data"
