-- +goose Up

-- The contract of the formula that made the plan, which says what the minion can do. Null until its dry run has passed.
ALTER TABLE rollout_minions ALTER COLUMN pinned DROP DEFAULT, ALTER COLUMN pinned DROP NOT NULL,
    ALTER COLUMN pinned TYPE integer USING CASE WHEN pinned THEN 1 WHEN status NOT IN ('planning', 'plan_failed', 'unsupported') THEN 0 END;
ALTER TABLE rollout_minions RENAME COLUMN pinned TO contract;
