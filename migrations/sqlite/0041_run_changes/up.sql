-- What a run's commands have changed in its checkout. A run has its latest change, and the one before it.
CREATE TABLE run_changes (
    id TEXT NOT NULL PRIMARY KEY,
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    -- Replaced after each command. A server trusts its own files only if they carry the same stamp.
    stamp TEXT NOT NULL,
    base_commit TEXT NOT NULL,
    tree TEXT NOT NULL,
    summary TEXT NOT NULL,
    -- The key that its parts are sealed with, itself sealed with the master key.
    secret BLOB NOT NULL,
    -- The size of its parts.
    bytes BIGINT NOT NULL
);

CREATE UNIQUE INDEX run_changes_by_run ON run_changes (run_id, number);

-- A change's pack, patch and preview, in pieces that are each quick to write.
CREATE TABLE run_change_parts (
    run_id TEXT NOT NULL,
    change_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    number INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (run_id, change_id, kind, number)
);
