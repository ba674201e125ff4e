-- +goose Up

-- The user who sent a job from Run. A name is not enough, as it can pass to someone else.
ALTER TABLE jobs ADD COLUMN sender uuid;
UPDATE jobs SET sender = users.id FROM users WHERE origin = 'run' AND users.username = jobs.username AND users.created_at <= started_at;

-- Why the last lookup of the master's record failed.
ALTER TABLE jobs ADD COLUMN look_error text NOT NULL DEFAULT '';
