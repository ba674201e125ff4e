-- +goose Up

-- When a scan first showed it. Of those that are already here, it is only known that they exist now.
ALTER TABLE upgrades ADD COLUMN seen_at timestamptz NOT NULL DEFAULT now();
