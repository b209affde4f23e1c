import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondpool.atoms.mining import mine
from pondpool.atoms.slots import general, general_command
from pondpool.contract.rows import Part, WholeMessage
from pondpool.work.scripts import read_script

NO_MODULE = "Traceback (most recent call last):\n  File \"/srv/app/run.py\", line 3\nModuleNotFoundError: No module named 'httpx'"  # noqa: E501


def user(text):
    return [("user", Part("text", text))]


def says(text):
    return [("assistant", Part("text", text))]


def calls(tool, arguments, output="ok", *, failed=False):
    return [
        ("assistant", Part("tool_call", json.dumps(arguments), tool, "id")),
        ("tool", Part("tool_result", output, tool, "id", failed)),
    ]


def runs(command, output="ok", **more):
    return calls("exec", {"command": command, **more}, output)


def fails(command, output):
    return calls("exec", {"command": command}, output, failed=True)


def edits(path, old, new):
    return calls("edit", {"path": path, "oldText": old, "newText": new})


def mined(*pieces, succeeded=None):
    flat = [each for piece in pieces for each in piece]
    messages = [WholeMessage(f"m{n}", role, n, (part,)) for n, (role, part) in enumerate(flat)]
    return mine(messages, succeeded)


def atoms(*pieces):
    return list(mined(user("help"), *pieces, says("Done."))[1])


def test_an_error_and_the_command_that_fixed_it():
    score, found = mined(
        user("Please run the python importer"),
        fails("cd /srv/app && python run.py", NO_MODULE),
        runs("cat requirements.txt"),
        runs("pip install httpx 2>&1 | tail -1"),
        runs("cd /srv/app && python run.py"),
        says("It runs."),
    )
    assert score == 1
    assert found == {
        "Situation: `python <FILE>.py` fails with "
        "\"ModuleNotFoundError: No module named '<NAME>'\"."
        " Goal: run the python importer."
        " Action: run `pip install <NAME>`; then run it again.": "m1"
    }


def test_an_error_and_the_edit_that_fixed_it():
    fix, check = atoms(
        fails("cargo build", "   Compiling x\nerror[E0384]: cannot assign twice\n --> src/a.rs:4"),
        says("I see. The binding needs to be mutable here. Fixing."),
        edits("src/a.rs", "fn f() {\n let n = 0;\n}", "fn f() {\n let mut n = 0;\n}"),
        runs("cargo build"),
    )
    assert fix == (
        'Situation: `cargo build` fails with "error[E0384]: cannot assign twice". '
        "Goal: get it to pass. "
        "Action: in <FILE>.rs, replace `let n = 0;` with `let mut n = 0;`; then run it again. "
        "Why: The binding needs to be mutable here."
    )
    assert check.startswith("Situation: working with `cargo`, <FILE>.rs was changed.")
    assert check.endswith("run `cargo build`.")


@pytest.mark.parametrize(
    ("failed", "passed", "advice"),
    [
        ("npm install", "npm install --legacy-peer-deps", "npm install --legacy-peer-deps"),
        ("git push", "git push -u origin tidy-up", "git push -u origin <BRANCH>"),
        ("pip install tomli", "pip3 install tomli", "pip3 install tomli"),
        ("pytest tests/a.py", "uv run pytest tests/a.py", "uv run pytest <FILE>.py"),
        ("docker-compose up -d", "docker compose up -d", "docker compose up -d"),
        ("systemctl restart nginx", "sudo systemctl restart nginx", "sudo systemctl restart nginx"),
    ],
)
def test_a_command_that_worked_once_changed(failed, passed, advice):
    (atom,) = atoms(fails(failed, "error: no way through"), runs(passed))
    assert atom.endswith(f"Action: run `{advice}` instead.")


def test_a_tool_call_that_worked_once_changed():
    (atom,) = atoms(
        calls("message", {"text": "hello all"}, "Error: channel is required", failed=True),
        calls("message", {"text": "hello all", "channel": "telegram"}),
    )
    assert atom.endswith('call message again, with `channel: "telegram"`.')


def test_only_the_attempt_that_cured_the_error_counts():
    (atom,) = atoms(
        fails("make up", "fatal: port 8080 is in use"),
        runs("docker system prune"),
        fails("make up", "fatal: port 8081 is in use"),
        runs("docker stop web"),
        runs("make up"),
    )
    assert "docker stop web" in atom


def test_an_exit_code_in_the_text_or_behind_a_pipe_is_a_failure():
    (atom,) = atoms(
        runs("go vet", "vet: missing go.sum entry\n\n(Command exited with code 1)"),
        runs("go clean"),
        runs("go vet | head", "fatal: still missing go.sum entry"),
        runs("go mod tidy"),
        runs("go vet"),
    )[-1:]
    assert "go mod tidy" in atom


