-- `atoms` is the table of the SGA-MCTS plugin, which may share this file. The rest is ours.
CREATE TABLE IF NOT EXISTS atoms (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    text TEXT NOT NULL UNIQUE,
    score REAL NOT NULL DEFAULT 0,
    created TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE pondpool_state (
    format INTEGER NOT NULL,
    -- The redaction rules under which the index was built; NULL while it is out of date.
    indexed_with TEXT
);

CREATE TABLE pondpool_owners (id INTEGER PRIMARY KEY, owner TEXT NOT NULL UNIQUE);

-- The sessions that an atom came from. One without any is the operator's.
CREATE TABLE pondpool_sources (
    atom INTEGER NOT NULL,
    session TEXT NOT NULL,
    owner INTEGER NOT NULL,
    message TEXT,
    -- Given to an agent by the operator, not mined: a new extraction leaves it alone.
    assigned INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (atom, session, owner)
) WITHOUT ROWID;
CREATE INDEX pondpool_sources_by_session ON pondpool_sources (session);

-- Hashes of atoms that the operator erased, so that no extraction brings them back.
CREATE TABLE pondpool_forgotten (hash BLOB PRIMARY KEY) WITHOUT ROWID;

-- The index. Each atom has a slot, and each term a set of slots, stored as bits.
CREATE TABLE pondpool_slots (slot INTEGER PRIMARY KEY, atom INTEGER NOT NULL UNIQUE, score REAL);
CREATE INDEX pondpool_slots_by_rank ON pondpool_slots (score DESC, atom);
CREATE TABLE pondpool_bits (
    term TEXT NOT NULL,
    chunk INTEGER NOT NULL,
    bits BLOB NOT NULL,
    PRIMARY KEY (term, chunk)
) WITHOUT ROWID;

-- Whoever else writes atoms marks the index as out of date, and passes no owner to a new text.
CREATE TRIGGER pondpool_inserted AFTER INSERT ON atoms BEGIN
    UPDATE pondpool_state SET indexed_with = NULL;
    DELETE FROM pondpool_sources WHERE atom = new.id;
END;
CREATE TRIGGER pondpool_updated AFTER UPDATE ON atoms BEGIN
    UPDATE pondpool_state SET indexed_with = NULL;
    DELETE FROM pondpool_sources WHERE atom = old.id AND (new.text, new.id) <> (old.text, old.id);
END;
CREATE TRIGGER pondpool_deleted AFTER DELETE ON atoms BEGIN
    UPDATE pondpool_state SET indexed_with = NULL;
    DELETE FROM pondpool_sources WHERE atom = old.id;
END;
