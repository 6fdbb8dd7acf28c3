-- Set while an automation that its failures switched off holds what arrives.
ALTER TABLE automations ADD COLUMN failure_stop TEXT;

-- Whether a pause has made a held decision late, and when that pause ended.
ALTER TABLE holds ADD COLUMN deferral TEXT;
ALTER TABLE holds ADD COLUMN resumed_at BIGINT;
UPDATE holds SET deferral = 'SUSPENDED' WHERE line IN (SELECT line FROM holds WHERE held_for = 'PAUSE');
