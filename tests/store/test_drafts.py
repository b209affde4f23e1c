"""A backup or a restore that is cut short leaves nothing behind."""

import subprocess
import sys

import pytest

from pondpool.engine.sync import sync
from pondpool.engine.upkeep import drafts
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from tests.store.histories import append, filler, transcript

# The command signals itself in mid-write, which no timer could be sure to hit.
CUT_SHORT = """
import os, runpy, signal, sys
from pondpool.engine.upkeep import drafts, lent_file, restore
name, kind = sys.argv.pop(1), sys.argv.pop(1)
if kind == "named":
    drafts._nameless = lambda folder: None
def stop():
    os.kill(os.getpid(), getattr(signal, name))
def write(self, data, offset, real=lent_file._File.xWrite):
    real(self, data, offset)
    if offset > 20_000:
        stop()
def lines(*_, **__):
    yield b"x" * 100_000
    stop()
    yield b"y"
lent_file._File.xWrite, restore.without_husks = write, lines
runpy.run_module("pondpool", run_name="__main__")
"""


@pytest.fixture(params=["backup", "restore"])
def cut_short(request, config, home, tmp_path):
    append(transcript(home, "s"), filler("s", range(200)))
    sync(config)
    out = tmp_path / "out"
    out.mkdir()
    arguments = {"backup": [out / "b.sqlite"], "restore": ["s", "--to", out]}[request.param]

    def run(signal, kind):
        command = [sys.executable, "-c", CUT_SHORT, signal, kind, request.param, *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode and "Traceback" not in done.stderr, done.stderr
        return [path for path in out.rglob("*") if path.is_file()]

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_kill_leaves_nothing(cut_short):
    assert cut_short("SIGKILL", "nameless") == []


def test_a_named_draft_goes_at_a_signal_or_with_the_next_forget(config, cut_short):
    assert cut_short("SIGTERM", "named") == []
    [draft] = cut_short("SIGKILL", "named")
    assert draft.suffix == ".partial"
    carry_out(config, plan(config, ForgetRequest(session="s")))
    assert not draft.exists()


@pytest.mark.parametrize("is_named", [False, True])
def test_a_draft_in_use_is_spared_and_never_replaces_a_file(config, home, monkeypatch, is_named):
    if is_named:
        monkeypatch.setattr(drafts, "_nameless", lambda _: None)
    slower, faster = (drafts.new_file(config.places, home / "f") for _ in range(2))
    with pytest.raises(FileExistsError), slower, faster as file:
        file.write(b"first")
        drafts.clear_abandoned(config.places)
    assert [path.read_bytes() for path in home.iterdir()] == [b"first"]
