-- +goose Up

-- Scans are taken in this order, so that a batch need not sort all that are due.
DROP INDEX scans_due;
CREATE INDEX scans_due ON scans (requested DESC, due_at, minion_ref) WHERE due_at IS NOT NULL;

CREATE INDEX scans_release ON scans (release);
