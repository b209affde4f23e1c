"""Which match comes first, and how many are shown."""

from datetime import UTC, datetime, timedelta

import pytest

from pondpool.engine.search import candidates
from tests.support.history import START, assistant, result, user

MAIN = {"session_key": "agent:main:main"}
QUESTION = "what temperature did the kiln reach?"


def test_speech_ranks_above_tool_output(archive):
    archive.add("said", "I think the gasket is worn, so we should order another one this week")
    archive.add("output", result("c1", "exec", "gasket"))
    assert archive.sessions("gasket") == ["said", "output"]


def test_a_name_as_typed_ranks_above_its_words_in_a_sentence(archive):
    archive.add("code", "Tidy up", "I moved that check of the shelf into a new helper, hasGlazes")
    archive.add("prose", "Look again", "It has glazes")
    assert archive.sessions("hasGlazes") == ["code", "prose"]


def test_a_neighbouring_turn_lends_credit(archive):
    archive.add("s", "the pump", "was replaced", "a", "b", "c", "was replaced")
    ids = archive.ids("pump replaced")
    assert ids.index("s-m2") < ids.index("s-m6")


def test_words_close_together_rank_higher(archive):
    archive.add("close", "one two three four five six water pump")
    archive.add("apart", "water one two three four five six pump")
    assert archive.sessions("water pump") == ["close", "apart"]


def test_the_session_as_a_whole_lends_credit(archive):
    archive.add("about", "the pump", "a", "b", "c", "its valve")
    archive.add("aside", "the pump", "a", "b", "c", "its color")
    archive.add("other", "a long remark that ends with a valve", "a", "b", "c", "d")
    assert archive.sessions("pump valve")[0] == "about"


def test_a_named_date_lifts_that_day(archive):
    for month in (3, 5, 8):
        archive.add(f"m{month}", "we fired the kiln", start=datetime(2025, month, 9, tzinfo=UTC))
    assert archive.sessions("kiln")[0] == "m8"
    assert archive.sessions("kiln on 9 May, 2025")[0] == "m5"
    assert archive.sessions("kiln in March 2025")[0] == "m3"


def test_one_long_session_does_not_crowd_out_the_others(archive):
    archive.add("old", "a much longer remark, which mentions the kiln only in passing")
    archive.add("long", *["kiln"] * 450)
    for sort_by in ("relevance", "recency"):
        answer = archive.search("kiln", sort_by=sort_by)
        assert [(g.session.session_id, g.matched) for g in answer.groups] == [
            ("long", 450),
            ("old", 1),
        ]
        assert answer.matched == 451


def test_background_sessions_are_found_but_do_not_crowd(archive):
    archive.add("chat", "I would like to talk about the backup, and what we might do about it")
    for run in range(25):
        archive.add(f"cron{run}", *["backup done"] * 10, key=f"agent:main:cron:job{run}")
    found = archive.sessions("backup")
    assert "chat" in found[:5]
    assert len(found) > 1


def test_recency_is_truly_the_newest(archive):
    archive.add("best", *["kiln glaze"] * 250)
    archive.add("newest", "a long and rambling remark about a kiln " + "and so on " * 50)
    assert archive.sessions("kiln glaze", sort_by="recency", limit=1) == ["newest"]
    hits = archive.search("kiln glaze", sort_by="recency").groups[1].hits
    assert [hit.message_id for hit in hits[:2]] == ["best-m250", "best-m249"]


def test_limit_counts_sessions_and_a_default_answer_is_small(archive):
    for number in range(15):
        archive.add(f"s{number}", *["the kiln " + "is heating up nicely " * 60] * 4)
    assert [len(archive.sessions("kiln", limit=limit)) for limit in (1, 10, 14)] == [1, 10, 14]
    archive.add("one", "the glaze " + "ran " * 900)
    assert len(archive.reply("kiln").text.encode()) < 6000
    assert len(archive.reply("glaze").text.encode()) < 1400


def test_the_callers_current_turn_is_left_out(archive):
    archive.add("old", "how hot?", "The kiln reached 1220 degrees.")
    archive.add("now", "the kiln is new", "Nice.", QUESTION, assistant(thinking="kiln temperature"))
    answer = archive.search(QUESTION, {**MAIN, "session_id": "now"})
    assert [hit.message_id for g in answer.groups for hit in g.hits] == ["old-m2", "now-m1"]
    assert answer.matched == 2


def test_the_callers_answered_turn_stays(archive):
    archive.add("now", "the kiln is new", "Nice.")
    assert archive.ids("kiln", {**MAIN, "session_id": "now"}) == ["now-m1"]


def test_without_a_caller_a_fresh_echo_ranks_last(archive):
    archive.add("old", "how hot?", "The kiln got to 1220 degrees.")
    archive.add("now", QUESTION, start=datetime.now(UTC) - timedelta(seconds=20))
    assert archive.ids(QUESTION) == ["old-m2", "now-m1"]


def test_a_fresh_statement_is_no_echo(archive):
    archive.add("old", "The kiln is in the shed, behind all the garden tools.")
    just_now = datetime.now(UTC) - timedelta(seconds=60)
    archive.add("now", "The kiln key is under the mat.", "Noted.", start=just_now)
    assert archive.ids("kiln key")[0] == "now-m1"


