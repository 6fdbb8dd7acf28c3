-- The two ends of the link from a decision to the one that takes it again, and the first decision of such a chain.
ALTER TABLE decisions ADD COLUMN retried_as TEXT COLLATE "C";
ALTER TABLE decisions ADD COLUMN retry_of TEXT COLLATE "C";
ALTER TABLE decisions ADD COLUMN first_id TEXT COLLATE "C";
-- The run that Run again asked to repeat.
ALTER TABLE decisions ADD COLUMN run_again_of TEXT COLLATE "C";

UPDATE decisions SET run_again_of = asked.run_id
FROM (SELECT entity_id AS run_id, substring(detail FROM '"decisionId":"([^"]+)"') AS id FROM audit WHERE action = 'run again') AS asked
WHERE decisions.id = asked.id;

-- A decision was taken again in the transaction that made the next one. That one has the same dedupe key, to which each
-- adds a tilde and its own id when it gives the key up, or else it is about the same event of the same delivery.
CREATE TEMPORARY TABLE retries AS
SELECT earlier.id AS earlier_id, (
    SELECT later.id FROM decisions AS later
    WHERE later.owner_key = earlier.owner_key
    AND later.id >= 'dec_' || lpad(to_hex(earlier.retried_at), 14, '0')
    AND later.id < 'dec_' || lpad(to_hex(earlier.retried_at + 60000000), 14, '0')
    AND later.id > earlier.id AND later.run_again_of IS NULL
    AND (replace(later.dedupe_key, '~' || later.id, '') = replace(earlier.dedupe_key, '~' || earlier.id, '')
        OR (later.delivery_id = earlier.delivery_id AND later.automation_id = earlier.automation_id
            AND (later.facts = earlier.facts OR later.dedupe_key IS NULL)))
    ORDER BY later.id LIMIT 1
) AS later_id
FROM decisions AS earlier WHERE earlier.retried_at IS NOT NULL;

CREATE INDEX retries_by_earlier ON retries (earlier_id);
CREATE INDEX retries_by_later ON retries (later_id);

UPDATE decisions SET retried_as = retries.later_id FROM retries WHERE decisions.id = retries.earlier_id;

WITH RECURSIVE chains (first_id, earlier_id, id) AS (
    SELECT earlier_id, earlier_id, later_id FROM retries
    WHERE NOT EXISTS (SELECT 1 FROM retries AS prior WHERE prior.later_id = retries.earlier_id)
    UNION ALL
    SELECT chains.first_id, retries.earlier_id, retries.later_id FROM chains JOIN retries ON retries.earlier_id = chains.id
)
UPDATE decisions SET first_id = links.first_id, retry_of = links.earlier_id
FROM (SELECT id, MIN(first_id) AS first_id, MAX(earlier_id) AS earlier_id FROM chains GROUP BY id) AS links
WHERE decisions.id = links.id;

DROP TABLE retries;

CREATE INDEX decisions_by_first ON decisions (first_id) WHERE first_id IS NOT NULL;

-- An automation that matched and was off, or an event that was refused, says more than one that did not match.
UPDATE deliveries SET result = 'DISABLED'
WHERE result IN ('FILTERED', 'SHADOWED') AND trace LIKE '%"result":"DISABLED"%';
UPDATE deliveries SET result = 'SWITCHED_OFF'
WHERE result IN ('FILTERED', 'SHADOWED') AND trace LIKE '%"result":"SWITCHED_OFF"%';
UPDATE deliveries SET result = 'SHADOWED' WHERE result = 'FILTERED' AND trace LIKE '%"result":"SHADOWED"%';
UPDATE deliveries SET result = 'REFUSED'
WHERE result IN ('FILTERED', 'IGNORED') AND trace LIKE '%"result":"REFUSED"%';
