-- The archive is the only copy of history whose sources are gone: change it only by migration.
-- Paths are bytes, as the system gave them. `facts` is JSON.

-- identity: random; what derives from another identity is void.
-- revision: counts the changes to sessions.
-- machine:  the name of the machine that keeps this archive.
-- erasure:  set while forgotten text may linger in a log or an index.
CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE session (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    harness TEXT NOT NULL,
    agent TEXT NOT NULL,                  -- '' where the harness has no agents
    revision INTEGER NOT NULL DEFAULT 0,  -- of its last change
    epoch INTEGER NOT NULL DEFAULT 0,     -- grows when what was derived from it must be redone
    machine TEXT NOT NULL DEFAULT '',     -- where it came from; '' for this one
    UNIQUE (session_id, harness, agent)
) STRICT;
CREATE INDEX session_by_revision ON session (revision);

-- One place that holds records of a session, such as a file, wherever that is moved.
CREATE TABLE stream (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES session,
    format TEXT NOT NULL,                 -- the parser that understands it
    name TEXT NOT NULL,
    precedence INTEGER NOT NULL,
    facts TEXT NOT NULL,                  -- what the source knew outside the records
    -- transcript: records. prompts: its lines of the harness's prompt history.
    -- file: a side file, of any content. label: a side file that its title comes from.
    kind TEXT NOT NULL DEFAULT 'transcript',
    lack TEXT,                            -- why a side file could not be archived
    UNIQUE (session, format, name)
) STRICT;
CREATE INDEX stream_by_repo ON stream (json_extract(facts, '$.repo')) WHERE json_valid(facts);

-- One version of a stream. It only grows; a source that is rewritten starts another.
CREATE TABLE generation (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    stream INTEGER NOT NULL REFERENCES stream,
    location BLOB NOT NULL,
    origin BLOB,                          -- a file's path below its harness's root; NULL for rows
    cursor TEXT,                          -- where reading resumes
    size INTEGER NOT NULL DEFAULT 0,      -- the source's bytes in its blocks
    unfinished BLOB,                      -- a last line that is still being written; zstd
    machine TEXT NOT NULL DEFAULT '',     -- where `location` is; '' for this one
    followed INTEGER NOT NULL DEFAULT 0   -- the bytes already looked through for side files' names
) STRICT;
CREATE INDEX generation_by_stream ON generation (stream);

-- A generation's bytes are its blocks in order, then `unfinished`. Generations share blocks.
CREATE TABLE piece (
    generation INTEGER NOT NULL REFERENCES generation,
    number INTEGER NOT NULL,
    block INTEGER NOT NULL REFERENCES block,
    PRIMARY KEY (generation, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE block (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    -- open: whole lines, and more may be added. sealed: whole lines.
    -- A side file's last block may end anywhere.
    -- fragment: part of one line that is too long to parse.
    kind TEXT NOT NULL CHECK (kind IN ('open', 'sealed', 'fragment')),
    size INTEGER NOT NULL,                -- of the source's bytes,
    digest BLOB NOT NULL,                 -- and the first half of their SHA-256
    scrubbed INTEGER NOT NULL DEFAULT 0,  -- `data` differs from them: something was forgotten
    damaged INTEGER NOT NULL DEFAULT 0,   -- `data` fails its checksum; sync mends it if it can
    data BLOB NOT NULL                    -- one zstd frame, with its checksum
) STRICT;

-- A file or a database that sync has read, and may skip while its stamp stays the same.
CREATE TABLE unit (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    format TEXT NOT NULL,
    path BLOB NOT NULL,
    stamp TEXT NOT NULL,
    failures INTEGER NOT NULL DEFAULT 0,
    retry_at REAL,
    problems TEXT,                        -- JSON, redacted
    UNIQUE (format, path)
) STRICT;

-- The units in which a session was last seen. With none left, its host has deleted it.
CREATE TABLE sighting (
    session INTEGER NOT NULL REFERENCES session,
    unit INTEGER NOT NULL REFERENCES unit,
    PRIMARY KEY (session, unit)
) STRICT, WITHOUT ROWID;
CREATE INDEX sighting_by_unit ON sighting (unit);

-- The users' redaction patterns in force. `file` is the config file that lists one, if any does.
CREATE TABLE pattern (pattern TEXT PRIMARY KEY, file BLOB) STRICT, WITHOUT ROWID;

-- 8-byte digests of what must not come back, end to end. Those of session 0 hold for all.
CREATE TABLE forgotten (session INTEGER PRIMARY KEY, digests BLOB NOT NULL) STRICT;
