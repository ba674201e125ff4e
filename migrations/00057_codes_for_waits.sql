-- +goose Up

-- awaits_reference is set while a rollout's starts wait for the check of its change reference.
ALTER TABLE rollouts ADD COLUMN awaits_reference boolean NOT NULL DEFAULT false;
UPDATE rollouts SET awaits_reference = true WHERE status = 'running' AND hold = 'Checking the change reference.';

-- Being replaced is the one end that leaves what an approval has confirmed alone.
ALTER TABLE standing_approvals ADD COLUMN replaced boolean NOT NULL DEFAULT false;
UPDATE standing_approvals SET replaced = true WHERE end_reason = 'It was replaced.';
