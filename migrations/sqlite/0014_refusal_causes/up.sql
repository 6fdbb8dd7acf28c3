-- The typed cause, as JSON. Older rows have only their sentence.
ALTER TABLE refusals ADD COLUMN cause TEXT;
