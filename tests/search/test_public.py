"""Real coding sessions."""

from statistics import fmean

import pytest

from bench.retrieval import labelled
from tests.search.archive import Archive


@pytest.fixture
def public(shared, home, config):
    queries = labelled.write(shared / "public", home)
    return Archive(home, config), queries


def test_the_labelled_queries_find_their_answers_in_small_replies(public):
    archive, queries = public
    replies = [(query, archive.reply(query.query)) for query in queries]
    assert sum(labelled.rank(query, reply.answer) in (1, 2, 3) for query, reply in replies) >= 90
    assert fmean(len(reply.text.encode()) for _, reply in replies) < 6000


def test_decisions_and_files(public):
    archive, _ = public
    top = archive.hits("decide pnpm npm", session_id="7acd37a8")[:3]
    assert ("user", "use pnpm") in [(hit.role, hit.snippet) for hit in top]

    for query in ("like this idea", "I very much like this idea", "success in the clmail project"):
        hits = archive.hits(query, session_id="03eb5929", role="user")
        opinions = [hit.labels for hit in hits if "clmail" in hit.snippet]
        assert opinions == [(), ("rewound",)]

    plans = {hit.labels[-1:] for hit in archive.hits("refactoring plan", session_id="f852ad25")}
    assert {("plan approved",), ("plan rejected",)} <= plans

    listed = archive.search("", file="CLAUDE.md")
    did = {s.session_id[:8]: a for s, a in zip(listed.sessions, listed.file_actions, strict=True)}
    assert (did["7acd37a8"], did["29ccd257"]) == ("edit, write", "read")
    mentioning = {session[:8] for session in archive.sessions("CLAUDE.md", limit=50)}
    assert mentioning - did.keys()
    assert {s[:8] for s in archive.sessions("CLAUDE.md", file="CLAUDE.md")} == did.keys()
    assert archive.sessions("", file="AUDE.md") == []
