-- +goose Up

-- A compliance report that is mailed each week or month. With no group it is about everyone.
CREATE TABLE report_schedules (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    group_id     bigint REFERENCES groups,
    cadence      text NOT NULL CHECK (cadence IN ('weekly', 'monthly')),
    format       text NOT NULL,
    recipients   text[] NOT NULL,
    destination  uuid REFERENCES notify_destinations ON DELETE SET NULL,
    -- Whose permissions it is made with: the last person to save it.
    owner_id     uuid NOT NULL REFERENCES users,
    -- Empty while it is active.
    stop_reason  text NOT NULL DEFAULT '',
    -- The day that the next report is about. It moves on before that report is sent.
    next_day     date NOT NULL,
    -- How often that report has failed before it could have reached anyone, and when it is tried again.
    attempts     integer NOT NULL DEFAULT 0,
    retry_at     timestamptz,
    last_at      timestamptz,
    last_outcome text NOT NULL DEFAULT '',
    last_message text NOT NULL DEFAULT '',
    revision     bigint NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX report_schedules_name ON report_schedules (lower(name));
