-- +goose Up

-- What the last few minutes' transactions changed, so that each process can
-- bring its in-memory indexes up to date before it answers from them.
CREATE TABLE changes (
    xid  xid8 NOT NULL DEFAULT pg_current_xact_id(),
    at   timestamptz NOT NULL DEFAULT now(),
    kind text NOT NULL,
    ref  bigint NOT NULL,
    -- For an inventory, the package versions that it lost and gained.
    gone integer[],
    came integer[]
);
CREATE INDEX changes_xid ON changes (xid);

-- The latest transaction whose changes were deleted. A reader who has not seen it starts again.
CREATE TABLE changes_pruned (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    xid      xid8 NOT NULL
);

-- The changes that were committed after the snapshot seen. The table is often
-- empty when this is planned, and large when it runs.
-- +goose StatementBegin
CREATE FUNCTION changes_since(seen pg_snapshot, kinds text[]) RETURNS SETOF changes
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT * FROM changes c
        WHERE c.xid >= pg_snapshot_xmax(seen) AND c.xid < pg_snapshot_xmax(pg_current_snapshot()) AND c.kind = ANY(kinds)
        UNION ALL SELECT * FROM changes c WHERE c.xid = ANY(ARRAY(SELECT pg_snapshot_xip(seen))) AND c.kind = ANY(kinds);
END $$;
-- +goose StatementEnd

-- +goose StatementBegin
CREATE FUNCTION note_minion() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('minion', coalesce(NEW.ref, OLD.ref));
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER minions_noted AFTER INSERT OR DELETE OR UPDATE OF master, id, bucket, key_seen_at, removed_at, online, last_seen_at,
    grains_current, grains_at, ip, os, os_family, osrelease, kernel, kernelrelease, virtual_type, num_cpus, mem_total_mb, saltversion
    ON minions FOR EACH ROW EXECUTE FUNCTION note_minion();

-- +goose StatementBegin
CREATE FUNCTION note_minion_part() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('minion', coalesce(NEW.minion_ref, OLD.minion_ref));
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER minion_grains_noted AFTER INSERT OR DELETE OR UPDATE ON minion_grains FOR EACH ROW EXECUTE FUNCTION note_minion_part();
CREATE TRIGGER scans_noted AFTER INSERT OR DELETE OR UPDATE OF outcome, attempted_at, failure_kind, failure_text, needs_setup, outdated,
    good_at, contract, pending_count, security_count, patching_needed, reboot_required, needs_attention, kept_back, held,
    oldest_pending_at, lists_updated_at, last_upgrade_at, refresh_error
    ON scans FOR EACH ROW EXECUTE FUNCTION note_minion_part();

-- A key whose minion has no row yet is noted with that row.
-- +goose StatementBegin
CREATE FUNCTION note_key() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    INSERT INTO changes (kind, ref) SELECT 'minion', m.ref FROM minions m
    WHERE m.id = coalesce(NEW.id, OLD.id) AND m.master = coalesce(NEW.master, OLD.master);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER minion_keys_noted AFTER INSERT OR DELETE OR UPDATE ON minion_keys FOR EACH ROW EXECUTE FUNCTION note_key();

-- +goose StatementBegin
CREATE FUNCTION note_table() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES (TG_TABLE_NAME, 0);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER pollers_noted AFTER INSERT OR DELETE OR UPDATE ON pollers FOR EACH STATEMENT EXECUTE FUNCTION note_table();
CREATE TRIGGER groups_noted AFTER INSERT OR DELETE OR UPDATE ON groups FOR EACH STATEMENT EXECUTE FUNCTION note_table();

-- +goose StatementBegin
CREATE FUNCTION note_members() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) SELECT DISTINCT 'members', group_id FROM written;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER group_members_inserted AFTER INSERT ON group_members REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_members();
CREATE TRIGGER group_members_updated AFTER UPDATE ON group_members REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_members();
CREATE TRIGGER group_members_deleted AFTER DELETE ON group_members REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_members();

-- Adding or deleting history changes nothing that is pending.
-- +goose StatementBegin
CREATE FUNCTION note_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) SELECT DISTINCT 'updates', minion_ref FROM written WHERE until_at IS NULL OR TG_OP = 'UPDATE';
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER pending_updates_inserted AFTER INSERT ON pending_updates REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_updates();
CREATE TRIGGER pending_updates_updated AFTER UPDATE ON pending_updates REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_updates();
CREATE TRIGGER pending_updates_deleted AFTER DELETE ON pending_updates REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_updates();

-- +goose StatementBegin
CREATE FUNCTION note_inventory() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO changes (kind, ref) VALUES ('new_inventory', NEW.minion_ref);
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO changes (kind, ref) VALUES ('lost_inventory', OLD.minion_ref);
    ELSE
        INSERT INTO changes (kind, ref, gone, came) VALUES ('inventory', NEW.minion_ref,
            ARRAY(SELECT unnest(OLD.versions) EXCEPT SELECT unnest(NEW.versions)),
            ARRAY(SELECT unnest(NEW.versions) EXCEPT SELECT unnest(OLD.versions)));
    END IF;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER inventories_noted AFTER INSERT OR DELETE OR UPDATE ON inventories FOR EACH ROW EXECUTE FUNCTION note_inventory();

-- Lets the list of keys be read a piece at a time.
CREATE INDEX minion_keys_id ON minion_keys (id, bucket, master);
-- Lets the list of jobs pass over the pollers' own, whose number grows with the fleet.
CREATE INDEX jobs_listed ON jobs (started_at, ref) WHERE origin <> 'routine';

-- Folding case once makes a search of every package much quicker.
ALTER TABLE package_versions ADD COLUMN searched text COLLATE "C" NOT NULL GENERATED ALWAYS AS (lower(name || E'\n' || source)) STORED;
ALTER TABLE upgrades ADD COLUMN searched text COLLATE "C" NOT NULL GENERATED ALWAYS AS (lower(name || E'\n' || source)) STORED;
