-- +goose Up

-- A key action under way in any process, which renews held_until while it works.
CREATE TABLE key_actions (
    id         uuid PRIMARY KEY,
    held_until timestamptz NOT NULL
);

-- The primary key is the lock: one action works on an id at a time. It is a
-- digest of the master and the id, which may be of any length.
CREATE TABLE key_locks (
    digest    bytea PRIMARY KEY,
    action_id uuid NOT NULL REFERENCES key_actions ON DELETE CASCADE
);
CREATE INDEX key_locks_action ON key_locks (action_id);

-- The API token with which acting_for ordered it on. It is no foreign key, so that it outlives a revoked token.
ALTER TABLE rollouts ADD COLUMN acting_token uuid;
