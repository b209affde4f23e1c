import os
import subprocess
from datetime import timedelta

import pytest

from tests.support.history import assistant, reset, result, said, user, write_session
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool, pondpool_json
from tests.work.coding import START, Coding

LINE = "return reading + COLD_JUNCTION_OFFSET"


@pytest.fixture
def author(home):
    refused = Coding(home, "refused", start=START - timedelta(days=1))
    refused.edit("probe.py", "", LINE, "The user doesn't want to proceed with this", failed=True)
    session = Coding(home, "author")
    session.prompt = session.user("The probe reads low.")
    session.user("yes")
    session.thought = session.think("The cold junction is not compensated.")
    session.made = session.edit("probe.py", "    return reading", f"    {LINE}")
    later = Coding(home, "later", start=START + timedelta(days=1))
    later.call("Read", {"file_path": "/srv/kiln/probe.py"}, LINE)
    later.edit("probe.py", f"a\n{LINE}", f"b\n{LINE}")
    later.run(f"grep '{LINE}' probe.py")
    return session


@pytest.mark.parametrize("text", [LINE, f"\t{LINE}\r\n", LINE.replace(" + ", "+"), LINE[2:-3]])
def test_only_the_edit_that_added_a_text_is_found(author, config, text):
    (group,) = LocalRecall(config).call("pond_search", {"written": text}).answer.groups
    (hit,) = group.hits
    assert (hit.message_id, hit.labels) == (author.made, ("Edit /srv/kiln/probe.py",))
    assert [(aside.kind, aside.message_id) for aside in hit.asides] == [
        ("prompt", author.prompt),
        ("reasoning", author.thought),
    ]


def test_filters_and_order_choose_among_writers(author, home, config):
    copier = Coding(home, "copier", start=START + timedelta(days=2))
    copier.run(f"cat > spare.py <<'EOF'\n{LINE}\nEOF")
    recall = LocalRecall(config)

    def writers(**arguments):
        answer = recall.call("pond_search", {"written": LINE, **arguments}).answer
        return [group.session.session_id for group in answer.groups]

    assert writers() == [author.id, copier.id]
    assert writers(sort_by="recency", limit=1) == [copier.id]
    assert writers(file="probe.py") == writers(to_date="2026-03-02") == [author.id]
    assert recall.call("pond_search", {"written": "});"}).code == "invalid"


def test_work_out_of_scope_is_not_found(home, config):
    write = assistant(call=("c", "write", {"path": "/a.py", "content": LINE}))
    commit = assistant(call=("d", "exec", {"command": "git commit"}))
    done = result("c", "write", "ok"), commit, result("d", "exec", "[main 1a2b3c4] Add")
    write_session(home, "theirs", [user("Write it."), write, *done], key="agent:ops:main")
    recall = LocalRecall(config)
    for agent, sees in (("ops", True), ("main", False)):
        caller = {"session_key": f"agent:{agent}:main"}
        for arguments in ({"written": LINE}, {"commit": "1a2b3c4"}, {"brief": True}):
            assert ("theirs" in recall.call("pond_search", arguments, caller).text) == sees
        brief = recall.call("pond_get_session", {"id": "theirs", "brief": True}, caller)
        assert brief.code == (None if sees else "not_found")


def test_why_traces_a_commit_made_by_hand(author, tmp_path):
    def git(*words):
        person = ["-c", "user.name=T", "-c", "user.email=t@example.com"]
        environment = {**os.environ, "GIT_COMMITTER_DATE": "2026-03-02T13:00:00Z"}
        subprocess.run(["git", *person, *words], cwd=repo, env=environment, check=True)

    repo = tmp_path / "clone"
    repo.mkdir()
    (repo / "probe.py").write_text(f"def read(reading):\n    {LINE}\n")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Compensate")
    git("mv", "probe.py", "the sonde.py")
    git("commit", "-qm", "Rename")

    traced = pondpool_json("why", "HEAD~", cwd=repo)
    assert (traced["lines_by_session"], traced["made_in"]) == ({author.id: 1}, [])
    shown = pondpool("why", "the sonde.py:2", cwd=repo).stdout
    assert all(text in shown for text in ("Compensate", "reads low", "cold junction", author.id))
    assert "has 2 lines" in pondpool("why", "the sonde.py:3", cwd=repo, expect=2).stderr
    assert "no such commit" in pondpool("why", "--", "--all", cwd=repo, expect=2).stderr


def test_another_persons_stretch_of_a_session_stays_hidden(home, config):
    def work(word, sha):
        write = assistant(
            call=(word, "write", {"path": f"/{word}.py", "content": f"{word} {LINE}"})
        )
        test = assistant(call=(sha, "exec", {"command": f"make test {word}"}))
        output = result(sha, "exec", f"[main {sha}] {word}\nerror: {word}", failed=True)
        return [write, result(word, "write", "ok"), test, output]

    theirs = [
        said("Never tell of my biopsy", "501"),
        *work("biopsy", "1a2b3c4"),
        assistant("biopsy"),
    ]
    reset(write_session(home, "shared", theirs))
    write_session(home, "shared", [said("A heron, please", "502"), *work("heron", "5d6e7f8")])
    recall = LocalRecall(config)
    caller = {"session_key": "agent:main:main", "session_id": "shared", "sender_id": "502"}
    for tool, arguments in (
        ("pond_get_session", {"id": "shared", "brief": True}),
        ("pond_get_session", {"id": "shared", "tools": "calls"}),
        ("pond_get_session", {"id": "shared", "from": "end"}),
        ("pond_search", {"brief": True}),
        ("pond_search", {"written": LINE}),
    ):
        reply = recall.call(tool, arguments, caller)
        assert "heron" in reply.text
        assert "biopsy" not in repr(reply.answer)
    assert recall.call("pond_search", {"commit": "1a2b3c4"}, caller).answer.total == 0
