-- A command with the whole network or no sandbox may be the coding agent only if it is marked. Those that the setting
-- already names, at any scope, get the mark. The JSON is edited as text, which leaves all else in it as it was.
UPDATE commands SET registration = '{"trustedAgent":true,' || SUBSTR(registration, 2)
WHERE (registration LIKE '%"network":true%' OR registration LIKE '%"unsandboxed":true%')
    AND '"' || LOWER(name) || '"' IN (SELECT LOWER(value) FROM settings WHERE key = 'agent.command');
