"""restore, backup and verify."""

import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from pondpool.contract.errors import RecallError
from pondpool.engine.sync import sync
from pondpool.engine.upkeep.backup import backup
from pondpool.engine.upkeep.forget import ForgetRequest, carry_out, plan
from pondpool.engine.upkeep.restore import restore
from pondpool.engine.upkeep.stats import stats
from pondpool.engine.upkeep.verify import verify
from tests.store.histories import append, archived, derived, filler, line, said, tamper, transcript
from tests.support.shell import pondpool, pondpool_json

SPOIL = (
    "UPDATE block SET data = unhex(hex(substr(data, 1, 99)) || 'ff00' || hex(substr(data, 102)))"
)


@pytest.fixture
def source(config, home):
    path = append(transcript(home, "s"), filler("s", range(300)))
    sync(config)
    return path


def test_restore_puts_the_file_back_and_never_overwrites(home, source):
    data = source.read_bytes()
    shutil.rmtree(home / ".claude")
    assert pondpool_json("restore", "s", "--to", home / ".claude")["files"] == [str(source)]
    assert (source.read_bytes(), stat.S_IMODE(source.stat().st_mode)) == (data, 0o600)
    append(source, b"mine")
    assert "exists" in pondpool("restore", "s", "--to", home / ".claude", expect=1).stderr
    assert source.read_bytes() == data + b"mine"


def test_restore_gives_earlier_generations_on_request(config, source, tmp_path):
    first = source.read_bytes()
    source.write_bytes(line(1, "anew"))
    sync(config)
    assert restore(config, "s", tmp_path / "a", all_generations=False).earlier_generations == 1
    files = restore(config, "s", tmp_path / "b", all_generations=True).files
    assert [Path(file).read_bytes() for file in files] == [source.read_bytes(), first]


def test_restore_stays_inside_its_folder(config, source, tmp_path):
    tamper(config.places.archive, "UPDATE generation SET origin = ?", b"../../escaped")
    restored = restore(config, "s", tmp_path / "out", all_generations=False)
    assert restored.files == (str(tmp_path / "out" / "s.jsonl"),)


def test_restore_leaves_no_half_of_a_damaged_file(config, source, tmp_path):
    tamper(config.places.archive, f"{SPOIL} WHERE id = 2")
    with pytest.raises(RecallError, match="pondpool verify"):
        restore(config, "s", tmp_path / "out", all_generations=False)
    assert list((tmp_path / "out").rglob("*.jsonl")) == []


def test_the_documented_program_reads_the_archive_without_pondpool(config, source):
    page = (Path(__file__).parents[2] / "docs" / "archive.md").read_text()
    program = page.partition("```python")[2].partition("```")[0]
    printed = subprocess.check_output([sys.executable, "-c", program, "s"], cwd=config.places.data)
    assert printed == source.read_bytes()


def test_the_documented_way_back_from_a_backup(config, home, source, tmp_path):
    copy, expected, data = tmp_path / "backup.sqlite", derived(config), config.places.data
    assert pondpool_json("backup", copy)["sessions"] == 1
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert stats(config).last_backup is not None
    assert "exists" in pondpool("backup", copy, expect=1).stderr

    data.rename(tmp_path / "aside")
    data.mkdir(0o700)
    shutil.copy(copy, data / "archive.sqlite")
    assert pondpool_json("verify")["ok"]
    assert derived(config) == expected
    append(source, line("new", "heron", second=999))
    assert [hit["session_id"] for hit in pondpool_json("search", "heron")["hits"]] == ["s"]


@pytest.mark.parametrize("make_copy", [backup, lambda c, to: shutil.copy(c.places.archive, to)])
def test_an_older_archive_under_a_newer_catalog_is_noticed(config, source, tmp_path, make_copy):
    make_copy(config, tmp_path / "old")
    append(source, line("new", "heron"))
    sync(config)
    source.unlink()
    (tmp_path / "old").replace(config.places.archive)
    sync(config)
    assert len(said(config, "s")) == 300


def test_backup_to_a_missing_folder_says_so(config, source, tmp_path):
    with pytest.raises(RecallError, match=r"cannot write .*No such file"):
        backup(config, tmp_path / "nowhere" / "copy")


def overwrite(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\x55" * 3000)


@pytest.mark.parametrize(
    "harm",
    [
        lambda places: places.catalog.unlink(),
        lambda places: places.catalog.write_bytes(b""),
        lambda places: overwrite(places.catalog, 0),
        lambda places: overwrite(places.catalog, 3 * 4096),
        lambda places: tamper(places.catalog, "UPDATE text SET data = x'00' WHERE id = 2"),
        lambda places: tamper(places.catalog, "DELETE FROM message WHERE id = 7"),
        lambda places: shutil.rmtree(places.index),
        lambda places: overwrite(next(places.index.rglob("*.term")), 50),
    ],
)
def test_verify_rebuilds_what_is_derived(config, source, harm):
    expected = derived(config)
    harm(config.places)
    verdict = verify(config)
    assert (len(verdict.repaired), verdict.faults) == (1, [])
    assert derived(config) == expected
    assert verify(config).repaired == []


def test_verify_mends_a_block_from_its_source(config, source):
    expected = derived(config)
    tamper(config.places.archive, f"{SPOIL} WHERE id = 2")
    verdict = verify(config)
    assert (verdict.faults, "from its source" in verdict.repaired[-1]) == ([], True)
    assert (archived(config, "s"), derived(config)) == ([source.read_bytes()], expected)


def test_a_block_that_cannot_be_mended_costs_only_its_own_records(config, source):
    source.unlink()
    tamper(config.places.archive, f"{SPOIL} WHERE id = 2")
    assert "session s" in pondpool("verify", expect=1).stderr
    words = [text.split()[0] for text in said(config, "s")]
    assert (words[0], words[-1], 200 < len(words) < 300) == ("sx0", "sx299", True)
    carry_out(config, plan(config, ForgetRequest(session="s")))
    assert verify(config).faults == []


def test_a_damaged_last_block_does_not_stop_appends(config, source):
    tamper(config.places.archive, f"{SPOIL} WHERE kind = 'open'")
    append(source, line("new", "heron", second=999))
    assert verify(config).faults == []
    assert (archived(config, "s"), len(said(config, "s"))) == ([source.read_bytes()], 301)


@pytest.mark.parametrize(
    "arguments",
    [["forget", "s", "--yes"], ["restore", "s", "--to", "x"], ["backup", "x"], ["verify"]],
)
def test_on_pond_the_commands_change_nothing(config, monkeypatch, tmp_path, arguments):
    monkeypatch.setenv("PONDPOOL_POND_MODE", "managed")
    assert "built-in" in pondpool(*arguments, expect=1, cwd=tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


@pytest.mark.parametrize(("lines", "notice"), [(400, sync), (2400, verify)])
def test_an_edit_in_the_middle_of_a_growing_file_is_archived(config, home, lines, notice):
    before = filler("edited", range(lines))
    path = append(transcript(home, "edited"), before)
    sync(config)
    path.write_bytes(before.replace(b"editedx200 ", b"changed200 ") + line("new", "more"))
    notice(config)
    assert archived(config, "edited") == [before, path.read_bytes()]


@pytest.mark.parametrize("lose", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_archive_does_not_pass_for_a_sound_one(config, source, lose):
    lose(config.places.archive)
    [fault] = verify(config).faults
    assert "backup" in fault
    assert (sync(config).problems, archived(config, "s")) == ((), [source.read_bytes()])
