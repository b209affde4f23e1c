"""What the pages are made from, through the pipeline in this process."""

from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from starlette.requests import Request

from pondpool.contract.usage import UsageRequest
from pondpool.contract.views import FileRequest, OverviewRequest, PassageRequest, SpendingRequest
from pondpool.recall import Client
from pondpool.web.templating import render
from tests.service.fronts import TOKEN
from tests.support.recall import LocalRecall
from tests.web.site import LONG_TURNS, open_site, write_history
from tests.work.coding import START, Coding


@pytest.fixture
def history(home):
    return write_history(home)


@pytest.fixture
def recall(config, history):
    return LocalRecall(config)


@pytest.fixture
def ask(recall):
    return lambda request: recall.answer(request, Client(whole=True))


def test_passages_hold_each_call_once_with_its_result_from_either_end(ask, history):
    request = PassageRequest(history.long.id, limit=7)  # so that results fall on every side
    for first, side, end in (("start", "after", "last"), ("end", "before", "first")):
        passages = [ask(replace(request, side=first))]
        while passages[-1].has_later if side == "after" else passages[-1].has_earlier:
            passages.append(ask(replace(request, side=side, message_id=getattr(passages[-1], end))))
        entries = [entry for passage in passages for entry in passage.entries]
        assert len({entry.message_id for entry in entries}) == len(entries) == 3 * LONG_TURNS
        assert [call.output for entry in entries for call in entry.calls] == ["logged"] * LONG_TURNS


def test_a_passage_has_reasoning_kin_and_rewound_turns(ask, history):
    passage = ask(PassageRequest(history.work.id))
    assert [part.kind for part in passage.entries[1].parts] == ["reasoning"]
    rewound = [entry.parts[0].text for entry in passage.entries if "rewound" in entry.labels]
    assert rewound == ["Rename everything too", "Renamed."]
    (child,) = passage.subagents
    assert ask(PassageRequest(child.session_id)).parent == passage.session


def test_long_output_is_cut_unless_it_was_asked_for(ask, history):
    def read(passage):
        return next(c for entry in passage.entries for c in entry.calls if c.tool == "Read")

    cut = read(ask(PassageRequest(history.work.id)))
    assert len(cut.output) < cut.output_chars
    asked = ask(PassageRequest(history.work.id, cut.result_id, "around"))
    assert read(asked).output.endswith("thermocouple")


def test_a_huge_edit_is_cut_and_says_so(home, config):
    coding = Coding(home, "huge")
    coding.edit("big.txt", "", "line\n" * 50_000)
    recall = LocalRecall(config)
    (entry,) = recall.answer(PassageRequest(coding.id), Client(whole=True)).entries
    (edit,) = entry.calls[0].edits
    assert (edit.added, len(edit.diff) < 30_000) == (50_000, True)
    assert edit.diff.endswith("more chars]")


def test_the_calendar_has_only_the_days_on_which_a_long_session_spoke(ask):
    overview = ask(OverviewRequest(2, with_days=True))
    days = dict(overview.days)
    assert (days["2026-01-31"], days["2026-02-05"], "2026-02-02" in days) == (1, 1, False)
    assert {each.name: each.sessions for each in overview.sources} == {
        "claude-code": 4,
        "openclaw": 3,
    }
    assert overview.recent[0].commits[0].sha == "3f9a2c7"


def test_a_file_has_its_edits_and_not_its_reads(ask, history):
    (found,) = ask(FileRequest("kiln/hold.py")).sessions
    assert [call.message_id for call in found.calls] == [history.edit]
    assert "+elapsed = now - began" in found.calls[0].edits[0].diff
    assert ask(FileRequest("old.py")).total == ask(FileRequest("hold.py", "/srv/kiln")).total == 0


def test_spending_agrees_with_usage_as_a_session_grows(ask, recall, history):
    for _ in range(2):
        spending = ask(SpendingRequest(span="all"))
        for by in ("model", "project", "session"):
            expected = {
                r.key: (r.tokens, pytest.approx(r.dollars)) for r in ask(UsageRequest(by)).rows
            }
            assert {r.key: (r.tokens, r.dollars) for r in getattr(spending, f"{by}s")} == expected
        assert sum(row.tokens for _, row in spending.steps) == spending.total.tokens
        history.work.say("More.", input_tokens=70, output_tokens=7)
        recall.sync()
    week = ask(SpendingRequest(span="7"))
    assert week.first_day == str(START.date() - timedelta(6))
    assert "claude-haiku-4-5" not in [row.key for row in week.models]


def test_two_sessions_with_one_id_can_both_be_read(site):
    cookie = site.cookie()
    assert 'href="/sessions/twin%40south"' in site.get("/sessions/twin", cookie=cookie).text
    page = site.get("/sessions/twin%40south", cookie=cookie).text
    assert "cold in the south" in page and "/parts/brief?id=twin%40south" in page


def test_a_session_that_is_gone_is_resumed_through_pondpool(ask, recall, history):
    history.long.path.unlink()
    recall.sync()
    visitor = SimpleNamespace(request=Request({"type": "http", "path": "/"}), sees_all=True)
    visitor.is_builtin = True
    page = render("session.html", visitor=visitor, passage=ask(PassageRequest(history.long.id)))
    assert f'data-copy="pondpool resume {history.long.id}"' in page


def test_behind_pond_url_it_shows_speech_and_says_what_it_cannot(site, tmp_path):
    settings = f'[pond]\nurl = "{site.url}/mcp"\nheaders.Authorization = "Bearer {TOKEN}"'
    with open_site(tmp_path, settings) as front:
        cookie, history = front.cookie(), site.history
        middle = f"/sessions/{history.long.id}?at={history.prompts[150]}"
        for path, status, words in [
            ("/", 200, ["The hold ends early", "no briefs, projects or calendar"]),
            ("/search?q=midnight", 200, ["<mark>midnight</mark>"]),
            (middle, 200, ["Log firing150", "without reasoning, outcomes or edits"]),
            (f"/export?id={history.long.id}", 200, ["firing0", f"firing{LONG_TURNS - 1}", "Note:"]),
            ("/usage", 400, ["pond, which cannot show tokens and cost"]),
            ("/file?path=hold.py", 400, ["pond, which cannot show the edits"]),
            ("/health", 200, ["url backend"]),
        ]:
            answer = front.get(path, cookie=cookie)
            assert answer.status == status, answer.text
            assert all(each in answer.text for each in words), answer.text
