import json

import pytest

from pondpool.harnesses import load_harness
from tests.sources.reading import parse, read, totals, write_lines
from tests.sources.samples import REJECTED, answers, asks, claude, returns, text, uses


def session(*entries, session_id="s1"):
    return parse("claude-code", claude(*entries), session_id)


def test_a_response_spread_over_lines_keeps_every_block_and_its_last_usage():
    found = session(
        answers("One.", response="r", output=1), answers("Two.", response="r", output=9)
    )
    assert found.texts() == ["One.", "Two."]
    assert totals([found]) == [100, 9, 30, 7]


def test_a_fork_repeats_fingerprints_and_responses():
    shared = (asks("Fire it"), answers("Fired.", response="r1"))
    parent = session(*shared)
    fork = session(*shared, answers("Again.", response="r2"), session_id="s2")
    assert [m.fingerprint for m in fork.messages[:2]] == [m.fingerprint for m in parent.messages]
    assert totals([parent, fork]) == [200, 10, 60, 14]


def test_a_local_notice_is_neither_speech_nor_spending():
    found = session(answers("API Error: 529", model="<synthetic>", response="r"))
    assert (found.texts(), found.usage, found.messages[0].model) == ([], {}, None)


@pytest.mark.parametrize(
    ("written", "typed"),
    [
        ("<system-reminder>Be brief.</system-reminder>\nFire it", ["Fire it"]),
        ("Before<ide_selection>x</ide_selection> after", ["Before", "after"]),
        (
            "<command-name>/review</command-name>\n<command-args>the glaze</command-args>",
            ["the glaze"],
        ),
        ("<command-name>/model</command-name>\n<command-args>small</command-args>", []),
        ("<bash-input>make fire</bash-input>", ["make fire"]),
        ("<bash-stdout>lit</bash-stdout><bash-stderr></bash-stderr>", []),
        ("[Request interrupted by user]", []),
        ("[Request interrupted by user]\n\nnot that one", ["not that one"]),
        ("What is <system-reminder> for? <b>x</b>", ["What is <system-reminder> for? <b>x</b>"]),
        (
            "Strip `<bash-stdout>` to `</bash-stdout>`",
            ["Strip `<bash-stdout>` to `</bash-stdout>`"],
        ),
    ],
)
def test_tags_are_stripped_and_typing_is_kept(written, typed):
    assert session(asks(written)).texts() == typed


def test_meta_lines_and_summaries_are_stored_but_are_not_speech():
    found = session(asks("A skill.", isMeta=True), asks("So far.", isCompactSummary=True))
    assert (found.texts(), found.texts("injected"), found.texts("summary")) == (
        [],
        ["A skill."],
        ["So far."],
    )


def test_a_warm_up_is_not_speech():
    found = session(asks("Warmup", isSidechain=True), answers("Ready."), session_id="s/agent-1")
    assert (found.texts(), found.texts("injected")) == ([], ["Warmup", "Ready."])
    assert session(asks("Warmup", isSidechain=True), answers("Mine.")).texts() == ["Mine."]


@pytest.mark.parametrize(
    "lead_in",
    [
        "The user provided the following reason for the rejection:  ",
        "To tell you how to proceed, the user said:\n",
    ],
)
def test_the_reason_for_a_rejection_is_the_users_speech(lead_in):
    found = session(
        answers(uses("c", "Write", file_path="/a.md")),
        returns("c", f"{REJECTED} {lead_in}use stoneware", failed=True),
    )
    assert found.texts(role="user") == ["use stoneware"]
    assert "stoneware" not in found.texts("tool_result")[0]
    assert found.files == []


def test_output_that_quotes_a_rejection_is_not_speech():
    quoted = f"{REJECTED} the user said: hotter"
    found = session(answers(uses("c", "Bash", command="cat log")), returns("c", quoted))
    assert (found.texts(), found.messages[1].role) == ([], "tool")


def test_an_answer_to_a_question_is_speech():
    details = {"answers": {"Which clay?": "Porcelain"}}
    found = session(
        answers(uses("c", "AskUserQuestion")), returns("c", "ok", toolUseResult=details)
    )
    assert found.texts(role="user") == ["Which clay? Porcelain"]


@pytest.mark.parametrize(
    ("after", "verdicts"),
    [
        ([returns("c", "User has approved your plan.")], {"e0": True}),
        ([returns("c", REJECTED, failed=True), asks("No")], {"e0": False}),
        (
            [returns("c", REJECTED, failed=True), asks("Implement the following plan: x")],
            {"e0": True},
        ),
        ([returns("c", "You are not in plan mode.", failed=True)], {}),
    ],
)
def test_a_plan_is_speech_and_gets_its_verdict(after, verdicts):
    found = session(answers(uses("c", "ExitPlanMode", plan="Fire slowly.")), *after)
    assert found.texts(role="assistant") == ["Fire slowly."]
    assert found.verdicts == verdicts


