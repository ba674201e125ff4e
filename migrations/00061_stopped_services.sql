-- +goose Up

-- Those of stale_services that a run has left down.
ALTER TABLE scans ADD COLUMN stopped_services text[] NOT NULL DEFAULT '{}';
