-- How many runs, events or calls an alert stands for, and the message that tells the team of it.
ALTER TABLE alerts ADD COLUMN count BIGINT NOT NULL DEFAULT 1;
ALTER TABLE alerts ADD COLUMN message_id TEXT COLLATE "C";
