"""What lies outside a caller's reach makes no difference to any answer.

Each call is made twice: on the whole store, and on one that holds only what the caller may see.
The texts must be equal, so no word, id, count, score, spelling or error can come from outside.
"""

import random
import re
import socket
from datetime import timedelta
from typing import get_args

import pytest

from pondpool.contract.errors import RecallError
from pondpool.contract.requests import SearchRequest, SessionRequest
from pondpool.contract.scope import EVERYTHING
from pondpool.contract.usage import Grouping, UsageRequest
from pondpool.contract.views import FileRequest, OverviewRequest, PassageRequest, SpendingRequest
from pondpool.policy.scope import Flags, operator_scope
from pondpool.recall import Client
from tests.support import world
from tests.support.history import START, assistant, reset, said, user, write_session
from tests.support.recall import LocalRecall
from tests.support.world import Chat, Settings
from tests.work.coding import Coding, uuid_of

KINDS = ["main", "direct", "group", "topic", "channel", "room", "cron", "lost"]
STATEMENTS = [
    "SELECT * FROM sessions ORDER BY session_id",
    "SELECT session_id, message_id, sender, search_text FROM messages ORDER BY 1, 2",
    "SELECT session_id, tool_name, variant_data FROM parts ORDER BY 1, message_id, ordinal",
    "SELECT * FROM files ORDER BY session_id",
    "SELECT (SELECT count(*) FROM messages), (SELECT count(*) FROM parts), count(*) FROM files",
    "SELECT count(*) FROM files WHERE path LIKE '%{word}%'",
    "SELECT * FROM files WHERE session_id = '{id}'",
    "SELECT count(*) FROM parts WHERE message_id = '{id}-m2'",
    "SELECT count(*) FROM messages WHERE contains_tokens(search_text, '{word}')",
    "SELECT message_id, round(_score, 4) FROM fts('messages', "
    """'{{"match":{{"column":"search_text","terms":"heron {word}"}}}}') ORDER BY 1""",
    # These leaked rows from views that an authorizer guarded.
    "WITH messages AS (SELECT * FROM main.message) SELECT * FROM messages",
    "SELECT count(*) FROM (SELECT '{id}' session_id) NATURAL JOIN session",
    "SELECT 1 FROM messages WHERE session_id = '{id}' AND json_extract('{{}}', search_text)",
]


def random_chats(rng):
    chats = []
    for number in range(rng.randint(8, 14)):
        # Ids share a beginning, so that a prefix can be ambiguous through hidden sessions.
        name = f"abcdefgh{rng.choice('pq')}{''.join(rng.choices('klmnrst', k=4))}{number:x}"
        agent, key = rng.choice(world.AGENTS), rng.choice(["1", "12"])
        parents = [chat for chat in chats if chat.agent and chat.kind != "lost"]
        if parents and rng.random() < 0.3:
            chats.append(Chat(name, agent, "subagent", rng.choice(parents), name))
        elif number and rng.random() < 0.15:
            chats.append(Chat(name, None, "code"))
        else:
            chats.append(Chat(name, agent, rng.choice(KINDS if number else KINDS[:-1]), None, key))
    return chats


def random_settings(rng):
    return Settings(
        rng.choice(["self", "tree", "agent", "all", "all", "all"]),
        rng.choice([None, None, *world.ALLOWED]),
        rng.choice(["clamp", "inherit"]),
        rng.choice([None, None, None, "spawned", "all"]),
        rng.choice([("openclaw",), *world.SOURCES]),
    )