def test_two_prompts_under_one_parent_rewind_the_first():
    found = session(
        *(asks("Start"), answers("Go on."), asks("Blue"), answers("Blue it is."), asks("Darker")),
        *(asks("Green", parentUuid="e1"), answers("Green it is.")),
    )
    assert found.abandoned() == ["Blue", "Blue it is.", "Darker"]


def test_parallel_calls_compaction_and_repeated_lines_rewind_nothing():
    entries = claude(
        *(asks("Start"), answers(uses("a", "Read")), answers(uses("b", "Read"))),
        *(returns("a", "x", parentUuid="e1"), returns("b", "y", parentUuid="e2"), asks("Next")),
        {"type": "system", "subtype": "compact_boundary", "parentUuid": None},
        *(asks("After"), asks("Orphan", parentUuid="lost")),
    )
    assert parse("claude-code", [*entries, entries[5]]).rewound == set()


def test_an_old_sidechain_stays_in_its_parent_and_is_not_the_users_speech():
    found = session(
        asks("Count cones"),
        asks("Count them all", isSidechain=True, parentUuid=None),
        answers("Nine.", isSidechain=True, response="r"),
    )
    assert found.texts(role="user") == ["Count cones"]
    assert [message.sender for message in found.messages] == [None, "subagent", "subagent"]
    assert totals([found])[0] == 100


def test_results_are_named_after_their_calls_and_images_are_left_out():
    image = {"type": "image", "source": {"media_type": "image/png", "data": "QUJD"}}
    found = session(
        answers(uses("c", "mcp__pondpool__pond_search", query="kiln")),
        returns("c", [text("a hit"), image]),
        asks([image]),
    )
    [result], [picture] = found.messages[1].parts, found.messages[2].parts
    assert (result.tool_name, result.text) == ("mcp__pondpool__pond_search", "a hit\n[image]")
    assert (picture.kind, picture.text) == ("file", "image/png")


def test_titles():
    foreign = {"type": "summary", "summary": "Another file", "leafUuid": "far", "uuid": None}
    assert session(foreign, asks("Hi")).facts.title is None
    assert session(asks("Hi"), foreign | {"leafUuid": "e0"}).facts.title == "Another file"
    mine, its = (
        {"type": "custom-title", "customTitle": "Mine"},
        {"type": "ai-title", "aiTitle": "Its"},
    )
    assert (session(its).facts.title, session(mine, its).facts.title) == ("Its", "Mine")


def test_the_project_is_the_first_folder_and_the_branch_the_latest():
    start = "/srv/kiln/.claude/worktrees/glaze"
    facts = session(asks("Hi", cwd=start), asks("Bye", cwd="/tmp", gitBranch="glaze")).facts
    assert (facts.project, facts.repo, facts.branch) == (start, "/srv/kiln", "glaze")


def test_sessions_are_named_after_files_and_subagents_after_their_parents(home):
    project = home / ".claude" / "projects" / "-srv-kiln"
    for file in ("new.jsonl", "agent-a.jsonl", "new/subagents/workflows/w/agent-b.jsonl"):
        write_lines(project / file, claude(asks("Hi")))
    write_lines(project / "new/subagents/workflows/w/journal.jsonl", [{"step": 1}])
    write_lines(home / ".claude" / "history.jsonl", [{"display": "Hi"}])
    write_lines(project / "agent-unborn.jsonl", [])
    described = project / "new/subagents/workflows/w/agent-b.meta.json"
    described.write_text(json.dumps({"description": "Count cones"}))
    found = read("claude-code", home / ".claude")
    assert set(found) == {"new", "s1/agent-a", "new/agent-b"}
    facts = found["new/agent-b"].facts
    assert (facts.source_agent, facts.parent_session_id, facts.title) == (
        "claude-code/subagent",
        "new",
        "Count cones",
    )


def test_a_file_that_names_no_folder_yet_has_its_neighbours_project(home):
    project = home / "projects" / "-srv-kiln"
    write_lines(project / "old.jsonl", claude(asks("Hi")))
    write_lines(project / "new.jsonl", [{"type": "queue-operation", "content": "A prompt"}])
    assert read("claude-code", home)["new"].facts.project == "/srv/kiln"


def test_only_changed_paths_are_looked_at(home):
    root, units = home / ".claude", load_harness("claude-code").units
    one, two = (write_lines(root / "projects" / name / "s.jsonl", []) for name in "ab")
    changed = [one, two.parent, root / "projects/a/gone.jsonl", home / "elsewhere.jsonl"]
    assert [unit.path for unit in units(root, changed)] == [one, two]
    assert [unit.path for unit in units(root, [one])] == [one]


def test_links_that_lead_in_circles_are_followed_once(home):
    projects = home / ".claude" / "projects"
    write_lines(home / "moved" / "s.jsonl", claude(asks("Hi")))
    projects.mkdir(parents=True)
    for name, target in {"a": home / "moved", "up": projects, "loop": projects / "loop"}.items():
        (projects / name).symlink_to(target)
    assert len(list(load_harness("claude-code").units(home / ".claude"))) == 1
