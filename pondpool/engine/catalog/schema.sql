-- The catalog derives from the archive and holds redacted text only. Times are epoch milliseconds.
--
-- Readers and the index rely on three rules:
--   * Row ids only grow, and are never used again.
--   * A session row's owner (source_agent, project, agent_id, parent_key, repo) never changes,
--     nor do a message row's parts. A change makes new rows, and lists the old in `retired`.
--   * Both hold only within one history. What derives from a catalog keeps the mark of a commit,
--     and is void once `history` lacks that.

CREATE TABLE meta (name TEXT PRIMARY KEY, value ANY NOT NULL) STRICT, WITHOUT ROWID;

CREATE TABLE history (id INTEGER PRIMARY KEY, token INTEGER NOT NULL) STRICT;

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
    branch TEXT,                          -- that of most of its messages
    branches TEXT NOT NULL DEFAULT '[]',  -- those of all its messages, as JSON
    deleted INTEGER NOT NULL DEFAULT 0,
    chat INTEGER NOT NULL DEFAULT 0,      -- it holds personal talk; a later message can set this
    messages INTEGER NOT NULL DEFAULT 0,
    spoken INTEGER NOT NULL DEFAULT 0,    -- messages with a `text` or `file` part
    stretches INTEGER NOT NULL DEFAULT 1,
    options TEXT NOT NULL DEFAULT '{}',
    machine TEXT NOT NULL DEFAULT '',     -- the name of the one that it came from,
    elsewhere INTEGER NOT NULL DEFAULT 0, -- and whether that is another
    gone INTEGER NOT NULL DEFAULT 0       -- its harness does not have it here, and cannot resume it
) STRICT;
CREATE INDEX session_by_id ON session (session_id);
CREATE INDEX session_by_parent ON session (parent_session_id) WHERE parent_session_id IS NOT NULL;
CREATE INDEX session_by_project ON session (project, created_at);
CREATE INDEX session_that_is_chat ON session (id) WHERE chat;

-- Who spoke in each stretch, in harnesses that several people write to. What is unknown is ''.
CREATE TABLE speaker (
    session INTEGER NOT NULL,
    stretch INTEGER NOT NULL,
    sender_id TEXT NOT NULL,
    channel TEXT NOT NULL,
    in_group INTEGER NOT NULL,
    PRIMARY KEY (session, stretch, sender_id, channel, in_group)
) STRICT, WITHOUT ROWID;
CREATE INDEX speaker_by_sender ON speaker (sender_id);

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
    text_id INTEGER NOT NULL,             -- its parts are in this slot of this `text` row
    slot INTEGER NOT NULL,
    id_key INTEGER NOT NULL,              -- `reader.id_key(message_id)`: a far smaller index
    branch TEXT,
    cache_write_1h_tokens INTEGER,        -- the part of cache_write_tokens that is kept for an hour
    commits TEXT                          -- those that git reports in it: JSON [[sha, branch, subject]]
) STRICT;
CREATE INDEX message_by_position ON message (session, position);
CREATE INDEX message_by_id ON message (id_key, session);
CREATE INDEX message_by_original ON message (copy_of) WHERE copy_of IS NOT NULL;
CREATE INDEX message_with_commits ON message (session) WHERE commits IS NOT NULL;
-- All that `usage` reads, in the order in which it sums.
CREATE INDEX message_by_spend ON message (
    session, model, branch, timestamp / 900000, coalesce(cost_usd, 0) > 0, timestamp, cost_usd,
    input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens
) WHERE input_tokens IS NOT NULL;

-- What SQL filters and joins parts by, so that it unpacks only those that it shows.
CREATE TABLE part (
    message INTEGER NOT NULL,
    ordinal INTEGER NOT NULL,
    session INTEGER NOT NULL,
    kind TEXT NOT NULL,
    tool_name TEXT,
    call_key INTEGER,                     -- `reader.text_key(call_id)`
    is_failure INTEGER,                   -- set on tool results alone
    PRIMARY KEY (message, ordinal)
) STRICT, WITHOUT ROWID;
CREATE INDEX part_by_call ON part (call_key, session) WHERE call_key IS NOT NULL;

CREATE TABLE file (
    message INTEGER NOT NULL,
    path TEXT NOT NULL,
    action TEXT NOT NULL,
    PRIMARY KEY (message, path, action)
) STRICT, WITHOUT ROWID;

-- Messages that are gone, in the order in which they went, for the index and the vectors to drop.
CREATE TABLE retired (id INTEGER PRIMARY KEY AUTOINCREMENT, message INTEGER NOT NULL) STRICT;

-- The rest is the catalog's own bookkeeping.

-- The parts of the messages that one archive block gave, as a zstd frame of MessagePack. The
-- block's first `length` bytes are its dictionary, so that the text is not stored a second time.
CREATE TABLE text (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL,
    generation INTEGER NOT NULL,
    block INTEGER NOT NULL,
    length INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX text_by_session ON text (session);

-- How far each of the archive's sessions has been derived.
CREATE TABLE derivation (
    archived INTEGER PRIMARY KEY,         -- the session's row in the archive
    harness TEXT NOT NULL,
    pending INTEGER NOT NULL DEFAULT 1,
    session INTEGER,                      -- its row here, from its first message on
    adopted INTEGER NOT NULL DEFAULT 0,   -- its parent_session_id comes from its parent_key
    skipped INTEGER NOT NULL DEFAULT 0,
    state BLOB
) STRICT;
CREATE INDEX derivation_pending ON derivation (archived) WHERE pending;
CREATE INDEX derivation_by_session ON derivation (session, harness, skipped);

-- The first few records of each session that could not be parsed.
CREATE TABLE skipped (
    archived INTEGER NOT NULL,
    location TEXT NOT NULL,
    line INTEGER NOT NULL,
    reason TEXT NOT NULL
) STRICT;
CREATE INDEX skipped_by_archived ON skipped (archived);

-- By 64-bit digest: the message that forks copy, and the one on which a response is counted.
-- A row whose message is gone counts as absent.
CREATE TABLE original (fingerprint INTEGER PRIMARY KEY, message INTEGER NOT NULL) STRICT;
CREATE TABLE response (
    key INTEGER PRIMARY KEY,
    message INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cost_usd REAL,
    cache_write_1h INTEGER NOT NULL
) STRICT;

-- Each report of a harness's running totals. `since` names the count, which forks carry on.
CREATE TABLE total (
    session INTEGER NOT NULL,
    since INTEGER NOT NULL,
    timestamp INTEGER NOT NULL,
    label TEXT NOT NULL,
    model TEXT NOT NULL,
    message_id TEXT NOT NULL,             -- it bears the tokens that no response accounts for
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    PRIMARY KEY (session, since, timestamp, label)
) STRICT, WITHOUT ROWID;
CREATE INDEX total_by_count ON total (since);
