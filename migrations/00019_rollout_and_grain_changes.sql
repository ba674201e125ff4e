-- +goose Up

-- Each process keeps in memory which minions each rollout has, and their statuses.
-- +goose StatementBegin
CREATE FUNCTION note_rollouts() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) SELECT DISTINCT 'rollout', rollout_id FROM written;
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER rollout_minions_inserted AFTER INSERT ON rollout_minions REFERENCING NEW TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_rollouts();
CREATE TRIGGER rollout_minions_deleted AFTER DELETE ON rollout_minions REFERENCING OLD TABLE AS written FOR EACH STATEMENT EXECUTE FUNCTION note_rollouts();

-- +goose StatementBegin
CREATE FUNCTION note_rollout() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('rollout', NEW.rollout_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER rollout_minions_updated AFTER UPDATE OF status ON rollout_minions
    FOR EACH ROW WHEN (OLD.status <> NEW.status) EXECUTE FUNCTION note_rollout();

-- Grains are noted apart, so that a scan does not make a search by grain read them again.
-- +goose StatementBegin
CREATE FUNCTION note_grains() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('grains', coalesce(NEW.minion_ref, OLD.minion_ref));
    RETURN NULL;
END $$;
-- +goose StatementEnd
DROP TRIGGER minion_grains_noted ON minion_grains;
CREATE TRIGGER minion_grains_noted AFTER INSERT OR DELETE OR UPDATE ON minion_grains FOR EACH ROW EXECUTE FUNCTION note_grains();
