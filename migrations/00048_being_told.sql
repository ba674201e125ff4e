-- +goose Up

-- Without groups, a destination hears of the whole fleet.
ALTER TABLE notify_destinations ADD COLUMN group_ids bigint[] NOT NULL DEFAULT '{}', ADD COLUMN digest boolean NOT NULL DEFAULT false;

-- People get digests and the new kinds. A program may not know them, so a generic webhook stays as it is.
UPDATE notify_destinations SET digest = true, kinds = ARRAY(
    SELECT kind FROM unnest('{approval_needed,planned,starting_soon,paused,finished,missed,overdue,scans_failing,master_unreachable,master_back,
        pending_keys,exemption_requested,exemption_decided,exemption_expiring,report_failed,new_vulnerabilities}'::text[]) WITH ORDINALITY known (kind, place)
    WHERE kind = ANY(kinds)
       OR kind = 'planned' AND kinds && '{approval_needed,starting_soon}'
       OR kind IN ('missed', 'overdue', 'scans_failing', 'master_unreachable', 'master_back') AND 'paused' = ANY(kinds)
    ORDER BY place)
WHERE channel <> 'webhook';

-- A held delivery waits for others of its kind. Once they are folded into a digest, that is sent in their place.
ALTER TABLE notify_deliveries ADD COLUMN held boolean NOT NULL DEFAULT false,
    ADD COLUMN folded_into uuid REFERENCES notify_deliveries ON DELETE CASCADE;
CREATE INDEX ON notify_deliveries (folded_into) WHERE folded_into IS NOT NULL;

-- Messages about minions that have yet to be shared out among the destinations that are limited to groups.
CREATE TABLE notify_unshared (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    message json NOT NULL
);

-- Trouble that was first seen at since. It is told once, and its row goes when it is over.
CREATE TABLE minion_alarms (
    kind       text NOT NULL CHECK (kind IN ('overdue', 'scans_failing')),
    minion_ref bigint NOT NULL,
    since      timestamptz NOT NULL,
    told       boolean NOT NULL,
    PRIMARY KEY (kind, minion_ref)
);
CREATE TABLE master_alarms (
    master text PRIMARY KEY,
    since  timestamptz NOT NULL,
    told   boolean NOT NULL DEFAULT false
);

-- The times that a rollout let go by, and that have been announced.
CREATE TABLE missed_starts (
    rollout_id bigint NOT NULL REFERENCES rollouts,
    due_at     timestamptz NOT NULL,
    PRIMARY KEY (rollout_id, due_at)
);
