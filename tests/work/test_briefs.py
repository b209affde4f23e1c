from datetime import date, timedelta

import pytest

from pondpool.contract import times
from pondpool.contract.ids import short_id
from pondpool.contract.rows import Part
from pondpool.work.commits import commits_in
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool, pondpool_json
from tests.work.coding import START, Coding

PLAN = "Implement the following plan:\n\n# Plan: Mend the probe\n\nNever guess. It reads low."


@pytest.fixture
def firing(home):
    session = Coding(home, "firing")
    session.user("hello")
    session.ids = {"goal": session.user(PLAN)}
    session.edit("probe.go", "a", "b")
    session.edit("probe.go", "b", "c")
    session.edit("glaze.go", "a", "b", "String to replace not found", failed=True)
    session.run("make lint", "probe.go:3:1: unused", failed=True)
    session.run("make lint 2>&1 | tail")
    session.run("grep cone probe.go", "Exit code 1", failed=True)
    session.ids["rule"] = session.user("Fine. Don't touch the glaze table. Is it never cold?")
    session.run("git commit -am 'Mend the probe'", "[main 1a2b3c4] Mend the probe\n 1 file changed")
    session.run("git commit --amend", "[main 5d6e7f8] Mend the probe\n 1 file changed")
    session.run("git push", "fatal: no upstream branch", failed=True)
    session.run("go test ./... | tail -3", "--- FAIL: TestCone (0.1s)\nFAIL")
    session.user("Why does that fail?")
    session.say("The cone table\nis stale.")
    return session


def test_a_brief_says_where_the_work_stood(firing, config):
    recall = LocalRecall(config)
    reply = recall.call("pond_get_session", {"id": firing.id, "brief": True})
    said = [line.split("]: ") for line in reply.text.splitlines()[2:-1]]
    assert [(start.partition(" [")[0], text) for start, text in said] == [
        ("goal", "Plan: Mend the probe Never guess. It reads low."),
        ("rule", "Don't touch the glaze table."),
        ("changed", "probe.go (2 edits)"),
        ("commit", "5d6e7f8 Mend the probe"),
        ("last check", "(failed) go test ./... | tail -3 => --- FAIL: TestCone (0.1s)"),
        ("open error", "(failed) git push => fatal: no upstream branch"),
        ("last prompt", "Why does that fail?"),
        ("last answer", "The cone table is stale."),
    ]
    expanded = [recall.call("pond_get_message", {"id": start[-8:]}).answer for start, _ in said]
    assert [view.target.message_id for view in expanded[:2]] == list(firing.ids.values())
    assert "no upstream" in expanded[5].parts[0].text


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        ([PLAN], "Mend the probe"),
        (["/mode", "yes", "Why did it stall?", "And then?"], "Why did it stall?"),
        (["<command-name>/review</command-name><command-args>158</command-args>"], "/review 158"),
        (["<bash-input>git status</bash-input>", "Fire it"], "Fire it"),
        (["hello", "ok"], "hello"),
        (["修复窑炉", "Thanks a lot"], "修复窑炉"),
    ],
)
def test_a_title_says_what_the_session_was_about(home, config, prompts, title):
    session = Coding(home, "titled")
    for prompt in prompts:
        session.user(prompt)
    assert LocalRecall(config).rows("SELECT title FROM sessions") == [(title,)]


def test_a_report_goes_by_day_repository_and_branch(firing, home, config):
    firing.time += timedelta(days=1)
    firing.branch = "glaze"
    firing.user("Now the glaze.")
    firing.edit("glaze.go", "a", "b")
    Coding(home, "old", start=START - timedelta(days=30)).user("Long ago.")
    recall, name = LocalRecall(config), short_id(firing.id)
    week = {"brief": True, "from_date": "2026-02-27"}
    assert recall.call("pond_search", week).text.splitlines()[2:] == [
        "",
        "--- [2026-03-03] | /srv/kiln | glaze ---",
        f"* [{name}] Now the glaze.",
        "  work: 1 file (glaze.go)",
        "",
        "--- [2026-03-02] | /srv/kiln | main ---",
        f"* [{name}] Mend the probe",
        "  work: 1 file (probe.go); last check failed; 1 open error",
        "  commit: 5d6e7f8 Mend the probe",
    ]
    (brief,) = recall.call("pond_search", {**week, "branch": "glaze"}).answer.briefs
    assert brief.day == "2026-03-03"
    assert recall.call("pond_search", {**week, "query": "probe"}).code == "invalid"


