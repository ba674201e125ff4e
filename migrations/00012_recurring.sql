-- +goose Up

CREATE TABLE recurrences (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name        text NOT NULL,
    search      text NOT NULL,
    scope       jsonb NOT NULL,
    window_id   bigint NOT NULL REFERENCES windows,
    lead_hours  integer NOT NULL,
    owner_id    uuid NOT NULL REFERENCES users,
    -- A person pauses it. It stops by itself, and says why.
    state       text NOT NULL CHECK (state IN ('active', 'paused', 'stopped')),
    stop_reason text NOT NULL DEFAULT '',
    -- Counts changes, so that a plan made from an older reading is not kept.
    revision    integer NOT NULL DEFAULT 0,
    -- An opening that ends after this, and gets no result, was missed.
    watched_at  timestamptz NOT NULL
);
-- Names are each owner's own, because a clash would reveal a hidden one.
CREATE UNIQUE INDEX recurrences_name ON recurrences (owner_id, lower(name));

-- What became of each opening. The key allows one rollout for it, even if the window's hours are edited.
CREATE TABLE recurrence_results (
    recurrence_id bigint NOT NULL REFERENCES recurrences ON DELETE CASCADE,
    day           date NOT NULL,
    opens_at      timestamptz NOT NULL,
    at            timestamptz NOT NULL,
    rollout_id    bigint REFERENCES rollouts,
    -- It names no minion.
    message       text NOT NULL,
    PRIMARY KEY (recurrence_id, day)
);
