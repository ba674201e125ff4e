-- +goose Up

CREATE TABLE notify_destinations (
    id       uuid PRIMARY KEY,
    name     text NOT NULL UNIQUE,
    channel  text NOT NULL CHECK (channel IN ('mail', 'webhook', 'slack')),
    kinds    text[] NOT NULL,
    -- What may be shown again and audited is kept apart from what may not.
    settings jsonb NOT NULL,
    secrets  jsonb NOT NULL
);

-- One message to one destination. It waits for as long as it has a due_at.
CREATE TABLE notify_deliveries (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    destination uuid NOT NULL REFERENCES notify_destinations ON DELETE CASCADE,
    kind        text NOT NULL,
    title       text NOT NULL,
    body        text NOT NULL,
    path        text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at      timestamptz DEFAULT now(),
    attempts    integer NOT NULL DEFAULT 0,
    -- Why the latest attempt failed.
    error       text NOT NULL DEFAULT ''
);
CREATE INDEX ON notify_deliveries (destination, due_at);
CREATE INDEX ON notify_deliveries (created_at);
