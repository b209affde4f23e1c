from tests.sources.reading import parse, read, totals, write_lines
from tests.sources.samples import IMAGE, SESSIONS, paid, pi, under
from tests.support.history import assistant, user

FORKED = (user("Start"), assistant("Go on."), user("Blue"), assistant("Blue it is."))


def test_each_kind_of_entry_finds_its_place():
    found = parse("pi", SESSIONS["pi"])
    assert found.texts(role="user") == ["Fire the kiln, café", "Use cone 6", "Use cone 10", "ls"]
    assert found.texts("reasoning") == ["Hm."]
    assert found.texts("summary") == ["Cones were chosen."]
    assert found.texts("injected") == ["The time is nine."]
    assert found.texts("file") == [IMAGE["mimeType"]]
    assert (found.facts.title, found.facts.project, found.files) == ("Firing", "/srv/kiln", [])


def test_a_skill_ahead_of_a_prompt_is_not_speech():
    prompt = {"role": "user", "content": '<skill name="fire" location="/x">Steps</skill>\n\nGo'}
    assert parse("pi", pi(prompt)).texts() == ["Go"]


def test_summaries_and_usage_entries_add_to_the_spend():
    entries = (
        paid(assistant("Hi")),
        paid({"type": "compaction", "summary": "S"}),
        paid({"type": "usage"}),
    )
    found = parse("pi", pi(*entries))
    assert totals([found]) == [300, 15, 90, 21]
    assert sum(usage.cost_usd for usage in found.usage.values()) == 0.75


def test_going_back_through_a_branch_summary():
    summary = {"type": "branch_summary", "parentId": "e1", "summary": "Blue was tried."}
    assert parse("pi", pi(*FORKED, summary, user("Green"))).abandoned() == ["Blue", "Blue it is."]


def test_going_back_to_an_answer_that_no_prompt_hung_from():
    switch = {"type": "model_change", "modelId": "potter-2"}
    entries = pi(*FORKED[:2], switch, *FORKED[2:], under("e1", user("Green")))
    assert parse("pi", entries).abandoned() == ["Blue", "Blue it is."]


def test_returning_to_an_abandoned_branch_revives_it():
    green = (under("e1", user("Green")), assistant("Green it is."))
    found = parse("pi", pi(*FORKED, *green, under("e3", user("Blue after all"))))
    assert found.abandoned() == ["Green", "Green it is."]


def test_a_first_version_file_keeps_its_fingerprints_when_pi_gives_it_ids():
    upgraded = pi(user("Hi"), paid(assistant("Hello.")))
    first = [upgraded[0]] + [
        {k: v for k, v in e.items() if k not in ("id", "parentId")} for e in upgraded[1:]
    ]
    old, new = parse("pi", first), parse("pi", upgraded)
    assert len(old.by_id) == 2
    assert old.by_id.keys().isdisjoint(parse("pi", first, "s2").by_id)
    assert [m.fingerprint for m in old.messages] == [m.fingerprint for m in new.messages]
    assert totals([old, new]) == [100, 5, 30, 7]


def test_a_fork_names_its_parent_by_path(home):
    folder = home / ".pi/agent/sessions/--srv-kiln--"
    history = (user("Hi"), paid(assistant("Hello.")))
    parent = write_lines(
        folder / "2026-03-02T09-00-00-000Z_one.jsonl", pi(*history, session_id="one")
    )
    write_lines(folder / "fork.jsonl", pi(*history, session_id="two", parentSession=str(parent)))
    found = read("pi", home / ".pi")
    assert found["two"].facts.parent_session_id == "one"
    assert totals(found.values()) == [100, 5, 30, 7]
