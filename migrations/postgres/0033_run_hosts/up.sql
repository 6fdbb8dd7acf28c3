-- The hosts that a command asked its proxy for during a run, as a JSON list of limited length.
-- A row stays when its command is deleted, and goes with the run's log.
CREATE TABLE run_hosts (
    run_id TEXT COLLATE "C" NOT NULL,
    command_id TEXT COLLATE "C" NOT NULL,
    contacts TEXT NOT NULL,
    PRIMARY KEY (run_id, command_id)
);
