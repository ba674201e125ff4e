-- +goose Up

-- follows is the rollout that this one was planned from. A declined rollout's status is 'cancelled'.
ALTER TABLE rollouts ADD COLUMN name text NOT NULL DEFAULT '',
    ADD COLUMN follows bigint REFERENCES rollouts, ADD COLUMN follows_as text NOT NULL DEFAULT '' CHECK (follows_as IN ('', 'retry', 'reboots')),
    ADD COLUMN declined_by text NOT NULL DEFAULT '', ADD COLUMN decline_reason text NOT NULL DEFAULT '';
CREATE INDEX rollouts_follows ON rollouts (follows) WHERE follows IS NOT NULL;

-- Until now, only the timeline knew these.
UPDATE rollouts r SET follows = old.id, follows_as = CASE WHEN e.text LIKE 'Planned again %' THEN 'retry' ELSE 'reboots' END
FROM rollout_events e JOIN rollouts old ON old.id::text = substring(e.text FROM '^Planned (?:again what|the reboots that) rollout (\d+) left')
WHERE e.rollout_id = r.id;
UPDATE rollouts r SET declined_by = e.username, decline_reason = substr(e.text, length('Declined: ') + 1)
FROM rollout_events e WHERE e.rollout_id = r.id AND r.status = 'cancelled' AND e.text LIKE 'Declined: %';
UPDATE rollouts r SET name = c.name FROM recurrence_results result JOIN recurrences c ON c.id = result.recurrence_id WHERE result.rollout_id = r.id;

ALTER TABLE rollout_minions DROP CONSTRAINT rollout_minions_status_check,
    ADD CONSTRAINT rollout_minions_status_check CHECK (status IN ('planning', 'planned', 'up_to_date', 'excluded', 'unclassified', 'unsupported',
        'plan_failed', 'waiting', 'applying', 'rebooting', 'succeeded', 'incomplete', 'failed', 'unknown', 'skipped'));

-- The zone that a freeze was entered in, if that is known.
ALTER TABLE freezes ADD COLUMN zone text NOT NULL DEFAULT '';

ALTER TABLE exemptions ADD COLUMN end_reason text NOT NULL DEFAULT '';
-- Whoever hears of a request hears how it went.
UPDATE notify_destinations SET kinds = array_append(kinds, 'exemption_decided') WHERE 'exemption_requested' = ANY(kinds);
