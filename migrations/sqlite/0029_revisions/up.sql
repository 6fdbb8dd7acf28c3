-- How often each thing has changed. `parts` says in which revision of the whole configuration each part last did.
CREATE TABLE revisions (
    subject TEXT PRIMARY KEY NOT NULL,
    revision INTEGER NOT NULL,
    parts TEXT NOT NULL
);

INSERT INTO revisions (subject, revision, parts)
SELECT subject, revision, '{}' FROM (
    SELECT id AS subject, revision FROM automations
    UNION ALL SELECT id, 1 FROM callback_endpoints
    UNION ALL SELECT id, 1 FROM commands
    UNION ALL SELECT id, 1 FROM connections
    UNION ALL SELECT id, 1 FROM endpoints
    UNION ALL SELECT id, 1 FROM git_hosts
    UNION ALL SELECT id, 1 FROM mailboxes
    UNION ALL SELECT id, 1 FROM organizations
    UNION ALL SELECT id, 1 FROM services
    UNION ALL SELECT id, 1 FROM team_secrets
    UNION ALL SELECT id, 1 FROM teams
    UNION ALL SELECT id, 1 FROM templates
    UNION ALL SELECT id, 1 FROM users
    UNION ALL SELECT 'alert-destination:' || team_id, 1 FROM alert_destinations
    UNION ALL SELECT 'integration:' || kind, 1 FROM integrations
    UNION ALL SELECT 'setting:' || settings.key || ':' || scope, 1 FROM settings
    UNION ALL SELECT 'single-sign-on:sso', 1 FROM identity_providers
) AS things;

-- The revision of the configuration that an entry belongs to, or 0 for none. It is null until the next change.
ALTER TABLE audit ADD COLUMN revision INTEGER;
UPDATE audit SET revision = 0;
CREATE INDEX audit_by_revision ON audit (revision);

-- Forms that were saved lately, so that one which is sent twice is saved once.
CREATE TABLE submissions (
    digest TEXT PRIMARY KEY NOT NULL,
    destination TEXT,
    created_at BIGINT NOT NULL
);
