-- The pull requests that runs opened, and what became of each. `team_id` and `connection_id` are those of the run, and say who may see it.
CREATE TABLE pull_requests (
    repository_id TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    url TEXT NOT NULL,
    run_id TEXT COLLATE "C" NOT NULL,
    automation_id TEXT COLLATE "C" NOT NULL,
    team_id TEXT COLLATE "C",
    connection_id TEXT COLLATE "C",
    opened_at BIGINT NOT NULL,
    status TEXT NOT NULL,
    ended_at BIGINT,
    known_as_of BIGINT NOT NULL,
    failures INTEGER NOT NULL,
    error TEXT,
    -- When the host is next asked, or when the lease of whoever is asking ends.
    due_at BIGINT NOT NULL,
    fence BIGINT NOT NULL,
    PRIMARY KEY (repository_id, number)
);

CREATE INDEX pull_requests_by_automation ON pull_requests (automation_id, opened_at);
CREATE INDEX pull_requests_by_opening ON pull_requests (opened_at);
CREATE INDEX pull_requests_by_status ON pull_requests (status, ended_at);
CREATE INDEX pull_requests_by_due_time ON pull_requests (due_at);

-- Each run that pushed to one of those pull requests, including the one that opened it.
CREATE TABLE pull_request_pushes (
    run_id TEXT COLLATE "C" NOT NULL,
    number BIGINT NOT NULL,
    repository_id TEXT COLLATE "C" NOT NULL,
    -- Rises with each push to the pull request.
    position BIGINT NOT NULL,
    is_follow_up BOOLEAN NOT NULL,
    automation_id TEXT COLLATE "C" NOT NULL,
    team_id TEXT COLLATE "C",
    connection_id TEXT COLLATE "C",
    pushed_at BIGINT NOT NULL,
    receipt TEXT,
    PRIMARY KEY (run_id, number)
);

CREATE INDEX pull_request_pushes_by_pull_request ON pull_request_pushes (repository_id, number);
CREATE INDEX pull_request_pushes_by_automation ON pull_request_pushes (automation_id);
CREATE INDEX pull_request_pushes_by_time ON pull_request_pushes (pushed_at);

-- Earlier runs recorded what they published only in the outputs of their steps.
CREATE TEMPORARY TABLE published AS
SELECT runs.id AS run_id, runs.target_connection_id AS repository_id, runs.automation_id, runs.team_id, runs.connection_id,
       CAST(CAST(run_steps.output AS JSON) ->> 'pullRequest' AS BIGINT) AS number,
       COALESCE(CAST(run_steps.output AS JSON) ->> 'url', '') AS url,
       COALESCE(run_steps.finished_at, run_steps.started_at) AS pushed_at,
       run_steps.output LIKE '%"summary":"Draft pull request #%' AS is_draft
FROM run_steps JOIN runs ON runs.id = run_steps.run_id
WHERE run_steps.kind = 'git.publish' AND run_steps.status = 'SUCCESS' AND run_steps.output LIKE '%"published":true%'
  AND runs.target_connection_id IS NOT NULL;

INSERT INTO pull_requests
SELECT repository_id, number, url, run_id, automation_id, team_id, connection_id, pushed_at, 'UNKNOWN', NULL, 0, 0, NULL, pushed_at, 0
FROM published WHERE is_draft AND number IS NOT NULL ORDER BY pushed_at, run_id
ON CONFLICT DO NOTHING;

INSERT INTO pull_request_pushes
SELECT published.run_id, published.number, published.repository_id, published.pushed_at, published.run_id <> pull_requests.run_id,
       published.automation_id, published.team_id, published.connection_id, published.pushed_at, NULL
FROM published, pull_requests
WHERE pull_requests.repository_id = published.repository_id AND pull_requests.number = published.number
ON CONFLICT DO NOTHING;

DROP TABLE published;
