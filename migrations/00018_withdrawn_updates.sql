-- +goose Up

-- The update vanished while nothing was installed, so its end is no fix.
ALTER TABLE pending_updates ADD COLUMN withdrawn boolean NOT NULL DEFAULT false;

-- A site's own function does not say what is installed, so its updates are recognised by their candidate.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION resume_returned_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pending_updates u SET returned_at = u.from_at, from_at = back.from_at, earlier_severity = back.severity
    FROM (SELECT a.minion_ref, a.package, gone.from_at, gone.severity FROM added a CROSS JOIN LATERAL (
            SELECT c.from_at, coalesce(nullif(g.severity, ''), c.earlier_severity) AS severity
            FROM pending_updates c JOIN upgrades g ON g.id = c.upgrade_id
            WHERE c.minion_ref = a.minion_ref AND c.until_at IS NOT NULL AND c.package = a.package
              AND (SELECT n.installed = g.installed AND (n.installed <> '' OR n.candidate = g.candidate) FROM upgrades n WHERE n.id = a.upgrade_id)
            ORDER BY c.until_at DESC LIMIT 1) gone
          WHERE a.until_at IS NULL) back
    WHERE u.minion_ref = back.minion_ref AND u.package = back.package AND u.until_at IS NULL;
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE INDEX earlier_updates_upgrade ON earlier_updates (upgrade_id);