@pytest.mark.parametrize(
    "pieces",
    [
        pytest.param([fails("make", NO_MODULE), runs("pip install httpx")], id="never rerun"),
        pytest.param([fails("make", NO_MODULE), runs("make")], id="flaky"),
        pytest.param([fails("grep -r x .", "exit code 1"), runs("grep -ri x .")], id="a search"),
        pytest.param([fails("go test ./...", "FAIL pkg/b"), runs("go test ./a")], id="fewer tests"),
        pytest.param(
            [fails("python -c 'import x'", NO_MODULE), runs("python -c 'import y'")], id="inline"
        ),
        pytest.param(
            [fails("git push", "This command requires approval"), runs("git push --force")],
            id="a way around a refusal",
        ),
        pytest.param(
            [fails("git push", "error: rejected"), runs("git push -f"), user("No! Undo that.")],
            id="objected to",
        ),
    ],
)
def test_what_is_no_advice(pieces):
    assert atoms(*pieces) == []


def test_a_request_that_commands_met():
    _, found = mined(
        user("Thanks. Ok, now deploy the site to staging"),
        runs("ls"),
        runs("hugo --minify && ./deploy.sh staging 2>&1"),
        says("Deployed."),
    )
    assert list(found) == [
        "Situation: working with `hugo`. Goal: deploy the site to staging. "
        "Action: run `hugo --minify && ./deploy.sh staging`."
    ]


@pytest.mark.parametrize(
    ("text", "slotted"),
    [
        ("open /home/ada/notes/todo.md:12:3 now", "open <FILE>.md now"),
        (r"C:\Users\ada\main.py is gone", "<FILE>.py is gone"),
        ("see ~/code/shop, and/or web/package.json.", "see <PATH>, and/or package.json."),
        ("GET https://example.org/a?b=1 gave 404", "GET <URL> gave 404"),
        ("ada@example.org at 9f3c2ab1, v1.20.3, pid 48211", "<EMAIL> at <ID>, <VERSION>, pid <N>"),
        ("error TS2345 in a decade", "error TS2345 in a decade"),
    ],
)
def test_particulars_become_slots(text, slotted):
    assert general(text) == slotted


def test_a_script_is_split_outside_its_quotes():
    script = read_script(
        "cd x && git add a/b.py c.py; git commit -m 'one && two' 2>&1 | tail\n# ok"
    )
    commands = [general_command(command) for command in script.commands]
    assert commands == ["git add <FILES>", 'git commit -m "<TEXT>"']


FIXED = [*fails("make", "error: no cc"), *runs("apt install gcc"), *runs("make")]


@pytest.mark.parametrize(
    ("pieces", "succeeded", "score"),
    [
        ([user("build"), FIXED, says("Built.")], None, 1),
        ([user("build"), FIXED, says("Built.")], False, 0.6),
        ([user("build"), FIXED], None, 0.6),
        ([user("build"), FIXED], True, 1),
        ([user("build"), fails("make", "error: no cc"), says("I gave up.")], True, 0.6),
        ([user("build"), FIXED, fails("npm ci", "error: no lock"), says("Half.")], True, 0.8),
        ([user("hi"), says("Hello."), user("That's wrong"), says("Sorry.")], True, 0.6),
        ([user("hi"), says("Hello."), user("No problem, thanks"), says("Bye.")], True, 1),
    ],
)
def test_the_score_follows_the_outcome(pieces, succeeded, score):
    assert mined(*pieces, succeeded=succeeded)[0] == score


fragments = st.sampled_from(["make ", "'", '"', "<<E\n", "\\", "&&", "a/b", "error: x", "$(", "\n"])
texts = st.lists(fragments | st.text(max_size=5), max_size=8).map("".join)
values = st.recursive(texts | st.none() | st.integers(), st.lists, max_leaves=3)
keys = st.sampled_from(["command", "path", "input", "edits", "oldText", "description"])
steps = st.builds(
    calls,
    st.sampled_from(["exec", "edit"]),
    st.dictionaries(keys, values),
    texts,
    failed=st.booleans(),
)


@given(st.lists(steps | st.builds(user, texts) | st.builds(says, texts), max_size=12))
def test_any_transcript_gives_a_score_and_one_line_atoms(pieces):
    score, found = mined(*pieces, *pieces)
    assert 0 <= score <= 1
    assert all("Action: " in text and "\n" not in text for text in found)


@pytest.mark.parametrize("unit", ["a", "a/", "'", '"a ', "1-", "a.", "<<E ", "$(", "a@", "ok "])
def test_a_huge_repetitive_text_does_not_stall_mining(unit):
    text = unit * 100_000
    found = atoms(user(text), fails(f"make {text}", text), says(text), runs(f"make -B {text}"))
    assert all(len(atom) < 2000 for atom in found)
