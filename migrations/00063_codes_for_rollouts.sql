-- +goose Up

-- hold_code says why a rollout waits, and hold only words it.
ALTER TABLE rollouts ADD COLUMN hold_code text NOT NULL DEFAULT '', DROP COLUMN awaits_reference;
UPDATE rollouts SET hold_code = coalesce((SELECT code FROM (VALUES
    ('soaking', 'The canary is soaking.'),
    ('canary_offline', 'A canary has gone offline%'),
    ('earlier_group', 'A minion of an earlier group is not settled.%'),
    ('no_free_slot', 'Waiting for a free slot.%'),
    ('window', 'Waiting for a maintenance window%'),
    ('no_window', 'No maintenance window will open%'),
    ('start_time', 'Waiting for its start time.'),
    ('checking_reference', 'Checking the change reference.'),
    ('canary_failed', 'A canary did not succeed%'),
    ('over_budget', 'More minions went wrong%'),
    ('paused_by_person', '% asked for it.'),
    ('cannot_send', 'Nothing was sent.%'),
    ('restored', 'The database was restored%'),
    ('approval_ended', 'Its standing approval has ended.%'),
    ('rule_edited', 'The plan is outside its standing approval. It was made before%'),
    ('outside_approval', 'The plan is outside its standing approval. It %minion%'),
    ('other_paused', 'Rollout % of the same recurring rollout is paused%'),
    ('not_confirmed', 'Saltern could not confirm%'),
    ('release_not_planned', 'Holds have reached their end%'),
    ('all_unrated', 'Nothing was installed: no fix%'),
    ('all_unclassified', 'Nothing was installed: no pending%'),
    ('all_too_new', 'Nothing was installed: the updates%'),
    ('all_excluded', 'Exclusions left nothing%')) known(code, pattern) WHERE hold LIKE pattern LIMIT 1), 'unrecorded')
WHERE hold <> '';

UPDATE tasks SET kind = 'rollout.dispatch' WHERE kind = 'rollout.step';

-- milestone is set for a line that a rollout has only once, such as "started 2" for the second wave.
ALTER TABLE rollout_events ADD COLUMN milestone text;
UPDATE rollout_events SET milestone = CASE WHEN text LIKE '% started.' THEN 'started ' ELSE 'rebooting ' END || coalesce(substring(text FROM '\d+'), '0')
WHERE text ~ '^(Canary|Wave \d+) (started|began to reboot)\.$';

-- cause says why nothing was planned for an opening, and told is now the cause that people last heard of.
ALTER TABLE recurrence_results ADD COLUMN cause text NOT NULL DEFAULT '';
UPDATE recurrence_results SET cause = CASE WHEN rollout_id IS NULL THEN 'unrecorded' ELSE '' END, told = CASE WHEN told = '' THEN '' ELSE 'unrecorded' END
WHERE rollout_id IS NULL OR told <> '';

-- lease belongs to the attempt that is under way, until sending_until.
ALTER TABLE missed_reports ADD COLUMN lease uuid;

-- What a minion was busy with becomes a code, and a subject holds only names.
-- +goose StatementBegin
CREATE FUNCTION coded_reason(reason jsonb) RETURNS jsonb LANGUAGE sql RETURN CASE
    WHEN reason->>'subject' = 'which its grains do not give' THEN '{"code": "unknown_platform"}'
    WHEN reason->>'code' IN ('busy', 'busy_too_long', 'salt_refused', 'download_busy') THEN reason - 'subject' || CASE
        WHEN reason->>'subject' LIKE '%, which holds the package lock' THEN
            jsonb_build_object('busy_with', 'package_lock', 'subject', regexp_replace(reason->>'subject', '^\d\S*( minutes)? for |, which holds the package lock$', '', 'g'))
        WHEN reason->>'subject' LIKE '%another run on the minion' THEN '{"busy_with": "another_run"}'
        WHEN reason->>'subject' LIKE '%such as a highstate' THEN '{"busy_with": "state_run"}'
        ELSE '{"busy_with": "other_work"}' END
    ELSE reason END;
-- +goose StatementEnd
UPDATE rollout_minions SET reasons = (SELECT jsonb_agg(coded_reason(reason) ORDER BY place) FROM jsonb_array_elements(reasons) WITH ORDINALITY AS listed(reason, place))
WHERE reasons @? '$[*].code ? (@ like_regex "^(busy|busy_too_long|salt_refused|untested_platform)$")';
UPDATE rollout_minions SET download = jsonb_set(download, '{why}', coded_reason(download->'why')) WHERE download->'why'->>'code' = 'download_busy';
DROP FUNCTION coded_reason;
