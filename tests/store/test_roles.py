"""Each thing that a client writes is kept once, in its right role."""

import json

import pytest

from pondpool.engine.upkeep.stats import stats
from tests.sources.reading import parse, write_lines
from tests.sources.samples import (
    answers,
    asks,
    claude,
    envelope,
    meta,
    opencode_message,
    outputs,
    pi,
    says,
    tokens,
    tool,
    turn,
)
from tests.support.history import user
from tests.support.recall import LocalRecall
from tests.support.shell import pondpool

PARENT, CHILD = (f"01a2c208-{n}000-7000-8000-000000000000" for n in "15")
SPEECH = (
    "SELECT role, search_text, rewound FROM messages WHERE search_text IS NOT NULL"
    " AND session_id = '{}' ORDER BY position"
)


def rollout(home, name, entries, first=0, hour=9):
    stamped = [
        entry | {"ordinal": number, "timestamp": f"2026-03-02T{hour:02}:00:{number:02}Z"}
        for number, entry in enumerate(entries, first)
    ]
    write_lines(home / f".codex/sessions/rollout-2026-03-02T{hour:02}-00-00-{name}.jsonl", stamped)


def exchange(number, prompt):
    return [turn(number), says("user", prompt), says("assistant", f"Did {prompt}.")]


def mail(author, recipient, words, **more):
    content = [{"type": "input_text", "text": f"Message Type: X\nPayload:\n{words}"}]
    fields = {"author": author, "recipient": recipient, "content": content} | more
    return envelope("response_item", type="agent_message", **fields)


def test_each_message_has_its_branch_and_a_session_its_commonest(home, config):
    branches = ["main", "glaze", "glaze", "HEAD", "HEAD", "HEAD", "main", "glaze", "main2"]
    lines = claude(*(asks("Go on", gitBranch=branch) for branch in branches))
    path = write_lines(home / ".claude/projects/kiln/s1.jsonl", lines[:2])
    recall = LocalRecall(config)
    write_lines(path, lines)
    recall.sync()
    assert recall.rows("SELECT branch FROM messages ORDER BY position") == [(b,) for b in branches]
    assert recall.rows("SELECT branch FROM sessions") == [("glaze",)]


def test_claude_codes_pastes_are_speech_and_its_shell_output_is_a_tools():
    found = parse(
        "claude-code",
        claude(
            asks('\n<pasted_content id="9a">\nkiln log\n</pasted_content id="9a">\n Why?'),
            asks("<bash-input>make</bash-input>"),
            asks("<bash-stdout>built</bash-stdout><bash-stderr>slowly</bash-stderr>"),
        ),
    )
    assert [text.split() for text in found.texts()] == [["kiln", "log", "Why?"], ["make"]]
    assert found.texts("tool_result", role="tool") == ["built\nslowly"]


def test_observers_do_not_bury_their_subject(home, config):
    write_lines(home / ".claude/projects/kiln/real.jsonl", claude(asks("a checksum mismatch")))
    for number in range(12):
        seen = "<observed_from_primary_session>checksum mismatch</observed_from_primary_session>"
        lines = claude(asks(seen), answers("checksum mismatch"))
        own = {"cwd": "/home/potter/.claude-mem/observer-sessions"}
        write_lines(
            home / f".claude/projects/notes/o{number}.jsonl",
            [line | own | {"timestamp": f"2026-03-03T09:00:{number:02}Z"} for line in lines],
        )
    recall = LocalRecall(config)
    found = recall.call("pond_search", {"query": "checksum mismatch"}).text
    assert found.index("real") < found.index("claude-code/observer")
    assert "observer" not in recall.call("pond_search", {}).text


def test_pis_attached_files_are_not_speech():
    prompt = '<file name="/a.md">\nrule </file> one\n</file>\n<file name="/b"></file>\nObey'
    assert parse("pi", pi(user(prompt))).texts() == ["Obey"]


@pytest.mark.parametrize("is_live", [False, True])
def test_a_codex_file_that_carries_on_from_an_earlier_turn_rewinds_the_rest(home, config, is_live):
    rollout(home, PARENT, [meta(PARENT), *exchange(1, "one"), *exchange(2, "two")])
    if is_live:
        LocalRecall(config)
    for hour, base, cut, turns in (
        (10, PARENT, 4, [*exchange(3, "three"), *exchange(4, "four")]),
        (11, CHILD, 8, exchange(5, "five")),
    ):
        header = meta(PARENT, history_base={"thread_id": base, "end_ordinal_exclusive": cut})
        rollout(home, f"{PARENT}_{CHILD[:-2]}{hour}", [header, *turns], cut, hour)
    recall = LocalRecall(config)
    prompts = {
        text: gone for role, text, gone in recall.rows(SPEECH.format(PARENT)) if role == "user"
    }
    assert prompts == {"one": 0, "two": 1, "three": 0, "four": 1, "five": 0}
    assert recall.rows("SELECT parent_session_id FROM sessions") == [(None,)]


def test_a_rewind_to_the_very_start_has_no_base(home, config):
    rollout(home, PARENT, [meta(PARENT), *exchange(1, "one")])
    rollout(home, f"{PARENT}_{CHILD}", [meta(PARENT), *exchange(2, "two")], hour=10)
    assert [row[2] for row in LocalRecall(config).rows(SPEECH.format(PARENT))] == [1, 1, 0, 0]


