"""Nothing in an answer depends on a session out of reach."""

import random

from pondpool.contract.requests import SearchRequest
from pondpool.contract.scope import Caller
from pondpool.engine.catalog.reader import Catalog
from pondpool.engine.read.visibility import Visible
from pondpool.engine.search import Searcher
from pondpool.policy.scope import resolve
from tests.support.history import result

MAIN = {"session_key": "agent:main:main"}
GROUP = {"session_key": "agent:main:discord:group:42"}
WORDS = ["kiln", "glaze", "porcelain", "porcelein", "wheel", "wheat", "slipCast", "clay", "评审"]


def chatter(rng, most):
    lines = [" ".join(rng.choices(WORDS, k=rng.randint(1, most))) for _ in range(rng.randint(2, 9))]
    return [*lines, result("c", "exec", rng.choice(lines))]


def test_answers_are_the_same_whatever_lies_out_of_reach(archive):
    rng = random.Random(1)
    for number in range(12):
        archive.add(f"own{number}", *chatter(rng, 6))
    queries = [" ".join(rng.sample(WORDS, rng.randint(1, 4))) for _ in range(12)]
    queries += [
        "whe*",
        "porcelian",
        "porcelains",
        '"kiln glaze" clay',
        "kiln -clay",
        "stonewear",
        "",
    ]
    asks = [(query, sort_by) for query in queries for sort_by in ("relevance", "recency")]

    def answers():
        return [archive.reply(q, MAIN, sort_by=s, project="agent").text for q, s in asks]

    before = answers()
    for number in range(40):
        more = "stoneware whetstone porcelian " * 20
        archive.add(f"other{number}", more, *chatter(rng, 60), key="agent:other:main")
    assert answers() == before


def test_scope_applies_before_the_limit(archive):
    archive.add("own", "yesterday we spoke at some length about the kiln and other things")
    for number in range(30):
        archive.add(f"other{number}", *["kiln"] * 10, key="agent:other:main")
    answer = archive.search("kiln", MAIN, limit=1)
    assert [group.session.session_id for group in answer.groups] == ["own"]
    assert (answer.matched, answer.searchable) == (1, 1)


def test_a_group_gets_nothing_from_a_direct_chat(archive):
    archive.add("dm", "my diagnosis is pericarditis", key="agent:main:discord:direct:7")
    archive.add("group", "hello all", key=GROUP["session_key"])
    assert archive.sessions("pericarditis", MAIN) == ["dm"]
    for query in ("pericarditis", "pericard*", "pericarditsi"):
        reply = archive.reply(query, GROUP)
        assert (reply.answer.groups, reply.answer.notes, reply.answer.searchable) == ((), (), 1)
        assert "scope" in reply.text


def test_a_session_indexed_after_the_snapshot_is_not_counted(archive):
    """A reach that covers a whole agent is looked up by one tag, which a newcomer also bears."""
    for number in range(9):
        archive.add(f"g{number}", "kiln", key=GROUP["session_key"])
    archive.sync()
    catalog = Catalog(archive.config)
    searcher = Searcher(archive.config, catalog, Visible(archive.config, catalog))
    scope = resolve(Caller(**GROUP), None)
    with catalog.snapshot():
        archive.add("dm", "kiln", key="agent:main:discord:direct:7")
        archive.sync()
        answer = searcher.search(SearchRequest("kiln"), scope)
    assert (answer.matched, answer.searchable) == (9, 9)
