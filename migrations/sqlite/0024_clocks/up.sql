-- What each server last took the time to be. Replicas also say how their machine's clock differs from the database's.
CREATE TABLE clocks (
    server BIGINT PRIMARY KEY NOT NULL,
    reached BIGINT NOT NULL,
    confirmed BIGINT NOT NULL,
    machine_time BIGINT,
    database_time BIGINT
);

-- With this row, the first start also mends what a wrong clock has left in the future before.
INSERT INTO clocks (server, reached, confirmed)
SELECT 0, latest, latest FROM (
    SELECT max(at) AS latest FROM (
        SELECT max(polled_at) AS at FROM polls
        UNION ALL SELECT created_at FROM decisions WHERE id = (SELECT max(id) FROM decisions)
    ) AS times
) AS newest
WHERE latest IS NOT NULL;
