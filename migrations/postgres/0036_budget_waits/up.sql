-- The reservation that a run's step has not settled yet, with its month and the organization that pays.
ALTER TABLE open_runs ADD COLUMN reserved BIGINT;
ALTER TABLE open_runs ADD COLUMN reserved_month TEXT COLLATE "C";
ALTER TABLE open_runs ADD COLUMN reserved_by TEXT COLLATE "C";
-- The amount that a run's step waits to reserve.
ALTER TABLE open_runs ADD COLUMN wanted BIGINT;

CREATE INDEX open_runs_with_reservations ON open_runs (reserved_month) WHERE reserved_month IS NOT NULL;
CREATE INDEX open_runs_waiting_for_budgets ON open_runs (automation_id, run_id) WHERE wanted IS NOT NULL;