def test_a_report_too_long_says_how_to_go_on(home, config):
    for number in range(150):
        start = START + timedelta(hours=number)
        Coding(home, f"s{number}", branch=f"{number}{'b' * 150}", start=start).user(
            "Fire the kiln."
        )
    reply = LocalRecall(config).call("pond_search", {"brief": True})
    assert reply.truncated
    assert "older briefs; pass to_date=2026-03-0" in reply.text.splitlines()[-1]


def test_the_shell_briefs_the_latest_session(firing):
    assert "(failed) go test ./... | tail -3" in pondpool("brief", cwd="/").stdout
    (brief,) = pondpool_json("report", "--since", "2026-03-02")["briefs"]
    assert [commit["sha"] for commit in brief["commits"]] == ["5d6e7f8"]


def test_commits_are_a_filter_and_a_table(firing, home, config):
    Coding(home, "reader").run("git log --oneline", "5d6e7f8 Mend the probe")
    recall = LocalRecall(config)
    assert recall.rows("SELECT session_id, sha, branch, subject FROM commits") == [
        (firing.id, sha, "main", "Mend the probe") for sha in ("1a2b3c4", "5d6e7f8")
    ]
    for sha, found in (("5d6e", 1), ("5D6E7F8" + "0" * 33, 1), ("5d6e7f9", 0), ("d6e7f8", 0)):
        assert recall.call("pond_search", {"commit": sha}).answer.total == found
    assert recall.call("pond_search", {"commit": "HEAD"}).code == "invalid"


@pytest.mark.parametrize(
    ("command", "output", "made"),
    [
        ("gc", "[main (root-commit) 1a2b3c4] First\r\n", [("1a2b3c4", "main", "First")]),
        ("git rebase", "[detached HEAD 1a2b3c4] Fix", [("1a2b3c4", None, "Fix")]),
        ("git commit -qm Fix; git log", "1a2b3c4 Fix\n0a0a0a0 Old", [("1a2b3c4", None, "Fix")]),
        ("git commit -qm Fix; git log", "0a0a0a0 Old", []),
        ("cat notes", "  see [main 1a2b3c4] Fix", []),
    ],
)
def test_a_commit_is_known_by_what_git_printed(command, output, made):
    parts = Part("tool_call", command, "Bash", "c"), Part("tool_result", output, "Bash", "c")
    assert commits_in(parts, {}) == made


def test_days_have_names():
    today = date.today()
    monday = today - timedelta(days=today.weekday())
    assert times.start_of("t", "Monday") == times.start_of("t", str(monday))
    assert times.end_of("t", "yesterday") == times.start_of("t", f"{today:%a}")
    assert times.start_of("t", "2w") < times.start_of("t", "3d") < times.start_of("t", "today")


@pytest.mark.parametrize(
    ("failed", "output", "later", "is_open"),
    [
        ("go test ./probe -run Cone", "FAIL", "make test", False),
        ("go build ./probe", "probe.go:1:1: undefined", "npm test", False),
        ("make test", "FAIL", "go test ./probe -run Cone", True),
        ("make test", "FAIL", "make lint", True),
        ("git merge main", "CONFLICT (content): in probe.go", "git commit --no-edit", False),
        ("git merge main", "CONFLICT (content): in probe.go", "git add probe.go", True),
    ],
)
def test_an_error_is_open_until_something_shows_it_gone(
    home, config, failed, output, later, is_open
):
    session = Coding(home, "mending")
    session.run(failed, output, failed=True)
    session.edit("probe.go", "a", "b")
    session.run(later)
    brief = LocalRecall(config).call("pond_get_session", {"id": session.id, "brief": True}).answer
    assert [error.subject for error in brief.errors] == [failed] * is_open
