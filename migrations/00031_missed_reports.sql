-- +goose Up

-- A regular report that is not known to have reached all of its schedule's recipients.
CREATE TABLE missed_reports (
    schedule_id   bigint NOT NULL REFERENCES report_schedules ON DELETE CASCADE,
    day           date NOT NULL,
    reached       text[] NOT NULL DEFAULT '{}',
    reason        text NOT NULL DEFAULT '',
    -- Set while an attempt is under way.
    sending_until timestamptz,
    PRIMARY KEY (schedule_id, day)
);