def random_call(rng, chats):
    chat, other = rng.choice(chats), rng.choice(chats)
    word = chat.word
    an_id = rng.choice([chat.id, chat.id, chat.id[:9], chat.id[:8], f"{chat.id}-m2"])
    anchor = f"{rng.choice([chat, other]).id}-m{rng.randint(1, 4)}"
    queries = ["heron", word, word[:-1], word[:4] + word[5:], f"{word[:15]}*", "zebra*"]
    queries += [f'"by {word}"', f"heron -{word}", f"heron {word} {other.word}", "notes.md", ""]
    tool, required, optional = rng.choice(
        [
            *3
            * [("pond_search", {"query": rng.choice(queries)}, search_options(rng, chat, an_id))],
            (
                "pond_get_session",
                {"id": an_id},
                {"after_message_id": anchor, "before_message_id": anchor, "from": "end", "limit": 1}
                | {"outline": True, "at": "2026-03-20T00:00:00Z", "tools": "calls"},
            ),
            ("pond_get_session", {"id": an_id, "brief": True}, {}),
            ("pond_search", {"brief": True}, search_options(rng, chat, an_id)),
            ("pond_search", {"written": f"heron {word}"}, search_options(rng, chat, an_id)),
            (
                "pond_get_message",
                {"id": rng.choice([anchor, an_id])},
                {"session_id": an_id, "offset": 5, "context_before": 25, "context_after": 25},
            ),
            (
                "pond_sql",
                {"query": rng.choice(STATEMENTS).format(id=chat.id, word=word)},
                {"format": "ndjson", "timeout_seconds": 60},
            ),
        ]
    )
    extra = rng.sample(sorted(optional.items()), rng.randint(0, 2)) if optional else ()
    return tool, required | dict(extra)


def search_options(rng, chat, an_id):
    return {
        "project": rng.choice(["agent:", "main", chat.key or "%"]),
        "session_id": an_id,
        "source_agent": rng.choice([chat.source, "*"]),
        "role": rng.choice(["user", "assistant", "tool"]),
        "tool": rng.choice(["read", chat.word, chat.word[:-1]]),
        "file": rng.choice(["notes.md", f"/{chat.word}/notes.md"]),
        "sender": rng.choice(["Tester", chat.word]),
        "repo": chat.word,
        "sort_by": "recency",
        "mode": "hybrid",
        "limit": 1,
        "from_date": "2026-03-20",
        "to_date": "2026-04-20",
    }


def answer(recall, tool, arguments, caller, base=EVERYTHING):
    return re.sub(r"\d+ ?ms\b", "", recall.call(tool, arguments, caller, base).text)


@pytest.mark.parametrize("seed", range(16))
def test_answers_hold_all_that_is_in_reach_and_depend_on_nothing_else(tmp_path, seed):
    rng = random.Random(seed)
    chats, settings = random_chats(rng), random_settings(rng)
    me = rng.choice([chat for chat in chats if chat.kind in KINDS[:-1]])
    caller = world.caller(me, settings)
    inside = [chat for chat in chats if world.sees(me, settings, chat)]
    whole = LocalRecall(world.build(tmp_path / "whole", chats))
    # An archive with nothing in it says so, which gives nothing away.
    alone = LocalRecall(world.build(tmp_path / "alone", inside or [me._replace(id="other")]))

    for _ in range(150):
        call = (*random_call(rng, chats), caller)
        assert answer(whole, *call) == answer(alone, *call), call

    for chat in inside:
        search = {"query": chat.word, "source_agent": chat.source}
        assert chat.id in answer(whole, "pond_search", search, caller)
        assert chat.word in answer(whole, "pond_get_session", {"id": chat.id}, caller)
        assert chat.word in answer(whole, "pond_get_message", {"id": f"{chat.id}-m1"}, caller)
    if world.may_use_sql(me, settings):
        rows = whole.rows("SELECT session_id FROM sessions", caller)
        assert sorted(rows) == sorted((chat.id,) for chat in inside)
        rows = whole.rows("SELECT session_id FROM files", caller)
        assert sorted(rows) == sorted((chat.id,) for chat in inside if chat.agent)


@pytest.mark.parametrize("seed", range(3))
def test_a_coding_agents_answers_depend_on_no_chat(tmp_path, seed):
    rng = random.Random(seed)
    chats = [chat._replace(over_a_channel=rng.random() < 0.4) for chat in random_chats(rng)]
    chats.append(Chat("abcdefghcode", None, "code"))
    inside = [chat for chat in chats if not world.is_chat(chat)]
    # One chat stays, as SQL names a session's missing parent only where nothing at all is hidden.
    other = [Chat("other", "far", "group")]
    whole = LocalRecall(world.build(tmp_path / "whole", chats + other))
    alone = LocalRecall(world.build(tmp_path / "alone", inside + other))
    plain = Flags().scope("/")

    for _ in range(150):
        call = (*random_call(rng, chats), None, plain)
        assert answer(whole, *call) == answer(alone, *call), call
    for chat in inside:
        assert chat.word in answer(whole, "pond_get_session", {"id": chat.id}, None, plain)


