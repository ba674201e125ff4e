-- +goose Up

-- The packages whose replaced files some service still runs. Null when the minion cannot tell.
ALTER TABLE scans ADD COLUMN stale_packages text[];

-- Each distinct way in which minions hold a vulnerable build, as a vulnerability.holdingKey.
CREATE TABLE holdings (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest  text NOT NULL UNIQUE,
    release text NOT NULL,
    package text COLLATE "C" NOT NULL,
    key     json NOT NULL
);
CREATE INDEX holdings_package ON holdings (package, release);

-- What matching found on each minion, while the feeds are on.
CREATE TABLE exposures (
    minion_ref     bigint PRIMARY KEY REFERENCES minions,
    -- The scan that was matched.
    updates_digest bytea,
    inventory_hash text NOT NULL,
    -- Why it may have more, or empty.
    reason         text NOT NULL,
    -- A fleet.Exposure.
    figures        json NOT NULL,
    holdings       integer[] NOT NULL,
    -- The package_versions that lack a fix: those installed, and those replaced that may still be running.
    unfixed        integer[] NOT NULL
) WITH (toast_tuple_target = 8160);

-- The holdings that a minion lost and gained, from which a burn-down is worked out backwards.
CREATE TABLE exposure_changes (
    minion_ref bigint NOT NULL REFERENCES minions,
    at         timestamptz NOT NULL,
    gone       integer[] NOT NULL,
    came       integer[] NOT NULL
);
CREATE INDEX exposure_changes_holdings ON exposure_changes USING gin ((gone || came));

-- The critical and exploited vulnerabilities that are no longer news.
CREATE TABLE announced_vulnerabilities (
    id        text COLLATE "C" NOT NULL,
    exploited boolean NOT NULL,
    PRIMARY KEY (id, exploited)
);

-- +goose StatementBegin
CREATE FUNCTION note_exposure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('exposure', coalesce(NEW.minion_ref, OLD.minion_ref));
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER exposures_noted AFTER INSERT OR DELETE OR UPDATE ON exposures FOR EACH ROW EXECUTE FUNCTION note_exposure();

-- The published fixes that one package lacked, as a compliance.Outstanding. Minions that lack the same share a row.
CREATE TABLE outstanding_fixes (
    id          integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest      text NOT NULL UNIQUE,
    package     text COLLATE "C" NOT NULL,
    -- The pending update that brings some of them, or empty.
    update      text COLLATE "C" NOT NULL,
    -- When the first clock started of those that no pending update brings.
    unmet_since timestamptz,
    content     json NOT NULL
);

-- matched says that the vendor's advisories could be gone by.
ALTER TABLE compliance_periods ADD COLUMN outstanding integer[] NOT NULL DEFAULT '{}', ADD COLUMN matched boolean NOT NULL DEFAULT false;
ALTER TABLE compliance_standings ADD COLUMN matched boolean NOT NULL DEFAULT false;
CREATE TRIGGER standings_matched AFTER UPDATE ON compliance_standings FOR EACH ROW WHEN (OLD.matched <> NEW.matched) EXECUTE FUNCTION note_standing();

-- An exemption names a package, a vulnerability or neither.
ALTER TABLE exemptions ADD COLUMN vulnerability text NOT NULL DEFAULT '', ADD CHECK (package = '' OR vulnerability = '');

CREATE TRIGGER match_changed AFTER UPDATE ON scans FOR EACH ROW
    WHEN ((OLD.inventory_hash, OLD.inventory_error, OLD.release, OLD.branch, OLD.kernel_running, OLD.stale_services, OLD.stale_packages) IS DISTINCT FROM
          (NEW.inventory_hash, NEW.inventory_error, NEW.release, NEW.branch, NEW.kernel_running, NEW.stale_services, NEW.stale_packages))
    EXECUTE FUNCTION queue_minion_ref();
CREATE TRIGGER match_changed AFTER UPDATE ON inventories FOR EACH ROW EXECUTE FUNCTION queue_minion_ref();
CREATE TRIGGER match_changed AFTER UPDATE ON minions FOR EACH ROW WHEN (OLD.kernelrelease <> NEW.kernelrelease) EXECUTE FUNCTION queue_minion();
CREATE TRIGGER judge_overruled AFTER UPDATE OF own_security ON pending_updates FOR EACH ROW
    WHEN (OLD.own_security IS NOT NULL AND NEW.own_security IS NULL) EXECUTE FUNCTION queue_minion_ref();
