-- +goose Up

-- The grains that a group's search mentions, and that the minion has stopped reporting in whole
-- or in part, as they last were. Groups go by these, so that a gap in the grains lifts no rule.
ALTER TABLE minion_grains ADD COLUMN missing jsonb;
CREATE INDEX minion_grains_missing ON minion_grains (minion_ref) WHERE missing IS NOT NULL;

-- +goose StatementBegin
CREATE FUNCTION mentions_grain(search text, name text) RETURNS boolean LANGUAGE sql IMMUTABLE AS $$
    SELECT position(lower(name) IN lower(search)) > 0
$$;

-- The later value, with whatever the earlier one had and it lacks. No search looks deeper than 16 levels.
CREATE FUNCTION with_gaps_filled(earlier jsonb, later jsonb, depth integer) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF jsonb_typeof(earlier) = 'object' AND jsonb_typeof(later) = 'object' AND depth < 16 THEN
        RETURN later || (SELECT coalesce(jsonb_object_agg(key, with_gaps_filled(value, later->key, depth + 1)), '{}') FROM jsonb_each(earlier));
    END IF;
    RETURN coalesce(later, earlier);
END $$;

CREATE FUNCTION keep_missing_grains() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    searches text := (SELECT string_agg(search, ' ') FROM groups WHERE deleted_at IS NULL AND search <> '');
BEGIN
    NEW.missing := (SELECT jsonb_object_agg(key, filled) FROM (
        SELECT key, with_gaps_filled(value, NEW.grains->key, 1) AS filled FROM jsonb_each(OLD.grains || coalesce(OLD.missing, '{}'))
        WHERE searches IS NOT NULL AND mentions_grain(searches, key)) kept WHERE filled IS DISTINCT FROM NEW.grains->key);
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER keep_missing BEFORE UPDATE OF grains ON minion_grains FOR EACH ROW EXECUTE FUNCTION keep_missing_grains();
