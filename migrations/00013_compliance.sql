-- +goose Up

-- An update that vanishes and comes back while the installed version stays the
-- same keeps its from_at, so that losing the package lists restarts no clock.
-- returned_at is then when this row began. earlier_severity is the last one
-- known, for as long as scans report none.
ALTER TABLE pending_updates ADD COLUMN returned_at timestamptz, ADD COLUMN earlier_severity text NOT NULL DEFAULT '';
CREATE INDEX pending_updates_closed ON pending_updates (minion_ref, until_at) WHERE until_at IS NOT NULL;
CREATE INDEX pending_updates_closed_at ON pending_updates (until_at) WHERE until_at IS NOT NULL;
CREATE INDEX pending_updates_closed_upgrade ON pending_updates (upgrade_id) WHERE until_at IS NOT NULL;

-- What a row of pending_updates said until a scan changed it.
CREATE TABLE earlier_updates (
    minion_ref       bigint NOT NULL REFERENCES minions,
    until_at         timestamptz NOT NULL,
    upgrade_id       integer NOT NULL REFERENCES upgrades,
    package          text COLLATE "C" NOT NULL,
    security         text NOT NULL,
    state            text NOT NULL,
    earlier_severity text NOT NULL
);
CREATE INDEX earlier_updates_package ON earlier_updates (minion_ref, package, until_at);

-- +goose StatementBegin
CREATE FUNCTION keep_earlier_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO earlier_updates
    SELECT OLD.minion_ref, coalesce(s.attempted_at, OLD.from_at), OLD.upgrade_id, OLD.package, OLD.security, OLD.state, OLD.earlier_severity
    FROM scans s WHERE s.minion_ref = OLD.minion_ref;
    NEW.earlier_severity := coalesce((SELECT nullif(severity, '') FROM upgrades WHERE id = OLD.upgrade_id), OLD.earlier_severity);
    RETURN NEW;
END $$;

CREATE FUNCTION resume_returned_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pending_updates u SET returned_at = u.from_at, from_at = back.from_at, earlier_severity = back.severity
    FROM (SELECT a.minion_ref, a.package, gone.from_at, gone.severity FROM added a CROSS JOIN LATERAL (
            SELECT c.from_at, coalesce(nullif(g.severity, ''), c.earlier_severity) AS severity
            FROM pending_updates c JOIN upgrades g ON g.id = c.upgrade_id
            WHERE c.minion_ref = a.minion_ref AND c.until_at IS NOT NULL AND c.package = a.package AND g.installed <> ''
              AND g.installed = (SELECT installed FROM upgrades WHERE id = a.upgrade_id)
            ORDER BY c.until_at DESC LIMIT 1) gone
          WHERE a.until_at IS NULL) back
    WHERE u.minion_ref = back.minion_ref AND u.package = back.package AND u.until_at IS NULL;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER keep_earlier BEFORE UPDATE OF upgrade_id, security, state ON pending_updates FOR EACH ROW
    WHEN ((OLD.upgrade_id, OLD.security, OLD.state) <> (NEW.upgrade_id, NEW.security, NEW.state)) EXECUTE FUNCTION keep_earlier_update();
CREATE TRIGGER resume_returned AFTER INSERT ON pending_updates REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION resume_returned_updates();

-- What a group was called until it was renamed.
CREATE TABLE earlier_group_names (
    group_id bigint NOT NULL REFERENCES groups,
    name     text NOT NULL,
    until_at timestamptz NOT NULL
);

