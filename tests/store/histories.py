"""Write Claude Code sessions, and look at what the store made of them."""

import json
import uuid
from contextlib import closing
from datetime import timedelta

import apsw
import zstandard

from pondpool.engine.archive.store import Archive
from pondpool.engine.catalog.reader import Catalog, text_key
from pondpool.engine.index import layout
from tests.support.history import START


def uid(name):
    return str(uuid.uuid5(uuid.NAMESPACE_URL, str(name)))


def line(name, text, *, second=0, role="user", parent=None, cwd="/work/app", **message):
    """One line, whose message id is `uid(name)`."""
    entry = {
        "type": role,
        "uuid": uid(name),
        "parentUuid": parent and uid(parent),
        "timestamp": (START + timedelta(seconds=second)).isoformat(),
        "cwd": cwd,
        "message": {"role": role, "content": text, **message},
    }
    return json.dumps(entry).encode() + b"\n"


def answer(name, content, *, response=None, output=5, **options):
    usage = {"input_tokens": 100, "output_tokens": output}
    response = response or f"response-{name}"
    return line(name, content, role="assistant", id=response, model="m1", usage=usage, **options)


def filler(session, numbers, *, words=40):
    """Lines with a word of their own, `<session>x<number>`, that hardly compress."""
    return b"".join(
        line(
            f"{session}-{n}",
            f"{session}x{n} " + " ".join(uid((session, n, w))[:8] for w in range(words)),
            second=n,
        )
        for n in numbers
    )


def transcript(home, session, project="-work-app"):
    path = home / ".claude" / "projects" / project / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def append(path, *lines):
    with path.open("ab") as file:
        file.write(b"".join(lines))
    return path


def rows(config, sql, *bindings):
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        return catalog.db.execute(sql, bindings).fetchall()


def archive_rows(config, sql):
    with closing(Archive(config.places.archive)) as archive:
        return archive.rows(sql)


def said(config, session):
    """The text of each message, in order."""
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        found = catalog.db.execute(
            "SELECT text_id, slot FROM message m JOIN session s ON s.id = m.session"
            " WHERE session_id = ? ORDER BY position",
            (session,),
        )
        return [" ".join(part.text for part in catalog.parts(*row)) for row in found]


def archived(config, session):
    """The bytes of each generation."""
    with closing(Archive(config.places.archive)) as archive:
        generations = archive.generations(archive.find_session(session).id)
        return [b"".join(archive.contents(generation.id)) for generation in generations]


def derived(config):
    """All that readers can see of the catalog, without its row ids."""
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        db = catalog.db
        sessions = {row[0]: row[1:] for row in db.execute("SELECT * FROM session")}
        messages = [
            (
                sessions[row[1]],
                *row[2:11],
                row[11] is not None,
                *row[12:18],
                catalog.parts(*row[18:20]),
                db.execute("SELECT path, action FROM file WHERE message = ?", row[:1]).fetchall(),
            )
            for row in db.execute("SELECT * FROM message")
        ]
        assert db.execute("SELECT * FROM part").fetchall() == list(_unpacked_parts(catalog))
    return sorted(messages, key=lambda message: (message[0][:2], message[0][4] or "", message[1]))


def _unpacked_parts(catalog):
    """What the `part` table must hold, however its messages were replaced or dropped."""
    sql = "SELECT id, session, text_id, slot FROM message ORDER BY id"
    for message, session, *place in catalog.db.execute(sql).fetchall():
        for ordinal, part in enumerate(catalog.parts(*place)):
            key = None if part.call_id is None else text_key(part.call_id)
            failed = part.is_failure if part.kind == "tool_result" else None
            yield message, ordinal, session, part.kind, part.tool_name, key, failed


def searcher(config):
    with closing(Catalog(config)) as catalog:
        state = layout.read_state(config.places.index, catalog)
    return layout.open_index(config.places.index / state.folder).searcher()


def traces(config, word):
    """Where our files hold `word`: as it is, compressed, or as a term of the index."""
    found = [
        path.name
        for path in config.places.data.parent.rglob("*")
        if path.is_file() and word.encode() in path.read_bytes().lower()
    ]
    packed = "SELECT data FROM block UNION ALL SELECT unfinished FROM generation"
    blocks = [zstandard.decompress(frame) for (frame,) in archive_rows(config, packed) if frame]
    found += ["a block" for block in blocks if word.encode() in block.lower()]
    with closing(Catalog(config)) as catalog, catalog.snapshot():
        texts = [
            catalog.parts(*row) for row in catalog.db.execute("SELECT text_id, slot FROM message")
        ]
    found += ["a message" for parts in texts if word in repr(parts).lower()]
    index = searcher(config)
    return found + ["the index" for field in layout.TEXT_FIELDS if index.doc_freq(field, word)]


def tamper(path, sql, *bindings):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(sql, bindings).fetchall()


def zero_page(path, number):
    with path.open("r+b") as file:
        file.seek((number - 1) * 4096)
        file.write(bytes(4096))
