"""Other people's files, and what the real clients wrote, for the further harnesses."""

import json
from collections import Counter

import pytest

from pondpool.config import load_config
from pondpool.engine.sync import sync
from pondpool.engine.sync.exports import import_export
from pondpool.engine.upkeep.restore import restore
from tests.sources.homes import WRITERS
from tests.support.history import copy_data
from tests.support.recall import LocalRecall

WITHOUT_A_FILE = {"devin", "nanoclaw"}
# The set lists this word as the user's, but it stands in a notice that nobody typed.
CORRECTED = {("qwen-code", "notification"): {"role": "tool"}}
# `/compress` went to the model as a prompt, and the script gave its last answer again.
SAID_TWICE = ("gemini-cli-0.72.0", "resumeraven")


@pytest.mark.parametrize("harness", sorted(set(WRITERS) - WITHOUT_A_FILE))
def test_public_sessions_are_found_by_their_words_and_restore(shared, home, tmp_path, harness):
    copy_data(shared / "public-more" / harness, home)
    config = load_config({"archive": {"extra_roots": {"aider": [str(home)]}}})
    exported = home.glob("Downloads/*/conversations.json")
    reports = [sync(config), *(import_export(config, path) for path in exported)]
    assert [problem for report in reports for problem in report.problems] == []
    recall = LocalRecall(config)
    ids = [session for (session,) in recall.rows("SELECT session_id FROM sessions")]
    listed = json.loads((shared / "public-more/expected.json").read_text())["sessions"]
    expected = [each for each in listed if each["harness"] == harness]
    assert expected
    for number, wanted in enumerate(expected):
        session = wanted["session_id"]
        if harness == "aider":
            start = session.replace("-", "").replace(":", "").replace(" ", "-")
            [session] = (each for each in ids if each.startswith(start))
        for role in ("user", "assistant"):
            for word in wanted[f"{role}_words"]:
                asked = {"query": word, "role": role, "session_id": session}
                found = recall.call("pond_search", asked | CORRECTED.get((harness, word), {}))
                assert found.answer.groups, (session, role, word)
        source = shared / "public-more" / wanted["path"]
        if source.suffix in (".json", ".jsonl", ".md") and "export" not in harness:
            restore(config, session, tmp_path / str(number), all_generations=False)
            back = [path.read_bytes() for path in (tmp_path / str(number)).rglob(source.name)]
            written = source.read_bytes()
            assert back[0] in written if harness == "aider" else written in back, session


@pytest.mark.parametrize("client", ["gemini-cli-0.72.0", "qwen-code-0.24.4", "copilot-1.0.102"])
def test_what_a_real_client_wrote_has_each_word_in_its_role(shared, home, config, client):
    copy_data(shared / "clients" / client / "home", home)
    expected = json.loads((shared / "clients" / client / "expected.json").read_text())
    assert sync(config).problems == ()
    recall = LocalRecall(config)
    for word, wanted in expected["words"].items():
        role, hits = wanted["role"], recall.call("pond_search", {"query": word}).answer.groups
        spoken = recall.rows(
            f"SELECT DISTINCT message_id, role FROM messages WHERE instr(search_text, '{word}')"
        )
        if role in ("user", "assistant"):
            times = 2 if (client, word) == SAID_TWICE else 1
            assert [each for _, each in spoken] == [role] * times, word
        elif role == "title":
            assert recall.rows(f"SELECT count(*) FROM sessions WHERE instr(title, '{word}')") == [
                (1,)
            ]
        elif role != "subagent":
            assert not spoken, word
            is_in_transcript = any(file.endswith(".jsonl") for file in wanted["files"])
            assert bool(hits) == (role != "injected") or not is_in_transcript, word
    # Only Copilot writes down what a summary cost.
    kinds = ("all",) if "copilot" in client else ("scripted", "other")
    served = sum((Counter(expected["tokens_served"].get(kind)) for kind in kinds), Counter())
    sums = "SELECT sum(input_tokens), sum(output_tokens), sum(cache_read_tokens) FROM messages"
    assert recall.rows(sums) == [(served["input"], served["output"], served["cache_read"])]