-- An edit closes a policy's row and opens another with the same id. With no group it binds everyone.
CREATE SEQUENCE compliance_policy_ids;
CREATE TABLE compliance_policies (
    version    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         bigint NOT NULL DEFAULT nextval('compliance_policy_ids'),
    name       text NOT NULL,
    group_id   bigint REFERENCES groups,
    limits     jsonb NOT NULL,
    changed_by text NOT NULL,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE UNIQUE INDEX compliance_policies_open ON compliance_policies (id) WHERE until_at IS NULL;
CREATE UNIQUE INDEX compliance_policies_name ON compliance_policies (lower(name)) WHERE until_at IS NULL;
INSERT INTO compliance_policies (name, limits, changed_by, from_at) VALUES ('Default',
    '{"security_days": 14, "critical_days": 7, "other_days": 60, "reboot_days": 14, "scan_days": 3, "lists_days": 7, "warning_days": 3}', '', 'epoch');

-- An exemption counts from approved_at until it expires or is ended. With no package it covers the whole minion.
CREATE TABLE exemptions (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    package      text NOT NULL,
    reason       text NOT NULL,
    owner        text NOT NULL,
    expires_at   timestamptz NOT NULL,
    requested_by uuid NOT NULL REFERENCES users,
    requested_at timestamptz NOT NULL,
    approved_by  uuid REFERENCES users CHECK (approved_by <> requested_by),
    approved_at  timestamptz,
    ended_by     uuid REFERENCES users,
    ended_at     timestamptz,
    announced    boolean NOT NULL DEFAULT false
);

CREATE TABLE exemption_minions (
    exemption_id bigint NOT NULL REFERENCES exemptions ON DELETE CASCADE,
    minion_ref   bigint NOT NULL REFERENCES minions,
    PRIMARY KEY (exemption_id, minion_ref)
);
CREATE INDEX exemption_minions_minion ON exemption_minions (minion_ref);

-- How long a minion has needed a reboot, or had half-configured packages.
CREATE TABLE minion_findings (
    minion_ref bigint NOT NULL REFERENCES minions,
    kind       text NOT NULL CHECK (kind IN ('reboot', 'half_configured')),
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE INDEX minion_findings_minion ON minion_findings (minion_ref);

-- The record: a row for each stretch in which a minion's verdict, system, groups and policies stayed the same.
CREATE TABLE compliance_periods (
    minion_ref   bigint NOT NULL REFERENCES minions,
    from_at      timestamptz NOT NULL,
    until_at     timestamptz,
    -- The verdict. What its time, subject and limit mean depends on the cause.
    time         timestamptz,
    exemption_id bigint NOT NULL,
    limit_days   integer NOT NULL,
    state        text NOT NULL CHECK (state IN ('compliant', 'due_soon', 'overdue', 'exempt', 'unknown')),
    cause        text NOT NULL,
    subject      text NOT NULL,
    os           text NOT NULL,
    groups       bigint[] NOT NULL,
    -- Versions of compliance_policies.
    policies     bigint[] NOT NULL,
    PRIMARY KEY (minion_ref, from_at)
);
CREATE INDEX compliance_periods_until ON compliance_periods (until_at);

-- Where each minion that was ever judged stands now. Rows are written in the order of their revision.
CREATE SEQUENCE compliance_revisions;
CREATE TABLE compliance_standings (
    minion_ref    bigint PRIMARY KEY REFERENCES minions,
    revision      bigint NOT NULL,
    -- When time alone may next change something.
    next_at       timestamptz,
    -- When its longest-waiting update was first seen.
    waiting_since timestamptz,
    scan_days     integer NOT NULL,
    -- Empty once it has left the fleet.
    state         text NOT NULL,
    os            text NOT NULL,
    groups        bigint[] NOT NULL,
    -- Its overdue packages, and whether nothing else is wrong with it.
    overdue       text[] NOT NULL,
    only_packages boolean NOT NULL,
    -- The verdicts to come if no new fact arrives. They fill in the record for any time that the console was down.
    forecast      jsonb NOT NULL
);
CREATE INDEX compliance_standings_revision ON compliance_standings (revision);
CREATE INDEX compliance_standings_next ON compliance_standings (next_at);

-- Minions to judge again. A row has gap_from and gap_until when a day or more lay between two good scans.
CREATE TABLE compliance_queue (
    minion_ref bigint NOT NULL,
    gap_from   timestamptz,
    gap_until  timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
CREATE INDEX compliance_queue_minion ON compliance_queue (minion_ref);

-- +goose StatementBegin
CREATE FUNCTION queue_minion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO compliance_queue VALUES (NEW.ref);
    RETURN NULL;
END $$;

CREATE FUNCTION queue_minion_ref() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO compliance_queue VALUES (NEW.minion_ref);
    RETURN NULL;
END $$;

CREATE FUNCTION queue_scan_gap() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO compliance_queue VALUES (NEW.minion_ref, OLD.good_at, NEW.good_at);
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE TRIGGER judge_new AFTER INSERT ON minions FOR EACH ROW WHEN (NEW.bucket = 'accepted') EXECUTE FUNCTION queue_minion();
CREATE TRIGGER judge_changed AFTER UPDATE ON minions FOR EACH ROW
    WHEN ((OLD.bucket, OLD.removed_at, OLD.online, OLD.key_seen_at, OLD.os, OLD.osrelease) IS DISTINCT FROM
          (NEW.bucket, NEW.removed_at, NEW.online, NEW.key_seen_at, NEW.os, NEW.osrelease)) EXECUTE FUNCTION queue_minion();
CREATE TRIGGER judge_new AFTER INSERT ON scans FOR EACH ROW WHEN (NEW.outcome <> 'unknown') EXECUTE FUNCTION queue_minion_ref();
CREATE TRIGGER judge_changed AFTER UPDATE ON scans FOR EACH ROW
    WHEN ((OLD.outcome, OLD.needs_setup, OLD.outdated, OLD.contract, OLD.pending_count, OLD.updates_digest, OLD.reboot_required,
           OLD.half_configured, OLD.kept_back, OLD.lists_updated_at, OLD.refresh_error) IS DISTINCT FROM
          (NEW.outcome, NEW.needs_setup, NEW.outdated, NEW.contract, NEW.pending_count, NEW.updates_digest, NEW.reboot_required,
           NEW.half_configured, NEW.kept_back, NEW.lists_updated_at, NEW.refresh_error)) EXECUTE FUNCTION queue_minion_ref();
CREATE TRIGGER judge_gap AFTER UPDATE ON scans FOR EACH ROW
    WHEN (NEW.good_at - OLD.good_at >= interval '24 hours') EXECUTE FUNCTION queue_scan_gap();
CREATE TRIGGER judge_changed AFTER INSERT OR UPDATE ON group_members FOR EACH ROW EXECUTE FUNCTION queue_minion_ref();

-- The totals of days that are over, for one permission scope, group and time zone.
-- They are worked out from the record when first asked for, and may be deleted.
CREATE TABLE compliance_days (
    audience text NOT NULL,
    day      date NOT NULL,
    totals   jsonb NOT NULL,
    PRIMARY KEY (audience, day)
);
