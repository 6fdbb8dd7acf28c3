-- Times are microseconds since 1970 and money is millionths of a dollar. Ids sort by time of making.

-- Configuration. Every change to it replaces the stamp, which is how cached copies learn they are stale.

CREATE TABLE config_stamp (
    id INTEGER PRIMARY KEY NOT NULL CHECK (id = 1),
    stamp BIGINT NOT NULL
);
INSERT INTO config_stamp VALUES (1, 0);

CREATE TABLE organizations (
    id TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL,
    monthly_budget BIGINT,
    created_at BIGINT NOT NULL
);

CREATE TABLE teams (
    id TEXT PRIMARY KEY NOT NULL,
    organization_id TEXT NOT NULL REFERENCES organizations,
    name TEXT NOT NULL,
    active BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE users (
    id TEXT PRIMARY KEY NOT NULL,
    email TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    admin BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE memberships (
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    user_id TEXT NOT NULL REFERENCES users ON DELETE CASCADE,
    role TEXT NOT NULL,
    PRIMARY KEY (team_id, user_id)
);

CREATE TABLE connections (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT NOT NULL REFERENCES teams,
    host TEXT NOT NULL,
    full_name TEXT NOT NULL,
    url TEXT NOT NULL,
    owner_key TEXT NOT NULL UNIQUE,
    host_repository_id BIGINT,
    app_repository_id BIGINT,
    active BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE shares (
    connection_id TEXT NOT NULL REFERENCES connections ON DELETE CASCADE,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    PRIMARY KEY (connection_id, team_id)
);

CREATE TABLE settings (
    key TEXT NOT NULL,
    -- A team's id, an organization's id, or empty for the global value.
    scope TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (key, scope)
);

CREATE TABLE templates (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT REFERENCES teams,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    active BOOLEAN NOT NULL,
    active_version INTEGER NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE template_versions (
    template_id TEXT NOT NULL REFERENCES templates,
    version INTEGER NOT NULL,
    input_schema TEXT,
    steps TEXT NOT NULL,
    created_by TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (template_id, version)
);

CREATE TABLE workspaces (
    id TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL
);

CREATE TABLE services (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT NOT NULL REFERENCES teams,
    name TEXT NOT NULL,
    allowed_workspaces TEXT NOT NULL,
    max_concurrent_jobs INTEGER,
    is_default BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL
);

-- Owned by a repository, by a team, or, with neither, by the platform.
CREATE TABLE automations (
    id TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    revision INTEGER NOT NULL,
    connection_id TEXT REFERENCES connections ON DELETE CASCADE,
    team_id TEXT REFERENCES teams,
    target_connection_id TEXT REFERENCES connections ON DELETE CASCADE,
    repository_patterns TEXT,
    whens TEXT NOT NULL,
    condition TEXT,
    template_id TEXT NOT NULL REFERENCES templates,
    inputs TEXT NOT NULL,
    limits TEXT NOT NULL,
    service_id TEXT REFERENCES services,
    workspace TEXT,
    prompt TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    CONSTRAINT automations_one_owner CHECK (connection_id IS NULL OR team_id IS NULL),
    CONSTRAINT automations_target_needs_team CHECK (target_connection_id IS NULL OR team_id IS NOT NULL)
);

CREATE TABLE endpoints (
    id TEXT PRIMARY KEY NOT NULL,
    kind TEXT NOT NULL,
    address TEXT NOT NULL,
    name TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    team_id TEXT REFERENCES teams,
    connection_id TEXT REFERENCES connections ON DELETE CASCADE,
    automation_id TEXT REFERENCES automations ON DELETE CASCADE,
    spec TEXT,
    secret BLOB,
    previous_secret BLOB,
    previous_until BIGINT,
    signature_required BOOLEAN NOT NULL,
    door TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (kind, address)
);

-- A row pauses an automation, a team or, with an empty scope, everything.
CREATE TABLE pauses (
    scope TEXT PRIMARY KEY NOT NULL,
    paused_by TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE commands (
    id TEXT PRIMARY KEY NOT NULL,
    name TEXT NOT NULL UNIQUE,
    registration TEXT NOT NULL,
    secrets TEXT NOT NULL,
    team_ids TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE integrations (
    kind TEXT PRIMARY KEY NOT NULL,
    config TEXT NOT NULL,
    secret BLOB,
    updated_at BIGINT NOT NULL
);

CREATE TABLE team_secrets (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    secret BLOB NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (team_id, name)
);

CREATE TABLE alert_destinations (
    team_id TEXT PRIMARY KEY NOT NULL REFERENCES teams ON DELETE CASCADE,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    target BLOB NOT NULL
);

CREATE TABLE callback_endpoints (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT NOT NULL REFERENCES teams ON DELETE CASCADE,
    name TEXT NOT NULL,
    url TEXT NOT NULL,
    enabled BOOLEAN NOT NULL,
    accept_template_webhook_launches BOOLEAN NOT NULL,
    secret BLOB NOT NULL,
    previous_secret BLOB,
    previous_until BIGINT,
    created_at BIGINT NOT NULL
);

-- Sign-ins, API tokens and one-time links, by the hash of their secret.

CREATE TABLE tokens (
    id TEXT PRIMARY KEY NOT NULL,
    kind TEXT NOT NULL,
    user_id TEXT REFERENCES users ON DELETE CASCADE,
    name TEXT NOT NULL,
    hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);

-- The record. It has no foreign keys to configuration, so it outlives what it is about.
-- team_id and connection_id say who may read a row.

CREATE TABLE deliveries (
    id TEXT PRIMARY KEY NOT NULL,
    endpoint_id TEXT,
    owner_key TEXT NOT NULL,
    team_id TEXT,
    connection_id TEXT,
    event TEXT NOT NULL,
    summary TEXT NOT NULL,
    result TEXT NOT NULL,
    trace TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    headers TEXT NOT NULL,
    body BLOB
);
CREATE INDEX deliveries_by_owner ON deliveries (owner_key, id);

CREATE TABLE refusals (
    endpoint_id TEXT NOT NULL,
    hour BIGINT NOT NULL,
    reason TEXT NOT NULL,
    calls BIGINT NOT NULL,
    PRIMARY KEY (endpoint_id, hour, reason)
) WITHOUT ROWID;

CREATE TABLE decisions (
    id TEXT PRIMARY KEY NOT NULL,
    automation_id TEXT NOT NULL,
    automation_name TEXT NOT NULL,
    revision INTEGER NOT NULL,
    source TEXT NOT NULL,
    owner_key TEXT NOT NULL,
    team_id TEXT,
    connection_id TEXT,
    delivery_id TEXT,
    dedupe_key TEXT,
    subject_key TEXT,
    scope_key TEXT,
    outcome TEXT NOT NULL,
    code TEXT,
    reason TEXT NOT NULL,
    summary TEXT NOT NULL,
    run_id TEXT,
    retried_at BIGINT,
    created_at BIGINT NOT NULL,
    facts TEXT NOT NULL,
    trace TEXT NOT NULL,
    chain TEXT,
    payload BLOB
);
CREATE UNIQUE INDEX decisions_once ON decisions (dedupe_key);
CREATE INDEX decisions_by_automation ON decisions (automation_id, id);
CREATE INDEX decisions_by_outcome ON decisions (outcome, id);

-- One row for each HELD decision. A line is an automation and a scope; only its head is taken again, when it is
-- due, when the run it waits for has ended, or when configuration no longer has the stamp it was held under.
CREATE TABLE holds (
    decision_id TEXT PRIMARY KEY NOT NULL,
    automation_id TEXT NOT NULL,
    line TEXT NOT NULL,
    place BIGINT NOT NULL,
    head BOOLEAN NOT NULL,
    event TEXT NOT NULL,
    first_at BIGINT NOT NULL,
    quiet_at BIGINT NOT NULL,
    held_for TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    waits_for TEXT,
    stamp BIGINT NOT NULL
);
CREATE UNIQUE INDEX holds_in_line ON holds (line, place);
CREATE INDEX holds_by_quiet ON holds (line, quiet_at);
CREATE INDEX holds_by_automation ON holds (automation_id);
CREATE INDEX holds_by_head ON holds (head, decision_id);

-- What the guards remember.
CREATE TABLE marks (
    key TEXT PRIMARY KEY NOT NULL,
    run_id TEXT NOT NULL,
    at BIGINT NOT NULL,
    number BIGINT NOT NULL,
    expires_at BIGINT
) WITHOUT ROWID;
CREATE INDEX marks_by_expiry ON marks (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE runs (
    id TEXT PRIMARY KEY NOT NULL,
    decision_id TEXT NOT NULL,
    automation_id TEXT NOT NULL,
    automation_name TEXT NOT NULL,
    template_id TEXT NOT NULL,
    template_version INTEGER NOT NULL,
    team_id TEXT,
    connection_id TEXT,
    target_connection_id TEXT,
    organization_id TEXT NOT NULL,
    requested_by_id TEXT,
    workspace TEXT,
    ticket TEXT NOT NULL,
    work_branch TEXT,
    summary TEXT NOT NULL,
    status TEXT NOT NULL,
    error TEXT,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    waiting_for TEXT,
    waiting_until BIGINT,
    usage TEXT NOT NULL,
    callback TEXT,
    inputs TEXT NOT NULL
);
CREATE INDEX runs_by_automation ON runs (automation_id, id);

-- The queue: one row for each unfinished run. While a worker holds one, due_at is when its lease ends.
CREATE TABLE open_runs (
    run_id TEXT PRIMARY KEY NOT NULL,
    automation_id TEXT NOT NULL,
    scope_key TEXT NOT NULL,
    service_id TEXT,
    created_at BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    lane TEXT NOT NULL,
    leased BOOLEAN NOT NULL,
    fence BIGINT NOT NULL,
    cancelled_by TEXT
) WITHOUT ROWID;
CREATE INDEX open_runs_by_due ON open_runs (lane, leased, due_at);
CREATE INDEX open_runs_by_scope ON open_runs (scope_key, created_at);
CREATE INDEX open_runs_by_service ON open_runs (service_id) WHERE service_id IS NOT NULL;

CREATE TABLE run_steps (
    run_id TEXT NOT NULL,
    position INTEGER NOT NULL,
    step_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    action TEXT,
    error TEXT,
    cost BIGINT,
    started_at BIGINT NOT NULL,
    finished_at BIGINT,
    state TEXT NOT NULL,
    output TEXT,
    PRIMARY KEY (run_id, position)
);

CREATE TABLE run_logs (
    run_id TEXT NOT NULL,
    number INTEGER NOT NULL,
    position INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

-- How many of an automation's runs have failed in a row.
CREATE TABLE streaks (
    automation_id TEXT PRIMARY KEY NOT NULL,
    failures INTEGER NOT NULL
);

-- Spent or reserved. A payer is an automation or an organization.
CREATE TABLE spend (
    payer TEXT NOT NULL,
    month TEXT NOT NULL,
    amount BIGINT NOT NULL,
    PRIMARY KEY (payer, month)
);

-- The same money by day. `unsettled` is the part of `amount` that was reserved and whose real cost is not known.
CREATE TABLE charges (
    day TEXT NOT NULL,
    automation_id TEXT NOT NULL,
    automation_name TEXT NOT NULL,
    team_id TEXT,
    amount BIGINT NOT NULL,
    unsettled BIGINT NOT NULL,
    PRIMARY KEY (day, automation_id)
);

CREATE TABLE alerts (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT,
    kind TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    text TEXT NOT NULL,
    path TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    dismissed BOOLEAN NOT NULL
);
CREATE INDEX alerts_by_state ON alerts (dismissed, id);

-- Callbacks and alerts on their way out, and what became of them.
CREATE TABLE outbox (
    id TEXT PRIMARY KEY NOT NULL,
    team_id TEXT,
    endpoint_id TEXT,
    run_id TEXT,
    letter TEXT NOT NULL,
    status TEXT NOT NULL,
    attempts TEXT NOT NULL,
    fence BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    queued_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX outbox_by_due ON outbox (due_at);
CREATE INDEX outbox_by_team ON outbox (team_id, id);

CREATE TABLE audit (
    id TEXT PRIMARY KEY NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    entity TEXT NOT NULL,
    entity_id TEXT NOT NULL,
    name TEXT NOT NULL,
    detail TEXT NOT NULL,
    created_at BIGINT NOT NULL
);
