-- A decision's cause as JSON. An earlier row keeps only its sentence, unless something depends on its cause.
ALTER TABLE decisions ADD COLUMN cause TEXT;

-- A backtest works out an automation's own budget afresh, and takes an organization's from the record.
UPDATE decisions SET cause = '{"budget":{"isAutomation":true,"payer":' || to_json(automation_name)::text
    || ',"at":"' || to_char(to_timestamp(created_at / 1000000) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"') || '"}}'
WHERE outcome = 'SUPPRESSED_BUDGET' AND substr(reason, 1, length(automation_name) + 4) = automation_name || ' has';
