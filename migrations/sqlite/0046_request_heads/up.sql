-- A call's query string without its credentials. It is null for a git host's delivery, and goes with the body.
ALTER TABLE deliveries ADD COLUMN query TEXT;
-- The headers and the query that a decision's conditions and steps read, as JSON. It goes with the payload.
ALTER TABLE decisions ADD COLUMN request_head TEXT;
