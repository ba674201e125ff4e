-- +goose Up

CREATE TABLE rollout_presets (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name     text NOT NULL,
    owner_id uuid NOT NULL REFERENCES users,
    scope    jsonb NOT NULL,
    options  jsonb NOT NULL
);
CREATE UNIQUE INDEX rollout_presets_name ON rollout_presets (lower(name));