def test_our_own_calls_and_answers_are_not_found(archive):
    archive.add("source", "The kiln reached cone 6.")
    archive.add(
        "recall",
        assistant(call=("c1", "mcp__pondpool__pond_search", {"query": "kiln cone"})),
        result("c1", "mcp__pondpool__pond_search", "kiln cone"),
        result("c3", "retrieve_atoms", "kiln cone"),
        assistant(call=("c2", "exec", {"command": "pondpool search 'kiln cone' --json"})),
    )
    archive.sync()  # the answer arrives in a later batch than its call
    archive.add("recall", result("c2", "exec", '{"hits": [{"snippet": "kiln cone"}]}'))
    assert archive.ids("kiln cone") == ["source-m1"]


def test_filters(archive):
    archive.add("a", user("kiln"), assistant("kiln"), result("c", "read", "kiln"), start=START)
    archive.add("b", "kiln", key="agent:ops:cron:night", start=START + timedelta(5))
    assert archive.ids("kiln", role="assistant") == ["a-m2"]
    assert archive.ids("kiln", tool="Read") == ["a-m3"]
    assert archive.ids("kiln", project="ops") == ["b-m1"]
    assert archive.ids("kiln", project="%") == []
    assert archive.ids("kiln", session_id="b") == ["b-m1"]
    assert archive.ids("kiln", source_agent="openclaw/cron") == ["b-m1"]
    assert archive.ids("kiln", source_agent="open") == []
    assert archive.ids("kiln", from_date="2026-03-07") == ["b-m1"]
    assert archive.search("kiln", to_date="2026-03-02").searchable == 3


def test_filters_without_a_query_list_sessions_newest_first(archive):
    for name in "abc":
        archive.add(name, f"about {name}")
    assert archive.sessions("", project="main") == ["c", "b", "a"]
    assert archive.sessions("", from_date="2026-03-03", to_date="2026-03-03") == ["b"]
    listed = archive.search("", project="main", limit=1)
    assert (listed.total, listed.sessions[0].title) == (3, "about c")


def test_a_word_that_numbers_every_listing_may_be_rare_in_speech(archive):
    archive.add("listings", *(result(f"c{n}", "read", "181 return nil") for n in range(60)))
    archive.add("other", "a review", "another review", "and a review", *["fine"] * 20)
    archive.add("right", "hello", "here is 181, and it seems sound to me")
    assert archive.sessions("181 review")[0] == "right"


def test_a_message_that_repeats_a_word_ranks_higher(archive):
    archive.add("about", "hi", "the kiln door sticks, the kiln is cold, so mend the kiln")
    archive.add("aside", "hi", "the shed door sticks, the yard is cold, so mend the kiln")
    assert archive.sessions("kiln") == ["about", "aside"]


def test_the_title_lends_credit(archive):
    archive.add("titled", "mend the pump valve", "a", "b", "c", "hello there my friend")
    archive.add("later", "hello there my friend", "a", "b", "c", "mend the pump valve")
    assert archive.sessions("valve pump") == ["titled", "later"]


def test_words_that_only_frame_a_question_count_for_little(archive):
    archive.add("right", "hi", "the glaze will be blue")
    archive.add("framed", "hi", "you decide")
    assert archive.sessions("what did we decide about the glaze")[0] == "right"


def test_a_hash_outweighs_a_session_that_is_full_of_the_other_word(archive):
    archive.add("right", "go", result("c", "exec", "[main 9877e04] Add the notes"))
    archive.add("talk", *["commit it", "a", "b"] * 6)
    assert archive.sessions("commit 9877e04")[0] == "right"


def test_a_pasted_error_finds_its_wording_under_other_names(archive):
    error = '{}: cannot use "{}" as int value in return statement'
    archive.add("right", "build", result("c", "exec", error.format("pkg/store/a.go:7:2", "one")))
    archive.add("talk", *['make the kiln statement return an int value: "two"'] * 3, *"abcdefgh")
    assert archive.sessions(error.format("cmd/kiln/main.go:91:14", "two"))[0] == "right"


@pytest.mark.parametrize("most_scored", [6000, 100])
def test_an_old_message_with_the_very_phrase_is_not_lost(archive, monkeypatch, most_scored):
    monkeypatch.setattr(candidates, "MOST_SCORED", most_scored)
    archive.add("old", "hello", "our deploy policy: never on a Friday")
    for number in range(20):
        archive.add(f"s{number}", *["policy check ran before the nightly deploy went out"] * 20)
    for question in ("what is our deploy policy", "does the deploy policy cover holidays?"):
        assert "old-m2" in archive.ids(question)


def test_matches_are_set_against_all_messages_that_were_searched(archive):
    archive.add("s", "the kiln", *(result(f"c{n}", "exec", w) for n, w in enumerate(["kiln", "x"])))
    assert "| 2/3 matched |" in archive.reply("kiln").text


def test_an_answer_spends_its_room_on_the_best_sessions_text(archive):
    for number in range(12):
        archive.add(f"s{number}", "hi", *["the kiln " + "stands in the yard " * 60] * 3)
    story = "It was the thermostat. " + "We looked at it for long. " * 20 + "So the kiln failed."
    archive.add("right", "hi", story + " Then we went home." * 80)
    reply = archive.reply("why did the kiln thermostat fail?")
    assert reply.answer.groups[0].hits[0].snippet.startswith(story)
    assert len(reply.text.encode()) <= 6144
    assert len(archive.sessions("why did the kiln thermostat fail?", limit=13)) == 13
