-- The audit log is filtered by kind and by thing, and says what a thing was called at a given time.
CREATE INDEX audit_by_entity ON audit (entity, id);
CREATE INDEX audit_by_entity_id ON audit (entity_id, id);

-- Finds the latest start in a scope, which has overtaken the older events there.
CREATE INDEX decisions_started_by_scope ON decisions (automation_id, scope_key, id) WHERE outcome = 'STARTED';
