-- +goose Up

-- What succeeded in a rollout that was promoted, as lists of salt.Tested by platform. A row never changes.
CREATE TABLE tested_sets (
    digest   text PRIMARY KEY,
    versions jsonb NOT NULL
);

-- The minion's system, release and architecture at its dry run. It is empty if they were not known.
ALTER TABLE rollout_minions ADD COLUMN platform text NOT NULL DEFAULT '';

ALTER TABLE rollouts DROP CONSTRAINT rollouts_follows_as_check, ADD CHECK (follows_as IN ('', 'retry', 'reboots', 'promotion'));
