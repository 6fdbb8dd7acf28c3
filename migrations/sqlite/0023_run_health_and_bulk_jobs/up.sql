-- Ended runs, counted by the UTC day on which they were made and by how long they took. A scope is empty for
-- everything, or the id of a team, a repository or an automation. Only the last two name the runs' team and repository.
CREATE TABLE run_tallies (
    scope TEXT NOT NULL,
    team_id TEXT NOT NULL,
    connection_id TEXT NOT NULL,
    status TEXT NOT NULL,
    band BIGINT NOT NULL,
    day BIGINT NOT NULL,
    runs BIGINT NOT NULL,
    total_millis BIGINT NOT NULL,
    longest_millis BIGINT NOT NULL,
    PRIMARY KEY (scope, team_id, connection_id, status, band, day)
) WITHOUT ROWID;

-- What is still to be added to them.
CREATE TABLE run_tally_changes (
    id INTEGER PRIMARY KEY NOT NULL,
    changes TEXT NOT NULL
);

-- Work on many runs or deliveries of one automation. Each automation runs one job of each kind at a time.
CREATE TABLE bulk_jobs (
    id TEXT PRIMARY KEY NOT NULL,
    automation_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    task TEXT NOT NULL,
    requested_by_id TEXT,
    requested_by TEXT NOT NULL,
    status TEXT NOT NULL,
    stop TEXT,
    progress TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    finished_at BIGINT,
    leased_until BIGINT,
    fence BIGINT NOT NULL
);
CREATE INDEX bulk_jobs_by_automation ON bulk_jobs (automation_id, id);
CREATE UNIQUE INDEX bulk_jobs_running ON bulk_jobs (automation_id, kind) WHERE finished_at IS NULL;

WITH ended AS (
    SELECT automation_id, coalesce(team_id, '') AS team_id, coalesce(connection_id, '') AS connection_id, status,
        created_at / 86400000000 * 86400000000 AS day,
        CASE WHEN finished_at > started_at THEN (finished_at - started_at) / 1000 ELSE 0 END AS millis
    FROM runs
    WHERE finished_at IS NOT NULL AND created_at > (SELECT created_at FROM runs ORDER BY id DESC LIMIT 1) - 691200000000
), counted AS (
    SELECT automation_id, team_id, connection_id, status,
        CASE WHEN millis < 100 THEN millis / 10
            ELSE length(CAST(millis AS TEXT)) * 100 + CAST(substr(CAST(millis AS TEXT), 1, 2) AS BIGINT) END AS band,
        day, count(*) AS runs, sum(millis) AS total, max(millis) AS longest
    FROM ended
    GROUP BY 1, 2, 3, 4, 5, 6
)
INSERT INTO run_tallies
SELECT automation_id, team_id, connection_id, status, band, day, runs, total, longest FROM counted
UNION ALL SELECT '', '', '', status, band, day, sum(runs), sum(total), max(longest) FROM counted GROUP BY 4, 5, 6
UNION ALL SELECT team_id, '', '', status, band, day, sum(runs), sum(total), max(longest)
FROM counted WHERE team_id <> '' GROUP BY 1, 4, 5, 6
UNION ALL SELECT connection_id, team_id, connection_id, status, band, day, sum(runs), sum(total), max(longest)
FROM counted WHERE connection_id <> '' GROUP BY 1, 2, 3, 4, 5, 6;
