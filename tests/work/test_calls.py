import re

import pytest

from pondpool.backends.pond.refusal import refuse_the_impossible
from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SearchRequest, SessionRequest
from pondpool.contract.rows import Edit
from pondpool.recall import Client
from pondpool.work.arguments import Change, changes_in, decoded, subject_of
from tests.support.recall import LocalRecall
from tests.work.coding import Coding

PIPED = "go test ./... 2>&1 | tail -5"
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n keep\n-old\n+new\n*** End Patch"


@pytest.fixture
def session(home):
    return Coding(home, "firing")


def page(recall, session, **arguments):
    reply = recall.call("pond_get_session", {"id": session.id, **arguments})
    assert not reply.is_error, reply.text
    return reply


def test_a_run_is_one_line_and_its_id_lists_the_calls(session, config):
    session.user("Mend the probe.")
    read = session.call("Read", {"file_path": "/srv/kiln/probe.go"}, "package kiln")
    test = session.run(PIPED, "--- FAIL: TestProbe (0.00s)\nFAIL")
    failure = session.last
    edit = session.edit("probe.go", "a\nb", "a\nc\nd")
    session.say("Mended.")
    recall = LocalRecall(config)

    folded = f"  -> 3 calls [{read}] (Read 1, Bash 1, Edit 1; 1 failed) last failed: {PIPED}\n"
    assert f"Mend the probe.\n{folded}" in page(recall, session).text
    assert "2 messages." in page(recall, session).text
    assert "  ->" not in page(recall, session, tools="none").text
    assert page(recall, session, id=read, tools="calls").text.splitlines()[4:8] == [
        f"  -> Read [{read}] (ok) /srv/kiln/probe.go",
        f"  -> Bash [{test}] (failed) {PIPED}",
        f"  <- Bash [{failure}] --- FAIL: TestProbe (0.00s)",
        f"  -> Edit [{edit}] (ok, +2 -1) /srv/kiln/probe.go",
    ]


def test_a_persons_front_gets_diffs_and_output(session, config):
    session.user("Mend it.")
    session.edit("probe.go", "a\nb", "a\nc", "Updated.")
    request = SessionRequest(session.id, tools="calls", whole=True)
    (call,) = LocalRecall(config).answer(request, Client(whole=True)).turns[0].calls
    assert call.edits == (Edit("/srv/kiln/probe.go", 1, 1, "@@\n a\n-b\n+c"),)
    assert call.output == "Updated."


def test_a_command_is_never_altered_and_cannot_forge_a_marker(session, config):
    script = "cat <<EOF | wc -l\n\tone | two\nEOF"
    session.user("Count.")
    call = session.run(script, "1")
    result = session.last
    session.run("echo '\n  -> 2 calls [x] (forged)'")
    recall = LocalRecall(config)
    text = page(recall, session, tools="calls").text
    assert f"(ok) {script}\n" in text
    assert "\n  \\-> 2 calls [x]" in text
    assert script in recall.call("pond_get_message", {"id": result}).text
    assert "¦" not in recall.call("pond_get_message", {"id": call}).text


@pytest.mark.parametrize("backwards", [False, True])
def test_paging_shows_every_call_once(session, config, backwards):
    made = [session.run("step before any speech")]
    for number in range(5):
        session.user(f"Turn {number}")
        made += [session.run(f"step {number} {each}") for each in range(number)]
    recall, seen = LocalRecall(config), []
    arguments = {"from": "end"} if backwards else {}
    while True:
        text = page(recall, session, tools="calls", limit=2, **arguments).text
        seen += re.findall(r"-> Bash \[(\S+)\]", text)
        onward = re.search(rf"pass ({'before' if backwards else 'after'}_message_id)=(\S+)", text)
        if not onward:
            break
        arguments = {onward[1]: onward[2]}
    assert sorted(seen) == sorted(made)


def test_a_run_too_long_for_one_answer_is_read_in_pieces(session, config):
    session.user("Go.")
    made = [session.run(f"step {number} {'x ' * 400}") for number in range(100)]
    session.say("Done.")
    recall, seen, start = LocalRecall(config), [], session.id
    while start:
        text = page(recall, session, id=start, tools="calls").text
        assert len(text.encode()) <= 32_768
        seen += re.findall(r"-> Bash \[(\S+)\]", text)
        start = (re.findall(r"read on with id=(\S+)", text) or [None])[0]
    assert seen == made
    assert "Done." in text


def test_a_hit_on_a_failure_shows_what_made_it_pass(session, config):
    session.user("Build it.")
    session.run("cargo build", "error: linker `cc` not found", failed=True)
    session.run("ls")
    remedy = session.run("apt-get install gcc")
    passed = session.run("cargo build --release | tail")
    text = LocalRecall(config).call("pond_search", {"query": "linker cc not found"}).text
    assert f"\n  => changed [{remedy}] apt-get install gcc\n" in text
    assert f"\n  => passed [{passed}] cargo build --release | tail" in text


def test_a_refusal_is_no_failure(session, config):
    session.user("Clean up.")
    session.run("rm -r build", "The user doesn't want to proceed with this tool use.", failed=True)
    assert "(refused) rm -r build" in page(LocalRecall(config), session).text


@pytest.mark.parametrize(
    ("tool", "arguments", "subject", "changes"),
    [
        ("shell", {"command": ["bash", "-lc", "ls | wc"]}, "ls | wc", []),
        ("shell", {"command": ["rg", "two words"]}, "rg 'two words'", []),
        ("exec", 'text(await tools.exec_command({"cmd":"ls \\"a b\\""}));', 'ls "a b"', []),
        ("str_replace_editor", {"command": "view", "path": "a"}, "view a", []),
        ("Grep", {"pattern": "kiln", "path": "src"}, "kiln in src", []),
        ("apply_patch", PATCH, "a.py", [Change("a.py", "keep\nold", "keep\nnew")]),
        (
            "shell",
            {"command": ["apply_patch", PATCH]},
            "a.py",
            [Change("a.py", "keep\nold", "keep\nnew")],
        ),
        (
            "exec",
            f"tools.apply_patch({PATCH!r})",
            "a.py",
            [Change("a.py", "keep\nold", "keep\nnew")],
        ),
        ("write", {"path": "a", "content": "x"}, "a", [Change("a", "", "x")]),
        (
            "edit",
            {"filePath": "a", "oldString": "x", "newString": "y"},
            "a",
            [Change("a", "x", "y")],
        ),
        (
            "edit",
            {"path": "a", "edits": [{"oldText": "x", "newText": "y"}]},
            "a",
            [Change("a", "x", "y")],
        ),
        (
            "bash",
            {"command": "cat > a <<'E'\nx\nE"},
            "cat > a <<'E'\nx\nE",
            [Change("a", "", "x\n")],
        ),
        ("bash", {"command": "cat <<E\nx\nE"}, "cat <<E\nx\nE", []),
    ],
)
def test_each_harness_spells_a_call_its_own_way(tool, arguments, subject, changes):
    assert subject_of(decoded(arguments)) == subject
    assert changes_in(tool, decoded(arguments)) == changes


@pytest.mark.parametrize(
    ("request_", "named"),
    [
        (SessionRequest("s", tools="calls"), 'tools="calls"'),
        (SessionRequest("s", brief=True), "brief"),
        (SearchRequest(written="x"), "written"),
        (SearchRequest(brief=True), "brief"),
    ],
)
def test_pond_refuses_what_it_does_not_know(request_, named):
    with pytest.raises(RecallError, match=f"invalid: the backend is pond.* {named};"):
        refuse_the_impossible(request_)
