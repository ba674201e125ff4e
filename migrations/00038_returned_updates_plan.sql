-- +goose Up

-- A connection keeps this function's plan, and may have made it while the table was almost empty. As one
-- UPDATE, such a plan read every open update for each batch, and could take seconds. A loop leaves it no such choice.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION resume_returned_updates() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    back record;
BEGIN
    FOR back IN SELECT a.minion_ref, a.package, gone.from_at, gone.severity FROM added a CROSS JOIN LATERAL (
            SELECT c.from_at, coalesce((SELECT nullif(severity, '') FROM ratings WHERE id = c.rating_id), c.earlier_severity) AS severity
            FROM pending_updates c JOIN upgrades g ON g.id = c.upgrade_id
            WHERE c.minion_ref = a.minion_ref AND c.until_at IS NOT NULL AND c.package = a.package
              AND (SELECT n.installed = g.installed AND (n.installed <> '' OR n.candidate = g.candidate) FROM upgrades n WHERE n.id = a.upgrade_id)
            ORDER BY c.until_at DESC LIMIT 1) gone
          WHERE a.until_at IS NULL
    LOOP
        UPDATE pending_updates u SET returned_at = u.from_at, from_at = back.from_at, earlier_severity = back.severity
        WHERE u.minion_ref = back.minion_ref AND u.package = back.package AND u.until_at IS NULL;
    END LOOP;
    RETURN NULL;
END $$;
-- +goose StatementEnd
