-- The calls that a `respond` step can answer. A row holds either the response, for a call that is sent again, or the
-- sealed address at which Slack takes the replies to a command.
CREATE TABLE callers (
    delivery_id TEXT COLLATE "C" NOT NULL PRIMARY KEY,
    decisions TEXT NOT NULL,
    is_slack_command BOOLEAN NOT NULL,
    reply_url BYTEA,
    waiting INTEGER NOT NULL,
    waits_until BIGINT NOT NULL,
    responses INTEGER NOT NULL,
    expires_at BIGINT NOT NULL,
    head TEXT,
    body BYTEA
);
CREATE INDEX callers_by_expiry ON callers (expires_at);
