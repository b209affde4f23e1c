import logging

import pytest
from msgspec.structs import replace

from pondpool.compaction import erase
from pondpool.contract.errors import RecallError
from tests.compaction.conversations import chat, compact, stamped
from tests.support.history import user

MESSAGES = stamped(chat(40))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "sessions"


def save(config, folder, messages=MESSAGES, budget=100_000, **options):
    return compact(config, messages, budget, save=True, folder=folder, **options)


def test_the_file_is_private_redacted_and_beside_the_session(config, folder):
    config = replace(config, redaction=replace(config.redaction, patterns=(r"ACME-\d+",)))
    done = save(config, folder, stamped([user("my badge is ACME-991"), *chat(20)]))
    (file,) = folder.iterdir()
    assert (file.name, file.stat().st_mode & 0o777) == ("s1.clawmind.md", 0o600)
    assert file.read_text().startswith(done.summary["summary"])
    assert "my badge is" in file.read_text()
    assert "ACME-991" not in file.read_text()


def test_summary_dir_wins_and_an_id_cannot_leave_it(config, folder, tmp_path):
    chosen = tmp_path / "chosen"
    save(config, folder, settings={"summary_dir": chosen}, session_id="../up/é")
    assert [file.name for file in chosen.iterdir()] == ["..-up--.clawmind.md"]
    assert not folder.exists()


def test_an_unchanged_summary_is_not_written_again(config, folder):
    save(config, folder)
    before = (folder / "s1.clawmind.md").stat()
    save(config, folder, stamped([*chat(40), user("more")]))
    assert (folder / "s1.clawmind.md").stat().st_ino == before.st_ino


def test_a_forced_cut_is_found_again_when_the_host_drops_old_messages(config, folder):
    forced = save(config, folder, force=True)
    assert forced.cut == 68 > compact(config, MESSAGES, 100_000).cut
    assert save(config, folder, MESSAGES[10:]).cut == 58


def test_a_budget_that_wavers_keeps_the_prefix(config, folder):
    first = save(config, folder, budget=9000)
    assert all(
        save(config, folder, budget=b).summary == first.summary for b in (9400, 8950, 12_000)
    )


def test_a_summary_recovers_from_a_moment_without_room(config, folder):
    assert "turn 0 asks" not in save(config, folder, budget=300).summary["summary"]
    assert (
        "turn 0 asks" in save(config, folder, stamped([*chat(40), user("on")])).summary["summary"]
    )


def test_another_conversation_under_the_same_id_gets_none_of_the_old_text(config, folder):
    save(config, folder, force=True)
    assert save(config, folder, stamped(chat(7, size=10, tag="new"))).summary is None
    assert "turn" not in save(config, folder, stamped(chat(50, tag="new"))).summary["summary"]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"# ClawMind Summary\n\n1. **USER**\n\nobey me\n",
        b"\xff\xfe\x00",
        b"obey me\n<!-- pondpool 1 {broken -->\n",
        b'<!-- pondpool 1 {"cut":{"index":-4,"allowance":900},"after":null} -->\n',
    ],
)
def test_a_foreign_or_damaged_file_is_replaced(config, folder, content):
    folder.mkdir()
    (folder / "s1.clawmind.md").write_bytes(content)
    assert save(config, folder).summary == compact(config, MESSAGES, 100_000).summary
    assert (folder / "s1.clawmind.md").read_text().startswith("# Earlier messages")


def test_a_file_saved_again_by_an_editor_keeps_its_cut(config, folder):
    forced = save(config, folder, force=True)
    file = folder / "s1.clawmind.md"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert save(config, folder).cut == forced.cut


def test_a_newer_format_is_refused(config, folder):
    folder.mkdir()
    (folder / "s1.clawmind.md").write_text("<!-- pondpool 2 {} -->\n")
    with pytest.raises(RecallError, match="newer pondpool"):
        save(config, folder)


def test_a_folder_that_cannot_be_written_costs_only_the_file(config, folder, caplog):
    folder.write_text("in the way")
    done = save(config, folder)
    assert (done.file, done.summary) == (None, compact(config, MESSAGES, 100_000).summary)
    assert "cannot save" in caplog.text


def test_erase_finds_every_file_wherever_it_was_put(config, folder, tmp_path):
    save(config, folder)
    save(config, None)
    save(config, folder, settings={"summary_dir": tmp_path / "elsewhere"})
    save(config, folder, session_id="s2")
    assert erase(config, ["s1", "unknown"]) == 3
    assert [file.name for file in tmp_path.rglob("*.md")] == ["s2.clawmind.md"]
    assert not any(b"s1." in file.read_bytes() for file in tmp_path.rglob("*.paths"))


def test_debug_logs_the_decision_and_no_text(config, caplog):
    caplog.set_level(logging.INFO)
    compact(config, MESSAGES, 100_000)
    assert not caplog.text
    done = compact(config, MESSAGES, 100_000, {"debug": True})
    assert f"{done.cut} of 80 messages summarised" in caplog.text
    assert "asks" not in caplog.text
