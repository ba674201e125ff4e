-- +goose Up

CREATE TABLE masters (
    name           text PRIMARY KEY,
    -- When the stored key listing was asked for, so that an older one never replaces it.
    keys_listed_at timestamptz,
    -- Set while the event stream is open. events_error is why it last closed.
    events_since   timestamptz,
    events_error   text NOT NULL DEFAULT ''
);

CREATE TABLE pollers (
    master          text NOT NULL REFERENCES masters,
    name            text NOT NULL,
    -- The cadence in force: an admin's choice, or else the poller's default.
    interval_seconds integer NOT NULL,
    running_since   timestamptz,
    last_run_at     timestamptz,
    last_success_at timestamptz,
    last_duration_ms bigint NOT NULL DEFAULT 0,
    last_error      text NOT NULL DEFAULT '',
    -- Failed runs since the last success.
    failures        integer NOT NULL DEFAULT 0,
    PRIMARY KEY (master, name)
);

-- When a poller's last good run began. Polls write only the rows that change, so this dates the others.
CREATE FUNCTION last_poll(text, text) RETURNS timestamptz LANGUAGE sql STABLE
    AS 'SELECT last_success_at FROM pollers WHERE master = $1 AND name = $2';

CREATE TABLE minion_keys (
    master        text NOT NULL REFERENCES masters,
    bucket        text NOT NULL CHECK (bucket IN ('accepted', 'pending', 'rejected', 'denied')),
    id            text COLLATE "C" NOT NULL,
    fingerprint   text NOT NULL,
    first_seen_at timestamptz NOT NULL,
    PRIMARY KEY (master, id, bucket)
);

-- One row for every id that a master ever listed. Other tables point at ref.
CREATE TABLE minions (
    ref           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    master        text NOT NULL REFERENCES masters,
    id            text COLLATE "C" NOT NULL,
    bucket        text NOT NULL,
    fingerprint   text NOT NULL,
    -- The key that the id had before this one, if it had another.
    previous_fingerprint text NOT NULL DEFAULT '',
    key_seen_at   timestamptz NOT NULL,
    removed_at    timestamptz,

    online        boolean NOT NULL DEFAULT false,
    -- Set when it goes offline. While it is online, the last presence poll saw it.
    last_seen_at  timestamptz,
    -- Above zero, only an answer brings it back, whatever the master's hint says.
    missed_pings  integer NOT NULL DEFAULT 0,
    next_ping_at  timestamptz,
    -- When the evidence for online dates from, so that older news never replaces it.
    presence_at   timestamptz NOT NULL DEFAULT '-infinity',
    status        text NOT NULL GENERATED ALWAYS AS (
        CASE WHEN bucket <> 'accepted' THEN bucket WHEN online THEN 'online' ELSE 'offline' END) STORED,

    -- While grains_current, the grains are as new as the last grains poll; else as grains_at.
    grains_current boolean NOT NULL DEFAULT false,
    grains_at     timestamptz,
    grains_hash   bytea,
    -- When the minion itself was last asked, because the master's cache lacked it.
    grains_asked_at timestamptz,
    ip            text NOT NULL DEFAULT '',
    os            text NOT NULL DEFAULT '',
    os_family     text NOT NULL DEFAULT '',
    osrelease     text NOT NULL DEFAULT '',
    kernel        text NOT NULL DEFAULT '',
    kernelrelease text NOT NULL DEFAULT '',
    virtual_type  text NOT NULL DEFAULT '',
    num_cpus      bigint,
    mem_total_mb  bigint,
    saltversion   text NOT NULL DEFAULT '',
    UNIQUE (id, master)
);

CREATE TABLE minion_grains (
    minion_ref bigint PRIMARY KEY REFERENCES minions,
    grains     jsonb NOT NULL
);

-- When each minion's key was accepted, for questions about a past date.
CREATE TABLE minion_periods (
    minion_ref bigint NOT NULL REFERENCES minions,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE INDEX minion_periods_minion ON minion_periods (minion_ref);
CREATE UNIQUE INDEX minion_periods_open ON minion_periods (minion_ref) WHERE until_at IS NULL;
