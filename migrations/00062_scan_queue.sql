-- +goose Up

-- queue is the minion's master, which never changes. With it in the index, a batch neither sorts all that are due nor steps over other masters' minions.
ALTER TABLE scans ADD COLUMN queue text;
UPDATE scans SET queue = m.master FROM minions m WHERE m.ref = minion_ref;

-- +goose StatementBegin
CREATE FUNCTION choose_scan_queue() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    SELECT master INTO NEW.queue FROM minions WHERE ref = NEW.minion_ref;
    RETURN NEW;
END $$;
-- +goose StatementEnd
CREATE TRIGGER scans_queued BEFORE INSERT ON scans FOR EACH ROW EXECUTE FUNCTION choose_scan_queue();

ALTER TABLE scans ALTER COLUMN queue SET NOT NULL;
DROP INDEX scans_due;
CREATE INDEX scans_due ON scans (queue, requested DESC, due_at, minion_ref) WHERE due_at IS NOT NULL;

CREATE INDEX scans_release ON scans (release);
