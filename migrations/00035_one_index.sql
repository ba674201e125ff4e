-- +goose Up

-- Packages are totalled in memory, for the whole fleet as for a scope.
DROP TABLE package_totals;
ALTER TABLE scans DROP COLUMN tallied;
DELETE FROM tasks WHERE kind = 'fleet.keys_changed';

-- Standings are followed through the changes table, like every other index.
ALTER TABLE compliance_standings DROP COLUMN revision;
DROP SEQUENCE compliance_revisions;
-- +goose StatementBegin
CREATE FUNCTION note_standing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('standing', coalesce(NEW.minion_ref, OLD.minion_ref));
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER standings_noted AFTER INSERT OR DELETE ON compliance_standings FOR EACH ROW EXECUTE FUNCTION note_standing();
CREATE TRIGGER standings_changed AFTER UPDATE ON compliance_standings FOR EACH ROW
    WHEN ((OLD.state, OLD.os, OLD.groups, OLD.doubted, OLD.unfinished, OLD.vague, OLD.waiting_since, OLD.overdue, OLD.only_packages) IS DISTINCT FROM
          (NEW.state, NEW.os, NEW.groups, NEW.doubted, NEW.unfinished, NEW.vague, NEW.waiting_since, NEW.overdue, NEW.only_packages))
    EXECUTE FUNCTION note_standing();

-- An earlier release stored any date for the package lists. One far ahead would never count as old.
UPDATE scans SET lists_updated_at = NULL WHERE lists_updated_at > good_at + interval '24 hours';

-- Periods from before vagueness was recorded were all given 1, even if nothing was waiting.
UPDATE compliance_periods SET vague = 0 WHERE cause = 'up_to_date' AND vague <> 0;
