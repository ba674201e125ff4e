-- +goose Up

-- work is a rollout.Work, and progress a rollout.Progress. undone_by is the rollout that went back from this one on the minion.
ALTER TABLE rollout_minions ADD COLUMN work jsonb, ADD COLUMN progress jsonb, ADD COLUMN undone_by bigint REFERENCES rollouts;

ALTER TABLE rollouts DROP CONSTRAINT rollouts_follows_as_check,
    ADD CHECK (follows_as IN ('', 'retry', 'reboots', 'promotion', 'go_back', 'release'));

-- What a minion printed in a rollout that it failed.
CREATE TABLE rollout_logs (
    rollout_id bigint NOT NULL,
    minion_ref bigint NOT NULL,
    text       text NOT NULL,
    cut        bigint NOT NULL,
    read_at    timestamptz NOT NULL,
    PRIMARY KEY (rollout_id, minion_ref),
    FOREIGN KEY (rollout_id, minion_ref) REFERENCES rollout_minions ON DELETE CASCADE
);

-- The holds that rollouts were sent to make. One stands only while its minion's scan shows it.
-- ended says that its end has been acted on, and release_id is the rollout that was planned then.
CREATE TABLE holds (
    minion_ref bigint NOT NULL REFERENCES minions ON DELETE CASCADE,
    package    text NOT NULL,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    sent_at    timestamptz NOT NULL,
    until_at   timestamptz,
    ended      boolean NOT NULL DEFAULT false,
    release_id bigint REFERENCES rollouts,
    PRIMARY KEY (minion_ref, package)
);
