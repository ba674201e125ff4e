-- +goose Up

CREATE TABLE rollouts (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    status           text NOT NULL CHECK (status IN ('planning', 'planned', 'awaiting_approval', 'scheduled',
                                                     'running', 'paused', 'succeeded', 'failed', 'cancelled')),
    -- Why it is paused or waiting, and until when if that is known. It names no minion.
    hold             text NOT NULL DEFAULT '',
    hold_until       timestamptz,
    scope            jsonb NOT NULL,
    -- Before confirmation, what to suggest; afterwards, what was ordered.
    options          jsonb NOT NULL,
    change_reference text NOT NULL DEFAULT '',
    created_by       uuid NOT NULL REFERENCES users,
    created_at       timestamptz NOT NULL,
    confirmed_by     uuid REFERENCES users,
    confirmed_at     timestamptz,
    approved_by      uuid REFERENCES users,
    approved_at      timestamptz,
    -- Whose permissions the background work uses: the last person to order it on.
    acting_for       uuid NOT NULL REFERENCES users,
    -- The opening that the plan was last rechecked ahead of.
    prechecked_for   timestamptz,
    finished_at      timestamptz
);
CREATE INDEX rollouts_open ON rollouts (id) WHERE finished_at IS NULL;

-- Who did what, for everyone who may view the rollout. It names no minion.
CREATE TABLE rollout_events (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    at         timestamptz NOT NULL,
    username   text NOT NULL,
    text       text NOT NULL
);
CREATE INDEX rollout_events_rollout ON rollout_events (rollout_id);

-- A job is stored before it is sent, and is never sent again.
CREATE TABLE rollout_jobs (
    jid        text PRIMARY KEY,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    master     text NOT NULL REFERENCES masters,
    stage      text NOT NULL,
    audit_id   bigint NOT NULL,
    sent_at    timestamptz NOT NULL,
    probed_at  timestamptz NOT NULL,
    -- Its minions, counted by how it went. When none is awaited, that is its audit outcome.
    awaited    integer NOT NULL,
    succeeded  integer NOT NULL DEFAULT 0,
    failed     integer NOT NULL DEFAULT 0,
    unknown    integer NOT NULL DEFAULT 0
);

CREATE TABLE rollout_minions (
    rollout_id    bigint NOT NULL REFERENCES rollouts,
    minion_ref    bigint NOT NULL REFERENCES minions,
    status        text NOT NULL CHECK (status IN ('planning', 'planned', 'up_to_date', 'plan_failed', 'waiting',
                                                  'applying', 'rebooting', 'succeeded', 'failed', 'unknown', 'skipped')),
    message       text NOT NULL DEFAULT '',
    -- The job that it needs or awaits, the latest job sent to it, and since when nothing has come of it.
    stage         text NOT NULL DEFAULT '',
    sent          boolean NOT NULL DEFAULT false,
    jid           text REFERENCES rollout_jobs,
    silent_since  timestamptz,
    -- The status that it takes once it is undrained, if that is not success.
    ending        text NOT NULL DEFAULT '',
    -- 0 is the canary. Null until the plan is confirmed.
    wave          integer,
    started_at    timestamptz,
    finished_at   timestamptz,

    -- A person took it out of the plan, or cancelled before its turn.
    dropped       boolean NOT NULL DEFAULT false,
    cancelled     boolean NOT NULL DEFAULT false,
    -- Its updates are installed, whatever went wrong afterwards.
    applied       boolean NOT NULL DEFAULT false,
    outdated      boolean NOT NULL DEFAULT false,
    -- It runs the Salt master or this console.
    hosts_control boolean NOT NULL DEFAULT false,
    drained       boolean NOT NULL DEFAULT false,
    unhealthy     boolean NOT NULL DEFAULT false,
    rebooted      boolean NOT NULL DEFAULT false,
    -- A person saw it fail and resumed, so it no longer counts against the budget.
    acknowledged  boolean NOT NULL DEFAULT false,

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
CREATE INDEX rollout_minions_awaited ON rollout_minions (jid) WHERE sent;

-- The primary key is the lock: one rollout works on a minion at a time. A lock
-- whose purpose is apply also takes up one of its cluster's slots.
CREATE TABLE minion_locks (
    minion_ref bigint PRIMARY KEY REFERENCES minions,
    rollout_id bigint NOT NULL REFERENCES rollouts,
    purpose    text NOT NULL CHECK (purpose IN ('dry_run', 'apply'))
);
