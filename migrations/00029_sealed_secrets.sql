-- +goose Up

-- The key is not in the database, so the console moves secrets to sealed when it starts.
-- A destination that has no secret has neither.
ALTER TABLE notify_destinations
    ADD COLUMN sealed bytea,
    ALTER COLUMN secrets DROP NOT NULL,
    DROP CONSTRAINT notify_destinations_channel_check,
    ADD CHECK (channel IN ('mail', 'webhook', 'slack', 'teams'));
UPDATE notify_destinations SET secrets = NULL WHERE secrets = '{}';

-- The recipients for whom the mail server has taken the message. A retry leaves them out.
ALTER TABLE notify_deliveries ADD COLUMN reached text[] NOT NULL DEFAULT '{}';
