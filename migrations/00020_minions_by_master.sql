-- +goose Up

-- Pollers work on one master at a time, and would otherwise each read the minions of all.
CREATE INDEX minions_master ON minions (master, online);
