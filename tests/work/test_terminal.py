import os
import pty
import subprocess
import termios

from pondpool.contract.ids import short_id
from pondpool.contract.requests import EVERY, SearchRequest
from pondpool.recall import Client, check
from tests.support.recall import LocalRecall
from tests.support.shell import PONDPOOL, pondpool
from tests.work.coding import Coding


def test_a_long_session_is_wrapped_and_paged(home, tmp_path):
    session, command = Coding(home, "long"), "echo " + "cone " * 15 + "| wc"
    first = session.user("glazing " * 300)
    session.run(command)
    pager, paged = tmp_path / "pager", tmp_path / "paged"
    pager.write_text(f"#!/bin/sh\ncat > {paged}\n")
    pager.chmod(0o700)
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (20, 60))
    environment = {k: v for k, v in os.environ.items() if k not in ("LINES", "COLUMNS")}
    subprocess.run(
        [*PONDPOOL, "session", session.id],
        stdin=theirs,
        stdout=theirs,
        env={**environment, "PAGER": str(pager), "TERM": "xterm"},
        check=True,
    )
    os.close(ours)
    os.close(theirs)
    text = paged.read_text()
    assert text.count("\n  " + " ".join(["glazing"] * 7)) == 42
    assert f"(ok) {command}\n" in text
    assert f"  {short_id(first)}\n" in text


def test_lists_and_searches_go_past_200(home, config):
    for number in range(205):
        Coding(home, f"s{number}").user(f"Fire kiln {number}.")
    client = Client(whole=True)
    request = check(config, SearchRequest, {"query": "kiln", "limit": EVERY}, client)
    assert len(LocalRecall(config).answer(request, client).groups) == 205
    *rows, ending = pondpool("session", "--offset", 200, "-n", 3).stdout.splitlines()
    assert len(rows) == 3
    assert ending == "Showing 3 of 205 sessions. --offset 203 or --all shows more."


def test_forget_takes_the_short_id_that_search_shows(home):
    session = Coding(home, "short")
    gone = session.user("Fire the celadon.")
    session.user("Fire the tenmoku.")
    assert gone not in (found := pondpool("search", "celadon").stdout)
    assert short_id(gone) in found
    assert "Erased 1 message" in pondpool("forget", "--message", short_id(gone), "--yes").stdout


def test_a_long_id_widens_only_its_own_row(home):
    short, long = Coding(home, "short"), Coding(home, "long")
    long.path = long.path.with_name(f"{'x' * 80}.jsonl")
    for session in (short, long):
        session.user("Fire the kiln.")
    assert f"\n{short_id(short.id)}  2026" in f"\n{pondpool('session').stdout}"
