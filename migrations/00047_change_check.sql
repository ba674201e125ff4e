-- +goose Up

-- The change reference had its yes at the start, and the rollout has not waited since.
ALTER TABLE rollouts ADD COLUMN reference_passed boolean NOT NULL DEFAULT false;
