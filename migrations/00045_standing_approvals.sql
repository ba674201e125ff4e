-- +goose Up

ALTER TABLE recurrences
    ADD COLUMN options          jsonb NOT NULL DEFAULT '{}',
    ADD COLUMN change_reference text NOT NULL DEFAULT '',
    -- A ring promotes what the recurrence that it follows has proved, so many hours later.
    ADD COLUMN follows_id       bigint REFERENCES recurrences,
    ADD COLUMN wait_hours       integer NOT NULL DEFAULT 0;

ALTER TABLE recurrence_results
    -- The rule's digest when the rollout was planned.
    ADD COLUMN digest   text NOT NULL DEFAULT '',
    -- When the recurrence last tried to confirm the rollout.
    ADD COLUMN tried_at timestamptz,
    -- What people last heard of why the opening's run does not happen.
    ADD COLUMN told     text NOT NULL DEFAULT '';

CREATE TABLE standing_approvals (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recurrence_id bigint NOT NULL REFERENCES recurrences ON DELETE CASCADE,
    digest        text NOT NULL,
    approved_by   uuid NOT NULL REFERENCES users,
    -- The API token that gave it, if one did.
    token_id      uuid,
    approved_at   timestamptz NOT NULL,
    max_minions   integer NOT NULL,
    until_at      timestamptz NOT NULL,
    -- Whether people have heard that it will soon run out.
    warned        boolean NOT NULL DEFAULT false,
    ended_at      timestamptz,
    end_reason    text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX standing_approvals_open ON standing_approvals (recurrence_id) WHERE ended_at IS NULL;

-- The recurrence that planned it, as a rollout.Rule. It outlives that recurrence.
ALTER TABLE rollouts ADD COLUMN rule jsonb;
