-- A "scoped" column holds OWNER/VALUE, so that no lookup by it can reach another owner's rows.
-- Times are microseconds since 1970.

CREATE TABLE memory_owners (
    owner TEXT PRIMARY KEY,
    -- Random, so that an index from before a purge is never taken for a current one.
    generation BIGINT NOT NULL,
    -- The highest `changed` of the owner's memories.
    sequence BIGINT NOT NULL
);

-- An erased memory stays as a tombstone, with NULL in every column that allows it.
CREATE TABLE memories (
    -- The id, scoped.
    key TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    -- The owner's sequence at the first and at the latest write.
    added BIGINT NOT NULL,
    changed BIGINT NOT NULL,
    -- A Memory.State. An expired memory is ACTIVE here.
    state BIGINT,
    create_time BIGINT,
    expire_time BIGINT,
    -- Equal for duplicates. The owner is hashed into it.
    fingerprint BLOB,
    -- The model that made `vectors`; empty while they are pending.
    embedder TEXT,
    -- A Memory message, without what its origins say.
    record BLOB,
    vectors BLOB
);
CREATE UNIQUE INDEX memories_by_added ON memories (owner, added);
CREATE UNIQUE INDEX memories_by_changed ON memories (owner, changed);
CREATE INDEX memories_by_fingerprint ON memories (fingerprint);
CREATE INDEX memories_by_embedder ON memories (embedder, create_time);

-- Who stored each memory.
CREATE TABLE memory_origins (
    memory TEXT NOT NULL,
    -- Orders one memory's origins.
    ordinal BIGINT NOT NULL,
    -- Scoped, as are `run` and `supersedes` unless they are empty.
    source TEXT NOT NULL,
    place BIGINT NOT NULL,
    run TEXT NOT NULL,
    supersedes TEXT NOT NULL,
    task_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    retracted BOOLEAN NOT NULL,
    PRIMARY KEY (memory, source, run, supersedes)
) WITHOUT ROWID;
CREATE INDEX memory_origins_in_order ON memory_origins (memory, ordinal);
CREATE INDEX memory_origins_by_source ON memory_origins (source, place);
CREATE INDEX memory_origins_by_run ON memory_origins (run) WHERE run <> '';
CREATE INDEX memory_origins_by_supersedes ON memory_origins (supersedes) WHERE supersedes <> '';

-- The answers to StoreFinding calls that had a request id.
CREATE TABLE memory_requests (
    -- The request id, scoped.
    key TEXT PRIMARY KEY,
    -- Of the request; NULL once its memory is erased.
    digest BLOB,
    memory TEXT NOT NULL,
    duplicate BOOLEAN NOT NULL
);
CREATE INDEX memory_requests_by_memory ON memory_requests (memory);

-- One row: the model that may replace other models' vectors, so that replicas which disagree do not take turns.
CREATE TABLE memory_embedder (
    embedder TEXT NOT NULL,
    claim_time BIGINT NOT NULL
);
INSERT INTO memory_embedder VALUES ('', 0);
