-- +goose Up

-- A row is stored in the transaction of the request's effect.
CREATE TABLE idempotency_keys (
    user_id uuid NOT NULL REFERENCES users,
    key     text NOT NULL,
    -- Of the request, and the id of what it made or changed.
    digest  bytea NOT NULL,
    subject bigint NOT NULL,
    used_at timestamptz NOT NULL,
    -- The first answer, and a digest of the permissions that it was made for.
    answer  bytea,
    reader  text,
    PRIMARY KEY (user_id, key)
);
CREATE INDEX idempotency_keys_used ON idempotency_keys (used_at);
