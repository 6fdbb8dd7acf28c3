-- One row for each request whose asker is told how it stands. Requests from before this table have none.
CREATE TABLE status_comments (
    -- The request's first decision. `decision_id` and `run_id` are its latest.
    id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    decision_id TEXT COLLATE "C" NOT NULL,
    run_id TEXT COLLATE "C",
    team_id TEXT COLLATE "C",
    -- The repository's id, or `jira`. The comments of one line are written one at a time.
    line TEXT COLLATE "C" NOT NULL,
    place TEXT COLLATE "C" NOT NULL,
    is_diagnosis BOOLEAN NOT NULL,
    refusal TEXT,
    note TEXT,
    comment TEXT,
    written TEXT,
    revision BIGINT NOT NULL,
    seen TEXT COLLATE "C" NOT NULL,
    is_watched BOOLEAN NOT NULL,
    due_at BIGINT NOT NULL,
    blocks_line BOOLEAN NOT NULL,
    fence BIGINT NOT NULL,
    failing_since BIGINT,
    error TEXT,
    updated_at BIGINT NOT NULL
);

CREATE INDEX status_comments_watched ON status_comments (line, id) WHERE is_watched;
CREATE INDEX status_comments_by_run ON status_comments (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX status_comments_by_place ON status_comments (line, place) WHERE comment IS NOT NULL;
