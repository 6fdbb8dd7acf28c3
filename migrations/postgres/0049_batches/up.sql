-- The size of a held event's body, if it waits in a batch, and when someone asked for that batch to start.
ALTER TABLE holds ADD COLUMN batch_bytes BIGINT;
ALTER TABLE holds ADD COLUMN hurried_at BIGINT;

-- The events that the run of a batch reads, under the decision that started the run. The rows stay as long as the run.
CREATE TABLE batch_events (
    started_by TEXT COLLATE "C" NOT NULL,
    place INTEGER NOT NULL,
    decision_id TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (started_by, place)
);
CREATE INDEX batch_events_by_decision ON batch_events (decision_id);
