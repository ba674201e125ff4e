-- +goose Up

CREATE FUNCTION evidence_zone() RETURNS text LANGUAGE sql STABLE
    AS $$ SELECT coalesce((SELECT value->>'time_zone' FROM settings WHERE name = 'compliance.settings'), 'UTC') $$;

-- The zone in which its last day was given. For those that exist, the audit log knows.
ALTER TABLE exemptions ADD COLUMN time_zone text NOT NULL DEFAULT evidence_zone();
UPDATE exemptions x SET time_zone = coalesce((
    SELECT args->>'time_zone' FROM audit_log
    WHERE action = 'compliance.configure' AND settles IS NULL AND outcome = 'succeeded' AND at <= x.requested_at ORDER BY id DESC LIMIT 1), 'UTC');

-- Totals are no longer kept for each zone, and are worked out again.
DELETE FROM compliance_days;
