-- Until when a sender that brings its own key, as Asana does, may hand it over.
ALTER TABLE endpoints ADD COLUMN handshake_until BIGINT;
