-- What a run waits for while one of its steps is being retried, and whether it may go before it is due.
ALTER TABLE open_runs ADD COLUMN retry_since BIGINT;
ALTER TABLE open_runs ADD COLUMN retry_origin TEXT;
ALTER TABLE open_runs ADD COLUMN retry_failed_at BIGINT;
ALTER TABLE open_runs ADD COLUMN retry_not_before BIGINT;
ALTER TABLE open_runs ADD COLUMN retry_may_probe BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE open_runs ADD COLUMN retry_fails_alone BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE open_runs ADD COLUMN retry_woken BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE open_runs ADD COLUMN retry_probed_at BIGINT;

CREATE INDEX open_runs_by_retry_origin ON open_runs (retry_origin, retry_fails_alone, retry_failed_at)
    WHERE retry_origin IS NOT NULL;
CREATE INDEX open_runs_retrying ON open_runs (automation_id, retry_origin, retry_since) WHERE retry_since IS NOT NULL;
