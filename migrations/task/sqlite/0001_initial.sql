-- Times are microseconds since 1970 and money is nano-dollars. A column named spec or summary holds a message.

CREATE TABLE owners (
    id TEXT PRIMARY KEY,
    created BIGINT NOT NULL,
    deleting BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE keys (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    hash BLOB NOT NULL UNIQUE,
    display_name TEXT NOT NULL,
    created BIGINT NOT NULL,
    revoked BIGINT
);
CREATE INDEX keys_by_owner ON keys (owner, id);

-- revision is random and changes with every edit, so a launch can check that what it cached still holds.
CREATE TABLE agents (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    paused BOOLEAN NOT NULL,
    spec BLOB NOT NULL,
    PRIMARY KEY (owner, id)
);

-- What runs froze at launch, as JSON under its hash, so that many runs share one copy.
CREATE TABLE briefs (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    json TEXT NOT NULL,
    PRIMARY KEY (owner, id)
);

CREATE TABLE tasks (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    revision BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    -- While this lies ahead, one replica is firing the task's schedule.
    firing_until BIGINT NOT NULL DEFAULT 0,
    next_fire BIGINT,
    agent_id TEXT NOT NULL,
    lower_title TEXT NOT NULL,
    parent_id TEXT,
    -- The title that a task file was applied under.
    file_title TEXT,
    -- The keys that it had of those that may be set by hand too: 1 for status, 2 for model.
    file_keys BIGINT NOT NULL,
    latest_run_id TEXT,
    spec BLOB NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX tasks_by_parent ON tasks (owner, parent_id, id) WHERE parent_id IS NOT NULL;
CREATE UNIQUE INDEX tasks_by_file ON tasks (owner, file_title) WHERE file_title IS NOT NULL;
CREATE INDEX tasks_due ON tasks (next_fire) WHERE next_fire IS NOT NULL;
CREATE INDEX tasks_upcoming ON tasks (owner, next_fire, id) WHERE next_fire IS NOT NULL;

-- state: 1 queued, 2 running, 3 waiting, 4 succeeded, 5 failed, 6 cancelled.
CREATE TABLE runs (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    state BIGINT NOT NULL,
    priority BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    last_sequence BIGINT NOT NULL,
    ended BIGINT,
    cancel BOOLEAN NOT NULL DEFAULT FALSE,
    task_id TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    -- The worker that is performing the run, or ''.
    holder TEXT NOT NULL,
    -- The only worker that may perform it, or ''.
    pinned TEXT NOT NULL,
    summary BLOB NOT NULL,
    PRIMARY KEY (owner, id)
);
CREATE INDEX runs_by_task ON runs (task_id, id);
CREATE INDEX runs_queue ON runs (holder, pinned, owner, priority DESC, id) WHERE state < 3;
CREATE INDEX runs_by_state ON runs (owner, state, id) WHERE state <> 4;
CREATE INDEX runs_pinned ON runs (pinned) WHERE pinned <> '';

-- One row holds the entries of one commit, each with its length before it.
CREATE TABLE journal (
    run_id TEXT NOT NULL,
    last_sequence BIGINT NOT NULL,
    entries BLOB NOT NULL,
    PRIMARY KEY (run_id, last_sequence)
);

-- month is YYYYMM in UTC.
CREATE TABLE budgets (
    owner TEXT NOT NULL,
    agent_id TEXT NOT NULL,
    month BIGINT NOT NULL,
    spent BIGINT NOT NULL,
    reserved BIGINT NOT NULL,
    PRIMARY KEY (owner, agent_id, month)
) WITHOUT ROWID;

-- day counts UTC days since 1970.
CREATE TABLE daily_totals (
    owner TEXT NOT NULL,
    day BIGINT NOT NULL,
    succeeded BIGINT NOT NULL,
    failed BIGINT NOT NULL,
    cancelled BIGINT NOT NULL,
    unpriced BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    PRIMARY KEY (owner, day)
) WITHOUT ROWID;

CREATE TABLE activity (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    time BIGINT NOT NULL,
    kind BIGINT NOT NULL,
    task_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (owner, id)
) WITHOUT ROWID;
CREATE INDEX activity_by_task ON activity (task_id, id);

-- What each request_id made, and a hash of the request that made it.
CREATE TABLE requests (
    owner TEXT NOT NULL,
    method TEXT NOT NULL,
    id TEXT NOT NULL,
    hash BLOB NOT NULL,
    resource_id TEXT NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (owner, method, id)
) WITHOUT ROWID;
CREATE INDEX requests_by_age ON requests (created);

-- One lease for each process covers all the runs that it holds.
CREATE TABLE workers (
    id TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);

CREATE TABLE channels (
    owner TEXT NOT NULL,
    id TEXT NOT NULL,
    spec BLOB NOT NULL,
    PRIMARY KEY (owner, id)
);

-- kind is a delivery's type, 'retract' or 'purge'. state: 1 pending, 2 delivered, 3 failed.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY,
    owner TEXT NOT NULL,
    kind TEXT NOT NULL,
    channel_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    payload TEXT NOT NULL,
    state BIGINT NOT NULL DEFAULT 1,
    attempts BIGINT NOT NULL DEFAULT 0,
    last_error TEXT NOT NULL DEFAULT '',
    created BIGINT NOT NULL,
    due BIGINT NOT NULL
);
CREATE INDEX outbox_due ON outbox (due) WHERE state = 1;
CREATE INDEX outbox_by_owner ON outbox (owner, id);
CREATE INDEX outbox_by_run ON outbox (run_id, id);
