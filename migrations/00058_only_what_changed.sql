-- +goose Up

-- When the open event stream last brought anything, by the database's clock.
ALTER TABLE masters ADD COLUMN events_heard_at timestamptz;

-- When the last good run began that read everything, and when another was last called for.
ALTER TABLE pollers ADD COLUMN last_full_at timestamptz, ADD COLUMN full_wanted_at timestamptz;

-- The minions whose grains may have changed in the master's cache, for the next poll to read.
CREATE TABLE grain_notices (
    minion_ref bigint PRIMARY KEY REFERENCES minions ON DELETE CASCADE,
    noticed_at timestamptz NOT NULL
);

ALTER TABLE scans
    -- The minion's digest of the report that is stored, or empty if it must send a whole one.
    ADD COLUMN status_digest text NOT NULL DEFAULT '',
    -- When that report was asked for, and the grains in whose light it was read.
    ADD COLUMN reported_at timestamptz,
    ADD COLUMN report_grains text NOT NULL DEFAULT '',
    -- Its answer was large, so its next scan is a job of its own.
    ADD COLUMN alone boolean NOT NULL DEFAULT false;
ALTER TABLE scan_jobs ADD COLUMN alone boolean NOT NULL DEFAULT false;

-- A start no longer reads everything, and earlier migrations left columns for the next scan or poll to fill.
UPDATE scans SET due_at = least(due_at, now());
UPDATE tasks SET due_at = least(due_at, now()) WHERE kind IN ('poll.keys', 'poll.presence', 'poll.grains', 'poll.jobs');

-- Each minion's closed updates are read once, and not once for each that is added. Looking packages up in a jsonb
-- object takes as long under any plan, even one that a connection made while the table was almost empty.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION resume_returned_updates() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    back record;
BEGIN
    FOR back IN SELECT a.minion_ref, gone.* FROM (
            SELECT minion_ref, jsonb_object_agg(package, upgrade_id) AS upgrades FROM added WHERE until_at IS NULL GROUP BY 1) a
        CROSS JOIN LATERAL (
            SELECT DISTINCT ON (c.package) c.package, c.from_at,
                coalesce((SELECT nullif(severity, '') FROM ratings WHERE id = c.rating_id), c.earlier_severity) AS severity
            FROM pending_updates c
            WHERE c.minion_ref = a.minion_ref AND c.until_at IS NOT NULL AND CASE WHEN a.upgrades ? c.package THEN (
                SELECT n.installed = g.installed AND (n.installed <> '' OR n.candidate = g.candidate) FROM upgrades n, upgrades g
                WHERE n.id = (a.upgrades->>c.package)::integer AND g.id = c.upgrade_id) END
            ORDER BY c.package, c.until_at DESC) gone
    LOOP
        UPDATE pending_updates u SET returned_at = u.from_at, from_at = back.from_at, earlier_severity = back.severity
        WHERE u.minion_ref = back.minion_ref AND u.package = back.package AND u.until_at IS NULL;
    END LOOP;
    RETURN NULL;
END $$;
-- +goose StatementEnd
