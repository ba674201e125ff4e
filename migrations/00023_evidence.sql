-- +goose Up

-- source says whether the vendor's fixes reach the minion, as a clean.Source.
-- withheld_count is how many of its held updates are, or may be, security ones.
-- setup_at is when it was last sent the formula's modules.
ALTER TABLE scans ADD COLUMN source jsonb NOT NULL DEFAULT '{}', ADD COLUMN repositories text[] NOT NULL DEFAULT '{}',
    ADD COLUMN withheld_count integer NOT NULL DEFAULT 0, ADD COLUMN setup_at timestamptz;

-- What withholds a held update and where that is set, and the package of another name that replaces this one.
ALTER TABLE upgrades ADD COLUMN withheld_by text NOT NULL DEFAULT '', ADD COLUMN withheld_in text NOT NULL DEFAULT '',
    ADD COLUMN replaced_by text NOT NULL DEFAULT '';

-- An admin's statement that a repository carries the vendor's fixes for a group.
CREATE TABLE mirrors (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    group_id   bigint NOT NULL REFERENCES groups,
    repository text NOT NULL,
    -- It does so past the release's end of life.
    extended   boolean NOT NULL,
    reason     text NOT NULL,
    created_by text NOT NULL,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE UNIQUE INDEX mirrors_open ON mirrors (group_id, repository) WHERE until_at IS NULL;

-- A statement holds for a member only while it has that repository.
CREATE VIEW scan_sources AS
SELECT s.minion_ref, (s.source || coalesce((
    SELECT jsonb_build_object('mirrored', true, 'extended', bool_or(r.extended)) FROM mirrors r
    WHERE r.until_at IS NULL AND r.repository = ANY(s.repositories)
      AND EXISTS (SELECT FROM group_members gm WHERE gm.group_id = r.group_id AND gm.minion_ref = s.minion_ref AND gm.until_at IS NULL)
    HAVING count(*) > 0), '{}'))::jsonb AS source
FROM scans s;

-- +goose StatementBegin
CREATE FUNCTION note_mirror() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    WITH members AS (SELECT minion_ref FROM group_members WHERE group_id = NEW.group_id AND until_at IS NULL),
    noted AS (INSERT INTO changes (kind, ref) SELECT 'minion', minion_ref FROM members)
    INSERT INTO compliance_queue SELECT minion_ref FROM members;
    RETURN NULL;
END $$;

CREATE FUNCTION note_mirrored_members() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) SELECT DISTINCT 'minion', minion_ref FROM written
    WHERE group_id IN (SELECT group_id FROM mirrors WHERE until_at IS NULL);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER mirrors_noted AFTER INSERT OR UPDATE ON mirrors FOR EACH ROW EXECUTE FUNCTION note_mirror();
CREATE TRIGGER mirrored_members_inserted AFTER INSERT ON group_members REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION note_mirrored_members();
CREATE TRIGGER mirrored_members_updated AFTER UPDATE ON group_members REFERENCING NEW TABLE AS written
    FOR EACH STATEMENT EXECUTE FUNCTION note_mirrored_members();

CREATE TRIGGER scans_evidence_noted AFTER UPDATE ON scans FOR EACH ROW
    WHEN ((OLD.source, OLD.repositories, OLD.withheld_count, OLD.half_configured) IS DISTINCT FROM
          (NEW.source, NEW.repositories, NEW.withheld_count, NEW.half_configured)) EXECUTE FUNCTION note_minion_part();
CREATE TRIGGER judge_source AFTER UPDATE ON scans FOR EACH ROW
    WHEN ((OLD.source, OLD.repositories) IS DISTINCT FROM (NEW.source, NEW.repositories)) EXECUTE FUNCTION queue_minion_ref();

-- No stored scan has looked for hidden fixes.
UPDATE scans SET source = '{"fault": "old_formula"}' WHERE contract > 0;
UPDATE scans s SET withheld_count = held.count FROM (
    SELECT minion_ref, count(*) FROM pending_updates WHERE until_at IS NULL AND state = 'held' AND security <> 'no' GROUP BY 1) held
WHERE held.minion_ref = s.minion_ref;
-- needs_attention follows from the other columns.
DROP TRIGGER scans_noted ON scans;
ALTER TABLE scans DROP COLUMN needs_attention;
CREATE TRIGGER scans_noted AFTER INSERT OR DELETE OR UPDATE OF outcome, attempted_at, failure_kind, failure_text, needs_setup, outdated,
    good_at, contract, pending_count, security_count, patching_needed, reboot_required, kept_back, held,
    oldest_pending_at, lists_updated_at, last_upgrade_at, refresh_error
    ON scans FOR EACH ROW EXECUTE FUNCTION note_minion_part();

-- shortfall is what the minion lacks of the rollout's scope, as a rollout.Shortfall.
-- A minion that was busy has been so since busy_since, and is tried again at retry_at.
ALTER TABLE rollout_minions ADD COLUMN shortfall jsonb, ADD COLUMN busy_since timestamptz, ADD COLUMN retry_at timestamptz,
    DROP CONSTRAINT rollout_minions_status_check,
    ADD CONSTRAINT rollout_minions_status_check CHECK (status IN ('planning', 'planned', 'up_to_date', 'excluded', 'unclassified',
        'plan_failed', 'waiting', 'applying', 'rebooting', 'succeeded', 'incomplete', 'failed', 'unknown', 'skipped'));

-- Open plans were made to add no package. What that kept back must not pass for published since.
UPDATE rollout_minions h SET shortfall = (
    SELECT jsonb_build_object('left', jsonb_agg(jsonb_build_object('package', package, 'why', 'kept_back') ORDER BY package))
    FROM scans s, unnest(s.kept_back) package
    WHERE s.minion_ref = h.minion_ref AND coalesce(r.scope->'packages' ? package, true) HAVING count(*) > 0)
FROM rollouts r
WHERE r.id = h.rollout_id AND h.status IN ('planned', 'waiting', 'applying') AND NOT r.scope ? 'reboot_only' AND NOT r.scope ? 'full_upgrade';
-- A site's own state may now come from another environment than its dry run did.
UPDATE rollout_minions SET passed_at = NULL WHERE passed_at IS NOT NULL AND NOT pinned;
