-- The secrets that a run on a repository was given, sealed, so that publishing finds one that has been replaced since.
-- A row goes when its run has ended and its files are too old to resume from.
CREATE TABLE run_secrets (
    run_id TEXT NOT NULL PRIMARY KEY,
    secrets BLOB NOT NULL
);
