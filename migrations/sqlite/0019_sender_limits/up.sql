-- An endpoint stores a rate or a size only if a person chose it. One that equals what the endpoint was given at
-- the start was chosen only if the audit log shows someone changing it.
CREATE TEMPORARY TABLE given_limits AS
SELECT endpoints.id,
    CASE WHEN kind = 'trigger' THEN address WHEN kind = 'template_webhook' THEN template_id ELSE endpoints.id END AS audited_as,
    '"ratePerMinute":' || CASE
        WHEN kind IN ('repository', 'app', 'jira') OR sends_changes THEN '0'
        WHEN kind = 'events' THEN '120'
        WHEN kind = 'trigger' THEN '30'
        ELSE '60' END || ',' AS rate,
    '"maxBodyBytes":' || CASE
        WHEN kind IN ('repository', 'app') OR (kind = 'trigger' AND whens LIKE '[{"source":"trigger.github"%') THEN '26214400'
        WHEN kind = 'jira' OR sends_changes THEN '4194304'
        WHEN kind = 'events' THEN '131072'
        WHEN kind = 'trigger' THEN '262144'
        ELSE '1048576' END || ',' AS size
FROM (
    SELECT id, kind, address, automation_id,
        spec LIKE '%"format":"changes"%' AND spec NOT LIKE '{"preset":null%' AS sends_changes
    FROM endpoints
) AS endpoints LEFT JOIN automations ON automations.id = automation_id;

UPDATE endpoints SET door = REPLACE(door, given_limits.rate, '') FROM given_limits
WHERE given_limits.id = endpoints.id AND audited_as NOT IN (
    SELECT entity_id FROM audit WHERE action = 'update' AND detail LIKE '%"ratePerMinute":%');

UPDATE endpoints SET door = REPLACE(door, given_limits.size, '') FROM given_limits
WHERE given_limits.id = endpoints.id AND audited_as NOT IN (
    SELECT entity_id FROM audit WHERE action = 'update' AND detail LIKE '%"maxBodyBytes":%');

DROP TABLE given_limits;

-- Where an event's type is read from a header, a key that holds a digest ends in the type.
CREATE TEMPORARY TABLE typed_events AS
SELECT id, run_id, 'subject|' || owner_key || '|inbound.event|' AS subjects, LOWER(facts ->> 'type') AS type,
    facts ->> 'id' GLOB '*' || REPLACE(HEX(ZEROBLOB(32)), '0', '[0-9a-f]') || '*' AS id_holds_digest
FROM decisions
WHERE source = 'inbound.event' AND owner_key IN (
    SELECT '@endpoint/' || id FROM endpoints
    WHERE spec ->> 'typePointer' LIKE '%header:%' AND spec LIKE '%"itemsPointer":null%');

UPDATE decisions SET dedupe_key = dedupe_key || '|' || typed_events.type FROM typed_events
WHERE typed_events.id = decisions.id AND id_holds_digest;

-- The old marks stay, since they are still the right ones for subjects that hold no digest.
INSERT INTO marks (key, run_id, at, number, expires_at)
SELECT key || '|' || typed_events.type, marks.run_id, at, number, expires_at
FROM marks JOIN typed_events ON typed_events.run_id = marks.run_id
WHERE SUBSTR(key, 1, LENGTH(subjects)) = subjects
ON CONFLICT (key) DO NOTHING;

DROP TABLE typed_events;
