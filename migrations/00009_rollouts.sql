-- +goose Up

CREATE TABLE rollouts (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    status           text NOT NULL CHECK (status IN ('planning', 'planned', 'awaiting_approval', 'scheduled',
                                                     'running', 'paused', 'succeeded', 'failed', 'cancelled')),
    created_by       uuid NOT NULL REFERENCES users,
    created_at       timestamptz NOT NULL,
    security_only    boolean NOT NULL,
    -- Null means every package.
    packages         text[],
    full_upgrade     boolean NOT NULL,
    confirmed_by     uuid REFERENCES users,
    confirmed_at     timestamptz,
    change_reference text NOT NULL DEFAULT '',
    allow_many       boolean NOT NULL DEFAULT false,
    finished_at      timestamptz
);

-- A job is stored before it is sent, and is never sent again.
CREATE TABLE rollout_jobs (
    jid        text PRIMARY KEY,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    master     text NOT NULL REFERENCES masters,
    kind       text NOT NULL CHECK (kind IN ('dry_run', 'apply')),
    audit_id   bigint NOT NULL,
    sent_at    timestamptz NOT NULL,
    probed_at  timestamptz NOT NULL,
    -- Its outcome is in the audit log.
    closed     boolean NOT NULL DEFAULT false
);
CREATE INDEX rollout_jobs_rollout ON rollout_jobs (rollout_id);

CREATE TABLE rollout_minions (
    rollout_id    bigint NOT NULL REFERENCES rollouts,
    minion_ref    bigint NOT NULL REFERENCES minions,
    status        text NOT NULL CHECK (status IN ('planning', 'planned', 'up_to_date', 'plan_failed', 'waiting',
                                                  'applying', 'rebooting', 'succeeded', 'failed', 'unknown', 'skipped')),
    message       text NOT NULL DEFAULT '',
    -- A person took it out of the plan.
    dropped       boolean NOT NULL DEFAULT false,
    -- The latest job sent to it, and since when it has given no sign of that job.
    jid           text REFERENCES rollout_jobs,
    silent_since  timestamptz,
    -- The dry-run pass. An apply to this minion, in any rollout, clears it.
    passed_at     timestamptz,
    plan          jsonb NOT NULL DEFAULT '[]',
    other_changes text[] NOT NULL DEFAULT '{}',
    -- The exclusions that were in force for the dry run.
    excluded      text[] NOT NULL DEFAULT '{}',
    pinned        boolean NOT NULL DEFAULT false,
    boot_id       text NOT NULL DEFAULT '',
    fingerprint   text NOT NULL DEFAULT '',
    result        jsonb NOT NULL DEFAULT '[]',
    PRIMARY KEY (rollout_id, minion_ref)
);
CREATE INDEX rollout_minions_minion ON rollout_minions (minion_ref);

-- The primary key is the lock: one dry run or apply on a minion at a time.
CREATE TABLE minion_locks (
    minion_ref bigint PRIMARY KEY REFERENCES minions,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    purpose    text NOT NULL CHECK (purpose IN ('dry_run', 'apply'))
);
