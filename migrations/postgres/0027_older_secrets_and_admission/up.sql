-- The replaced secrets that still work besides `previous_secret`, as a JSON object of sealed values.
ALTER TABLE endpoints ADD COLUMN older_secrets TEXT;
ALTER TABLE callback_endpoints ADD COLUMN older_secrets TEXT;

-- What a call proved in order to be let in.
ALTER TABLE deliveries ADD COLUMN admission TEXT;
