-- The calls that commands made through the model gateway. The figures include the turns that are left out before a row.
CREATE TABLE transcript_turns (
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    attempt INTEGER NOT NULL,
    -- When the attempt's command started. All its turns expire together.
    began_at BIGINT NOT NULL,
    -- Rises over the whole run each time that turns are stored.
    revision INTEGER NOT NULL,
    is_answering BOOLEAN NOT NULL,
    bytes INTEGER NOT NULL,
    turns BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost BIGINT NOT NULL,
    cost_unknown BOOLEAN NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

CREATE INDEX transcript_turns_by_age ON transcript_turns (began_at);
