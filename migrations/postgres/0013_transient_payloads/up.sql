-- A decision of an endpoint that keeps no bodies has its payload only while something needs it.
ALTER TABLE decisions ADD COLUMN payload_is_transient BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TEMPORARY TABLE bodiless AS SELECT * FROM endpoints WHERE door LIKE '%"keepBodies":false%';

-- The delivery says where a decision arrived. Once that has expired, the decision's owner does.
UPDATE decisions SET payload_is_transient = TRUE
WHERE EXISTS (SELECT 1 FROM bodiless) AND source NOT IN ('api.call', 'manual', 'schedule.fire', 'mail.received')
AND COALESCE(
    (SELECT body IS NULL AND COALESCE(endpoint_id IN (SELECT id FROM bodiless), FALSE)
     FROM deliveries WHERE deliveries.id = decisions.delivery_id),
    CASE WHEN source LIKE 'github.%' THEN owner_key IN (
        SELECT owner_key FROM connections JOIN bodiless
        ON (kind = 'repository' AND connection_id = connections.id) OR (kind = 'app' AND address = host))
    WHEN source LIKE 'jira.%' THEN source = 'jira.issue.transitioned' AND 'jira' IN (SELECT kind FROM bodiless)
    ELSE owner_key IN (SELECT '@endpoint/' || id FROM bodiless)
        OR owner_key IN (SELECT '@owner/' || automation_id FROM bodiless WHERE automation_id IS NOT NULL)
    END);

DROP TABLE bodiless;

UPDATE decisions SET payload = NULL
WHERE payload_is_transient AND payload IS NOT NULL AND outcome <> 'HELD'
AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = decisions.run_id AND status NOT IN ('SUCCESS', 'SKIPPED'));

CREATE INDEX decisions_with_transient_payloads ON decisions (id) WHERE payload_is_transient AND payload IS NOT NULL;
