-- The catalog derives from the archive and holds redacted text only. Times are epoch milliseconds.
--
-- Readers and the index rely on three rules:
--   * Row ids only grow, and are never used again.
--   * A session row's owner (source_agent, project, agent_id, parent_key) never changes, nor do a
--     message row's parts. A change makes new rows, and lists the old messages in `retired`.
--   * `meta.build` changes when the catalog is built anew; all that derives from it must follow.

CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE session (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_id TEXT NOT NULL,
    harness TEXT NOT NULL,
    source_agent TEXT NOT NULL,
    project TEXT NOT NULL,
    agent_id TEXT,
    parent_key TEXT,
    parent_session_id TEXT,
    parent_message_id TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    title TEXT,                           -- the harness's, else the first real prompt
    cwd TEXT,
    repo TEXT,
    branch TEXT,
    deleted INTEGER NOT NULL DEFAULT 0,
    messages INTEGER NOT NULL DEFAULT 0,
    spoken INTEGER NOT NULL DEFAULT 0,    -- messages with a `text` or `file` part
    stretches INTEGER NOT NULL DEFAULT 1,
    options TEXT NOT NULL DEFAULT '{}'
) STRICT;
CREATE INDEX session_by_id ON session (session_id);
CREATE INDEX session_by_parent ON session (parent_session_id) WHERE parent_session_id IS NOT NULL;

CREATE TABLE message (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    position INTEGER NOT NULL,            -- source order within the session, from 0
    turn INTEGER,                         -- order among the session's spoken messages, from 0
    message_id TEXT NOT NULL,
    timestamp INTEGER NOT NULL,
    role TEXT NOT NULL,
    stretch INTEGER NOT NULL DEFAULT 1,
    sender TEXT,
    rewound INTEGER NOT NULL DEFAULT 0,
    approved INTEGER,                     -- the verdict on a plan
    copy_of INTEGER,                      -- the message that a fork copied
    model TEXT,
    input_tokens INTEGER,                 -- these five are set on one message per response
    output_tokens INTEGER,
    cache_read_tokens INTEGER,
    cache_write_tokens INTEGER,
    cost_usd REAL,
    block INTEGER NOT NULL,               -- where `Catalog.parts` finds the text
    slot INTEGER NOT NULL
) STRICT;
CREATE INDEX message_by_position ON message (session, position);
CREATE INDEX message_by_id ON message (message_id);

CREATE TABLE file (
    message INTEGER NOT NULL,
    path TEXT NOT NULL,
    action TEXT NOT NULL,
    PRIMARY KEY (message, path, action)
) STRICT, WITHOUT ROWID;

-- Messages that are gone, in the order in which they went, for the index and the vectors to drop.
CREATE TABLE retired (id INTEGER PRIMARY KEY AUTOINCREMENT, message INTEGER NOT NULL) STRICT;
