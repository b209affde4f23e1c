"""Senders, stretches, forks and repositories."""

import json

from pondpool.contract.requests import SearchRequest
from pondpool.contract.scope import EVERYTHING
from tests.support.history import user


def write_claude_session(home, session_id, cwd, texts):
    """A text's uuid and time follow from the text, so that a repeated one is a fork's copy."""
    folder = home / ".claude" / "projects" / "-work"
    folder.mkdir(parents=True, exist_ok=True)
    lines = [
        {
            "type": "user",
            "sessionId": session_id,
            "cwd": str(cwd),
            "uuid": text,
            "parentUuid": texts[at - 1] if at else None,
            "timestamp": f"2026-03-02T09:00:{at:02}Z",
            "message": {"role": "user", "content": text},
        }
        for at, text in enumerate(texts)
    ]
    (folder / f"{session_id}.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))


def test_sender_shows_and_filters(archive):
    names = ("Zoë Kiln", "Ann")
    archive.add("s", *({**user("the glaze"), "__openclaw": {"senderName": n}} for n in names))
    assert [hit.sender for hit in archive.hits("glaze", sender="zoe")] == ["Zoë Kiln"]
    assert archive.ids("glaze", sender="Anna") == archive.ids("glaze", sender="?") == []
    assert archive.ids("what did Zoë say of the glaze?") == ["s-m1", "s-m2"]
    assert archive.ids("what did Ann say of the glaze?") == ["s-m2", "s-m1"]
    assert archive.sessions("", sender="Ann") == ["s"]


def test_a_session_that_spans_resets_is_grouped_by_stretch(archive):
    path = archive.add("s", "the kiln is cold", "Yes.")
    reset = {"type": "reset", "id": "s-m3", "parentId": "s-m2", "timestamp": "2026-03-02T09:00:10Z"}
    path.write_text(path.read_text() + json.dumps(reset) + "\n")
    archive.add("s", user("the kiln is hot"))
    groups = archive.search("kiln", sort_by="recency").groups
    assert [(group.stretch, group.matched) for group in groups] == [(2, 1), (1, 1)]


def test_a_forks_copies_fold_into_one_hit(archive, home):
    write_claude_session(home, "first", "/work", ["kiln shared"])
    archive.sync()
    write_claude_session(home, "fork", "/work", ["kiln shared", "kiln own"])
    archive.sync()
    assert sorted(archive.ids("kiln")) == ["kiln own", "kiln shared"]
    assert archive.sessions("shared") == ["first"]
    assert archive.sessions("shared", session_id="fork") == ["fork"]


def test_the_clients_own_repo_ranks_first_and_repo_filters(archive, home):
    repo = home / "pottery"
    (repo / ".git").mkdir(parents=True)
    (repo / "src").mkdir()
    write_claude_session(home, "own", repo / "src", ["a rather longer remark about the kiln"])
    for number in range(30):
        texts = [f"kiln {number} {at}" for at in range(5)]
        write_claude_session(home, f"other{number}", "/other-pottery", texts)
    archive.sync()
    assert "own" not in archive.sessions("kiln")
    answer = archive.recall.engine.run(SearchRequest("kiln", asking_folder=str(repo)), EVERYTHING)
    assert answer.groups[0].session.session_id == "own"
    for name in (str(repo), f"{repo}/", "pottery"):
        assert archive.sessions("kiln", repo=name) == ["own"]
