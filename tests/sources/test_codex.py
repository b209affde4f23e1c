import json

import pytest

from pondpool.harnesses import load_harness
from tests.sources.reading import parse, read, streams, totals, write_lines
from tests.sources.samples import (
    MILLISECONDS,
    PATCH,
    TIME,
    calls,
    envelope,
    meta,
    outputs,
    says,
    tokens,
    turn,
)

ROLLOUT = "rollout-2026-03-02T09-00-00-00000000-0000-4000-8000-000000000001.jsonl"


def exchange(number, prompt):
    return [turn(number), says("user", prompt), says("assistant", "Done."), tokens(number)]


def test_events_that_echo_items_and_totals_count_once():
    echo = envelope("event_msg", type="user_message", message="Fire it")
    idle = envelope("event_msg", type="token_count", info=None)
    found = parse(
        "codex", [meta(), idle, *exchange(1, "Fire it"), echo, tokens(1), *exchange(2, "Fire it")]
    )
    assert found.texts() == ["Fire it", "Done.", "Fire it", "Done."]
    assert totals([found]) == [140, 10, 60, 0]
    assert {usage.model for usage in found.usage.values()} == {"potter-1"}


def test_usage_with_no_item_gets_a_message_of_its_own():
    found = parse("codex", [meta(), *exchange(1, "Hi"), tokens(2)])
    assert (found.messages[-1].role, found.messages[-1].usage.input) == ("system", 70)


@pytest.mark.parametrize("has_turn_ids", [True, False])
def test_a_fork_under_fresh_times_is_known_for_a_copy(has_turn_ids):
    start = 0 if has_turn_ids else 1
    history = [meta("parent"), *exchange(1, "Fire it")[start:]]
    copied = [line | {"timestamp": "2026-04-01T00:00:00Z"} for line in history]
    own = exchange(2, "Cool it")[start:]
    parent = parse("codex", history, "parent")
    fork = parse("codex", [meta("fork", forked_from_id="parent"), *copied, *own], "fork")
    stranger = parse("codex", [meta("other"), *exchange(3, "Fire it")[start:]], "other")
    marks = [{message.fingerprint for message in one.messages} for one in (parent, fork, stranger)]
    assert marks[0] < marks[1]
    assert marks[0].isdisjoint(marks[2])
    assert parent.by_id.keys().isdisjoint(fork.by_id)
    assert totals([parent, fork]) == [140, 10, 60, 0]
    assert (fork.facts.parent_session_id, fork.facts.source_agent) == ("parent", None)


def test_ids_do_not_depend_on_what_earlier_items_said():
    """`forget` empties a record, and the messages after it must keep their ids."""
    lines = [meta(), *exchange(1, "A secret")]
    emptied = [says("user") if line == says("user", "A secret") else line for line in lines]
    assert parse("codex", emptied).messages == parse("codex", lines).messages[1:]


def test_a_subagent_is_keyed_on_its_own_id(home):
    source = {"subagent": {"thread_spawn": {"parent_thread_id": "parent"}}}
    header = meta("child", source=source)
    header["payload"]["session_id"] = "parent"
    write_lines(home / "sessions" / ROLLOUT, [header])
    facts = read("codex", home)["child"].facts
    assert (facts.source_agent, facts.parent_session_id) == ("codex/subagent", "parent")


def test_each_block_is_judged_alone():
    editor = "# Context from my IDE setup:\n\n## Open tabs\n\n## My request for Codex:\nFix it"
    prompt = says(
        "user", "# AGENTS.md instructions for /srv", "<turn_aborted>x</turn_aborted>", editor
    )
    assert parse("codex", [meta(), says("developer", "Be careful."), prompt]).texts() == ["Fix it"]


