ALTER TABLE runs ADD COLUMN resumes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN failed_millis BIGINT NOT NULL DEFAULT 0;
-- The two ends of the link that Run again makes.
ALTER TABLE runs ADD COLUMN run_again_of TEXT;
ALTER TABLE runs ADD COLUMN run_again_as TEXT;
-- These three are written when a run fails.
ALTER TABLE runs ADD COLUMN scope_key TEXT;
ALTER TABLE runs ADD COLUMN alert_id TEXT;
ALTER TABLE runs ADD COLUMN files TEXT;

-- The alert that counts a decision which failed to start.
ALTER TABLE decisions ADD COLUMN alert_id TEXT;

CREATE INDEX runs_that_failed ON runs (automation_id, id)
WHERE status IN ('FAILED', 'TIMED_OUT') AND run_again_as IS NULL;

-- A run that was run again must not also be resumed, and so far only the audit log knows which were.
CREATE TEMPORARY TABLE repeats AS
SELECT audit.entity_id AS earlier_id, decisions.run_id AS later_id
FROM audit JOIN decisions ON decisions.id = json_extract(audit.detail, '$.after.decisionId')
WHERE audit.action = 'run again' AND decisions.run_id IS NOT NULL;

UPDATE runs SET run_again_of = repeats.earlier_id FROM repeats WHERE runs.id = repeats.later_id;
UPDATE runs SET run_again_as = firsts.later_id
FROM (SELECT earlier_id, MIN(later_id) AS later_id FROM repeats GROUP BY earlier_id) AS firsts
WHERE runs.id = firsts.earlier_id;

DROP TABLE repeats;

-- The files of the runs that have failed so far were deleted when they ended.
UPDATE runs SET files = 'DELETED'
WHERE error IS NOT NULL AND status IN ('FAILED', 'TIMED_OUT') AND EXISTS (
    SELECT 1 FROM run_steps WHERE run_id = runs.id AND run_steps.status = 'SUCCESS'
    AND (kind = 'git.checkout' OR (kind = 'command' AND runs.workspace IS NULL)));
