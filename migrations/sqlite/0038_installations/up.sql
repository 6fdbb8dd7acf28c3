-- What was last heard of the GitHub App's installation that a repository is in.
ALTER TABLE connections ADD COLUMN installation TEXT;