def test_codex_says_which_blocks_the_user_wrote():
    def labelled(kind, text):
        entry = says("user", text)
        entry["payload"]["internal_chat_message_metadata_passthrough"] = {
            "content_item_kinds": [kind]
        }
        return entry

    goal = '<codex_internal_context source="user_goal">\nUser set the goal: "Say \\"hi\\""\n</c>'
    ran = (
        "<command>\nls x\n</command>\n<result>\nExit code: 2\nDuration: 1\nOutput:\nno x\n</result>"
    )
    found = parse(
        "codex",
        [
            meta(),
            labelled("user.goal", goal),
            labelled("goal.internal_context", "Continue working."),
            labelled("shell.user_command", f"<user_shell_command>\n{ran}\n</user_shell_command>"),
            labelled("user.text", "Fire it"),
        ],
    )
    assert found.texts() == ['Say "hi"', "ls x", "Fire it"]
    [output] = found.messages[-2].parts
    assert (found.messages[-2].role, output.text, output.is_failure) == ("tool", "no x", True)


def test_a_codex_summary_is_not_also_speech_and_its_tokens_count(home, config):
    summary = envelope("compacted", message="Another language model wrote this:\nAll is fired.")
    entries = [meta(PARENT), turn(1), says("assistant", "All is fired."), tokens(1), summary]
    rollout(home, PARENT, entries[:-1])
    recall = LocalRecall(config)
    rollout(home, PARENT, entries)
    recall.sync()
    assert recall.rows("SELECT role, search_text, output_tokens FROM messages") == [
        ("system", None, 5)
    ]


def delegation(home, own_from):
    first, own = (envelope("turn_context", turn_id=f"01a2c208-{n}{PARENT[10:]}") for n in "26")
    history = [meta(PARENT), first, says("user", "Audit the kiln"), says("assistant", "On it.")]
    answer = "The damper linkage is seized."
    rollout(home, PARENT, [*history, tokens(1), mail("/root/audit", "/root", answer)])
    header = meta(
        CHILD,
        thread_source="subagent",
        forked_from_id=PARENT,
        subagent_history_start_ordinal=own_from,
    )
    task = mail("/root", "/root/audit", "Check the damper")
    entries = [header, *history, tokens(1), own, task, says("assistant", answer), tokens(2)]
    rollout(home, CHILD, entries, hour=10)
    return answer


@pytest.mark.parametrize("own_from", [6, 10, None], ids=["paginated", "converted", "older"])
def test_a_codex_subagent_has_its_task_and_answer_but_not_its_parents_past(home, config, own_from):
    answer = delegation(home, own_from)
    recall = LocalRecall(config)
    assert recall.rows(SPEECH.format(CHILD)) == [
        ("user", "Check the damper", 0),
        ("assistant", answer, 0),
    ]
    assert recall.rows(SPEECH.format(PARENT))[-1] == ("assistant", answer, 0)
    assert recall.rows("SELECT sum(output_tokens) FROM messages GROUP BY session_id") == [
        (5,),
        (5,),
    ]


def test_a_forgotten_subagents_answer_leaves_its_parent(home, config):
    delegation(home, 6)
    recall = LocalRecall(config)
    pondpool("forget", CHILD, "--yes")
    assert [row[1] for row in recall.rows(SPEECH.format(PARENT))] == ["Audit the kiln", "On it."]


def test_an_encrypted_task_is_not_indexed():
    task = mail("/root", "/root/audit", "", encrypted_content="gAAAAABo3x")
    assert parse("codex", [meta(), task]).texts() == ["[encrypted message for /root/audit]"]


@pytest.mark.parametrize("code", [0, 2])
@pytest.mark.parametrize("prints_the_code", [True, False])
def test_a_command_in_a_codex_script_fails_by_its_exit_code(code, prints_the_code):
    report = json.dumps({"chunk_id": "c9", "exit_code": code, "output": "one\ntwo"})
    ended = {"type": "CommandExecution", "id": "exec-1", "exit_code": code}
    script = 'tools.apply_patch("*** Begin Patch\\n*** Add File: a\\n"); tools.exec_command()'
    printed = [
        "Script completed\nWall time 1.2 seconds\nOutput:\n",
        report if prints_the_code else "one\ntwo",
    ]
    found = parse(
        "codex",
        [
            meta(),
            envelope(
                "response_item", type="custom_tool_call", name="exec", call_id="c", input=script
            ),
            *(
                []
                if prints_the_code
                else [envelope("event_msg", type="item_completed", item=ended)]
            ),
            outputs("c", [{"type": "input_text", "text": text} for text in printed]),
        ],
    )
    [result] = found.messages[-1].parts
    assert (result.text, result.is_failure) == ("one\ntwo", bool(code))
    assert found.files == [("/srv/kiln/a", "write")]


@pytest.mark.parametrize("code", [0, 2, None])
def test_an_opencode_command_fails_by_its_exit_code(code):
    ran = tool("bash", "completed", {"command": "ls"}, output="no", metadata={"exit": code})
    [result] = parse("opencode", [opencode_message("m", "assistant", ran)]).messages[-1].parts
    assert (result.text, result.is_failure) == ("no", bool(code))


def test_conversation_of_an_unknown_kind_is_counted_and_bookkeeping_is_not(home, config):
    speech = {"type": "voice_reply", "text": "It is lit."}
    others = [{"type": "queue-operation", "content": "Go"}, {"type": "user-mood", "mood": "calm"}]
    write_lines(home / ".claude/projects/kiln/s1.jsonl", claude(asks("Go"), speech, *others))
    write_lines(home / ".pi/agent/sessions/kiln/s2.jsonl", pi(user("Go"), speech, *others))
    rollout(home, PARENT, [meta(PARENT), says("user", "Go"), envelope("response_item", **speech)])
    LocalRecall(config)
    counts = {each.source: each.skipped_records for each in stats(config).sources if each.sessions}
    assert counts == {"claude-code": 1, "pi": 1, "codex": 1}
    assert "(voice_reply); upgrade" in " ".join(pondpool("status").stdout.split())
    assert "codex: 1 record kept but not understood" in pondpool("doctor").stdout
