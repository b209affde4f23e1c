"""Which match comes first, and how many are shown."""

from datetime import UTC, datetime, timedelta

from tests.support.history import START, assistant, result, user

MAIN = {"session_key": "agent:main:main"}
QUESTION = "what temperature did the kiln reach?"


def test_speech_ranks_above_tool_output(archive):
    archive.add("said", "I think the gasket is worn, so we should order another one this week")
    archive.add("output", result("c1", "exec", "gasket"))
    assert archive.sessions("gasket") == ["said", "output"]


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
    assert len(archive.reply("kiln").text.encode()) < 4000
    assert len(archive.reply("glaze").text.encode()) < 1000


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