def test_the_work_of_one_project_tells_nothing_of_anothers(tmp_path):
    """The hidden session has the same code, failure and commit."""

    def work(session):
        session.user(f"Mend the probe in {session.cwd}.")
        session.run("make test", "FAIL: cone", failed=True)
        session.edit("probe.go", "reading", "reading + coldJunction")
        session.run("make test", "ok")
        session.run("git commit -m x", f"[{session.branch} 5d6e7f8] Mend {session.cwd}")
        session.say("Mended.", input_tokens=100, output_tokens=7)

    def build(folder, has_hidden):
        work(Coding(folder / "home", "own"))
        if has_hidden:
            work(Coding(folder / "home", "hidden", cwd="/srv/merger", branch="merger"))
        return LocalRecall(world.build(folder, []))

    stores = build(tmp_path / "whole", True), build(tmp_path / "alone", False)
    client = Client(scope=operator_scope(project="/srv/kiln"), whole=True)
    hidden, its_prompt = uuid_of("hidden"), uuid_of(f"{uuid_of('hidden')}/1")
    filters = [{"branch": "merger"}, {"commit": "5d6e"}, {"machine": socket.gethostname()}]
    requests = [
        *(SearchRequest(**each, brief=brief) for each in filters for brief in (False, True)),
        *(UsageRequest(by) for by in get_args(Grouping)),
        *(SessionRequest(id=each[:8], brief=True) for each in (hidden, its_prompt)),
        *map(PassageRequest, (hidden, its_prompt[:8], uuid_of("own"))),
        SearchRequest(query="FAIL: cone"),
        SearchRequest(written="reading + coldJunction"),
        OverviewRequest(5, with_days=True),
        FileRequest("probe.go"),
        SpendingRequest(span="all"),
        SpendingRequest(session_id=hidden),
    ]

    def outcome(store, request):
        try:
            return store.answer(request, client)
        except RecallError as error:
            return error.code, error.message

    found = [[outcome(store, request) for request in requests] for store in stores]
    assert found[0] == found[1]
    assert all(word in str(found[0]) for word in ("coldJunction", "5d6e7f8", "passed", "not_found"))


@pytest.mark.parametrize("seed", range(6))
def test_on_a_shared_key_answers_depend_on_nothing_that_others_said(tmp_path, seed):
    """In the second store, each stretch out of reach has other words and files."""
    rng = random.Random(seed)
    chats = [Chat(f"abcdefgh{name}", "main", rng.choice(["main", "group"])) for name in "pqrs"]
    chats.append(current := Chat("abcdefghnow", "main", "main"))
    people = [["me"], ["me"], ["you"], ["you", "me"], [None], ["me", None]]
    plan = {chat: rng.choices(people, k=rng.randint(1, 3)) for chat in chats}
    plan[current] = [["you"], *plan[current], ["you", "me"]]

    def is_mine(chat, number):
        return plan[chat][number] == ["me"] or (chat is current and number == len(plan[chat]) - 1)

    def build(folder, is_censored):
        for day, (chat, stretches) in enumerate(plan.items()):
            for number, speakers in enumerate(stretches):
                is_kept = is_mine(chat, number) or not is_censored
                text = f"heron {chat.word} part{number}" if is_kept else "nothing"
                path = f"/{chat.word}/notes.md" if is_kept else "/nothing"
                messages = [said(text, who) if who else user(text) for who in speakers]
                messages.append(
                    assistant(text, call=("c1", "write", {"path": path, "content": text}))
                )
                start = START + timedelta(days=day)
                file = write_session(folder / "home", chat.id, messages, key=chat.key, start=start)
                if number < len(stretches) - 1:
                    reset(file)
        return LocalRecall(world.build(folder, []))

    whole, censored = build(tmp_path / "whole", False), build(tmp_path / "censored", True)
    caller = world.caller(current, Settings(rng.choice(["tree", "agent", "all"])))
    caller |= {"session_id": current.id, "sender_id": "me", "channel": "telegram"}

    for _ in range(150):
        call = (*random_call(rng, chats), caller)
        assert answer(whole, *call) == answer(censored, *call), call
    for chat, stretches in plan.items():
        page = answer(whole, "pond_get_session", {"id": chat.id}, caller)
        for number in range(len(stretches)):
            words = f"{chat.word} part{number}"
            found = whole.call("pond_search", {"query": f'"{words}"'}, caller).answer.groups
            assert (words in page) == bool(found) == is_mine(chat, number)
