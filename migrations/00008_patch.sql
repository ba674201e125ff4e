-- +goose Up

-- The latest scan of a minion. The figures are those of the last good one,
-- which a failure leaves alone.
CREATE TABLE scans (
    minion_ref      bigint PRIMARY KEY REFERENCES minions,
    outcome         text NOT NULL DEFAULT 'unknown' CHECK (outcome IN ('ok', 'failed', 'unsupported', 'unknown')),
    requested       boolean NOT NULL DEFAULT false,
    -- The host was sent an apply after the figures below were read.
    outdated        boolean NOT NULL DEFAULT false,
    attempted_at    timestamptz,
    failure_kind    text NOT NULL DEFAULT '',
    failure_text    text NOT NULL DEFAULT '',
    needs_setup     boolean NOT NULL DEFAULT false,

    good_at         timestamptz,
    contract        integer NOT NULL DEFAULT 0,
    pending_count   integer NOT NULL DEFAULT 0,
    -- Null when the host cannot tell security updates from others.
    security_count  integer,
    patching_needed boolean NOT NULL DEFAULT false,
    reboot_required boolean NOT NULL DEFAULT false,
    needs_attention boolean NOT NULL DEFAULT false,
    kept_back       text[] NOT NULL DEFAULT '{}',
    held            text[] NOT NULL DEFAULT '{}',
    half_configured text[] NOT NULL DEFAULT '{}',
    reboot_reasons  text[] NOT NULL DEFAULT '{}',
    -- When the longest-waiting pending update was first seen.
    oldest_pending_at timestamptz,
    lists_updated_at timestamptz,
    last_upgrade_at timestamptz
);
CREATE INDEX scans_requested ON scans (minion_ref) WHERE requested;

-- A newer candidate updates the open row, so from_at is how long the package has waited.
CREATE TABLE pending_updates (
    minion_ref bigint NOT NULL REFERENCES minions,
    package    text COLLATE "C" NOT NULL,
    installed  text NOT NULL,
    candidate  text NOT NULL,
    security   text NOT NULL CHECK (security IN ('yes', 'no', 'unknown')),
    state      text NOT NULL CHECK (state IN ('installable', 'kept_back', 'held', 'phased')),
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE UNIQUE INDEX pending_updates_open ON pending_updates (minion_ref, package) WHERE until_at IS NULL;

-- Set-up jobs that have not been answered in full.
CREATE TABLE setup_jobs (
    jid      text PRIMARY KEY,
    master   text NOT NULL REFERENCES masters,
    minions  text[] NOT NULL,
    audit_id bigint NOT NULL,
    sent_at  timestamptz NOT NULL
);

-- Packages that rollouts leave alone on one group or one minion.
CREATE TABLE exclusions (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    pattern    text NOT NULL,
    group_id   bigint REFERENCES groups,
    minion_ref bigint REFERENCES minions,
    reason     text NOT NULL,
    created_by text NOT NULL,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz,
    CHECK ((group_id IS NULL) <> (minion_ref IS NULL))
);

-- The exclusions in force on each minion.
CREATE VIEW minion_exclusions AS
SELECT e.id AS exclusion_id, e.minion_ref FROM exclusions e WHERE e.until_at IS NULL AND e.minion_ref IS NOT NULL
UNION ALL
SELECT e.id, gm.minion_ref FROM exclusions e
JOIN groups g ON g.id = e.group_id AND g.deleted_at IS NULL
JOIN group_members gm ON gm.group_id = g.id AND gm.until_at IS NULL
WHERE e.until_at IS NULL;
