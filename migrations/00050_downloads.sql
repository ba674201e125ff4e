-- +goose Up

-- How far the minion's packages are downloaded ahead, as a rollout.Download. It is null until that is tried.
ALTER TABLE rollout_minions ADD COLUMN download jsonb;

-- The pace of downloads holds across rollouts.
CREATE INDEX rollout_minions_downloading ON rollout_minions (rollout_id) WHERE stage = 'download';