def test_the_old_format_has_its_time_in_the_header_and_its_folder_in_the_text(home):
    told = says("user", "<environment_context>\n<cwd>/srv/old</cwd>\n</environment_context>")
    header = {"id": "old", "timestamp": TIME, "git": {"branch": "trunk"}}
    lines = [header, {"record_type": "state"}, told["payload"], says("user", "Hi")["payload"]]
    write_lines(home / "sessions" / ROLLOUT, lines)
    found = read("codex", home)["old"]
    assert (found.facts.project, found.facts.branch, found.texts()) == ("/srv/old", "trunk", ["Hi"])
    assert found.messages[-1].timestamp == MILLISECONDS
    assert next(streams("codex", home)).facts.project == "/srv/old"


def test_a_rollback_rewinds_whole_turns():
    back = envelope("event_msg", type="thread_rolled_back", num_turns=1)
    lines = [meta(), *exchange(1, "A"), *exchange(2, "B"), back, *exchange(3, "C")]
    assert parse("codex", lines).abandoned() == ["B", "Done."]
    assert parse("codex", [*lines, back, back]).abandoned() == [
        "A",
        "Done.",
        "B",
        "Done.",
        "C",
        "Done.",
    ]


def test_a_plan_that_the_user_has_implemented_is_approved():
    plan = says("assistant", "<proposed_plan>Fire slowly.</proposed_plan>")
    assert [
        *parse("codex", [meta(), plan, says("user", "Implement the plan.")]).verdicts.values()
    ] == [True]
    assert parse("codex", [meta(), plan, says("user", "Why?")]).verdicts == {}


@pytest.mark.parametrize(
    ("output", "text", "failed"),
    [
        (json.dumps({"output": "lit\n", "metadata": {"exit_code": 0}}), "lit\n", False),
        (json.dumps({"output": "wet", "metadata": {"exit_code": 2}}), "wet", True),
        (json.dumps({"output": "lit", "metadata": {"exit_code": "0"}}), "lit", False),
        ("Exit code: 1\nOutput:\nwet", "Exit code: 1\nOutput:\nwet", True),
        ("Exit code: 0\nOutput:\nExit code: 1", "Exit code: 0\nOutput:\nExit code: 1", False),
        ([{"type": "input_image", "image_url": "data:QUJD"}], "[input_image]", False),
    ],
)
def test_tool_output_in_each_form(output, text, failed):
    found = parse("codex", [meta(), calls("c", "apply_patch", input=PATCH), outputs("c", output)])
    [result] = found.messages[-1].parts
    assert (result.tool_name, result.text, result.is_failure) == ("apply_patch", text, failed)
    assert found.files == ([] if failed else [("/srv/kiln/glaze.py", "edit")])


def test_recall_from_inside_a_script_keeps_its_name():
    script = 'text(await tools.mcp__pondpool__pond_search({query: "kiln"}))'
    call = envelope(
        "response_item", type="custom_tool_call", name="exec", call_id="c", input=script
    )
    found = parse("codex", [meta(), call, outputs("c", "a hit")])
    assert {m.parts[0].tool_name for m in found.messages} == {"mcp__pondpool__pond_search"}


def test_a_file_that_is_moved_or_compressed_is_the_same_stream(home):
    lines = [meta(), *exchange(1, "Hi")]
    plain = write_lines(home / "sessions/2026/03/02" / ROLLOUT, lines)
    packed = write_lines(plain.with_name(f"{ROLLOUT}.zst"), lines)
    [before] = streams("codex", home)
    plain.unlink()
    (home / "archived_sessions").mkdir()
    packed.rename(home / "archived_sessions" / packed.name)
    [after] = streams("codex", home)
    assert (before.path, before.session_id, before.name) == (plain, after.session_id, after.name)


def test_a_new_title_changes_the_stamp(home):
    session_id = ROLLOUT[-42:-6]
    write_lines(home / "sessions" / ROLLOUT, [meta(session_id)])
    before = list(load_harness("codex").units(home))
    write_lines(home / "session_index.jsonl", [{"id": session_id, "thread_name": "Firing"}])
    assert list(load_harness("codex").units(home)) != before
    assert read("codex", home)[session_id].facts.title == "Firing"
