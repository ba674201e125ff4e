-- +goose Up

-- The latest scan of a minion. The figures are those of the last good one,
-- which a failure leaves alone.
CREATE TABLE scans (
    minion_ref      bigint PRIMARY KEY REFERENCES minions,
    -- When the next scan is to be sent, and when the latest was.
    due_at          timestamptz,
    asked_at        timestamptz,
    -- A scan was asked for outside the rounds, and has not been answered.
    requested       boolean NOT NULL DEFAULT false,
    -- It runs our module, so it may be told which inventory we hold.
    send_known      boolean NOT NULL DEFAULT false,

    outcome         text NOT NULL DEFAULT 'unknown' CHECK (outcome IN ('ok', 'failed', 'unsupported', 'unknown')),
    attempted_at    timestamptz,
    failure_kind    text NOT NULL DEFAULT '',
    failure_text    text NOT NULL DEFAULT '',
    needs_setup     boolean NOT NULL DEFAULT false,
    -- It failed because the minion was offline, so it is due once that is back.
    away            boolean NOT NULL DEFAULT false,
    -- The host was sent an apply after the figures below were read, at outdated_at.
    outdated        boolean NOT NULL DEFAULT false,
    outdated_at     timestamptz,

    good_at         timestamptz,
    -- Zero for a site's own status function.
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
    -- Null when the host cannot tell.
    stale_services  text[],
    -- When the longest-waiting pending update was first seen.
    oldest_pending_at timestamptz,
    lists_updated_at timestamptz,
    last_upgrade_at timestamptz,

    -- These let a scan that found nothing new leave the larger tables alone.
    updates_digest  bytea,
    inventory_hash  text NOT NULL DEFAULT '',
    inventory_at    timestamptz,
    inventory_error text NOT NULL DEFAULT '',
    -- Its packages are counted in package_totals.
    tallied         boolean NOT NULL DEFAULT true,

    -- The latest refresh of its package lists: when it began, or once it is over, ended.
    refreshing      boolean NOT NULL DEFAULT false,
    refresh_at      timestamptz,
    refresh_error   text NOT NULL DEFAULT ''
) WITH (fillfactor = 70);
CREATE INDEX scans_due ON scans (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX scans_refresh_failed ON scans (minion_ref) WHERE refresh_error <> '';

-- Each distinct installed package, once. sort_key orders versions by their scheme's rules.
CREATE TABLE package_versions (
    id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name     text COLLATE "C" NOT NULL,
    version  text COLLATE "C" NOT NULL,
    arch     text COLLATE "C" NOT NULL,
    source   text COLLATE "C" NOT NULL,
    scheme   text NOT NULL CHECK (scheme IN ('deb', 'rpm')),
    sort_key bytea NOT NULL,
    UNIQUE (name, version, arch, source, scheme)
);

-- What a minion has installed, as sorted ids of package_versions.
CREATE TABLE inventories (
    minion_ref bigint PRIMARY KEY REFERENCES minions,
    versions   integer[] NOT NULL
) WITH (toast_tuple_target = 8160);
CREATE INDEX inventories_versions ON inventories USING gin (versions);

-- Each distinct step from an installed version to a candidate, once.
CREATE TABLE upgrades (
    id         integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest     text NOT NULL UNIQUE,
    name       text COLLATE "C" NOT NULL,
    source     text COLLATE "C" NOT NULL,
    installed  text NOT NULL,
    candidate  text NOT NULL,
    scheme     text NOT NULL CHECK (scheme IN ('deb', 'rpm')),
    -- The candidate's.
    sort_key   bytea NOT NULL,
    origin     text NOT NULL,
    severity   text NOT NULL,
    advisories text[] NOT NULL,
    cves       text[] NOT NULL,
    -- The advisories and CVEs in upper case, to search by.
    mentions   text[] NOT NULL
);
CREATE INDEX upgrades_name ON upgrades (name);
CREATE INDEX upgrades_mentions ON upgrades USING gin (mentions);

-- A newer candidate updates the open row, so from_at is how long the package has waited.
CREATE TABLE pending_updates (
    minion_ref bigint NOT NULL REFERENCES minions,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz,
    upgrade_id integer NOT NULL REFERENCES upgrades,
    -- The name, or name:arch for a foreign architecture.
    package    text COLLATE "C" NOT NULL,
    security   text NOT NULL CHECK (security IN ('yes', 'no', 'unknown')),
    state      text NOT NULL CHECK (state IN ('installable', 'kept_back', 'held', 'phased'))
);
CREATE UNIQUE INDEX pending_updates_open ON pending_updates (minion_ref, package) WHERE until_at IS NULL;
CREATE INDEX pending_updates_upgrade ON pending_updates (upgrade_id) WHERE until_at IS NULL;

-- How many accepted minions have each package. It changes in the transaction that changes them.
CREATE TABLE package_totals (
    name     text COLLATE "C" PRIMARY KEY,
    minions  integer NOT NULL,
    pending  integer NOT NULL,
    security integer NOT NULL
) WITH (fillfactor = 50);

-- Jobs that have not been answered in full. Each is stored before it is sent.
CREATE TABLE scan_jobs (
    jid       text PRIMARY KEY,
    master    text NOT NULL REFERENCES masters,
    kind      text NOT NULL CHECK (kind IN ('status', 'inventory', 'setup', 'refresh')),
    -- It was told which inventories we hold.
    known     boolean NOT NULL,
    -- Zero for a job that only reads.
    audit_id  bigint NOT NULL,
    sent_at   timestamptz NOT NULL,
    waiting   bigint[] NOT NULL,
    -- The ids of the minions that reported a failure, and of those that were given up on.
    failed    text[] NOT NULL DEFAULT '{}',
    silent    text[] NOT NULL DEFAULT '{}',
    -- Those that kept it waiting have been pinged.
    probed    boolean NOT NULL DEFAULT false,
    looked_at timestamptz,
    look_at   timestamptz NOT NULL
);

-- The ids that each open set-up job waits for.
CREATE VIEW setup_jobs AS
SELECT j.master, ARRAY(SELECT m.id FROM minions m WHERE m.ref = ANY(j.waiting)) AS minions FROM scan_jobs j WHERE j.kind = 'setup';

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
CREATE UNIQUE INDEX exclusions_open ON exclusions (pattern, coalesce(group_id, 0), coalesce(minion_ref, 0)) WHERE until_at IS NULL;

-- The exclusions in force on each minion.
CREATE VIEW minion_exclusions AS
SELECT e.id AS exclusion_id, e.minion_ref FROM exclusions e WHERE e.until_at IS NULL AND e.minion_ref IS NOT NULL
UNION ALL
SELECT e.id, gm.minion_ref FROM exclusions e
JOIN groups g ON g.id = e.group_id AND g.deleted_at IS NULL
JOIN group_members gm ON gm.group_id = g.id AND gm.until_at IS NULL
WHERE e.until_at IS NULL;
