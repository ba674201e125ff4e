-- +goose Up

-- reasons are a list of rollout.Reason. done are the stages whose effect on the minion stands.
-- outcome is the status that it takes once it is undrained.
ALTER TABLE rollout_minions ADD COLUMN reasons jsonb NOT NULL DEFAULT '[]', ADD COLUMN done text[] NOT NULL DEFAULT '{}';
ALTER TABLE rollout_minions RENAME COLUMN ending TO outcome;

-- Takes the known sentences out of a message. A pattern's groups are the subject and the detail, and what is left stays as it was said.
-- +goose StatementBegin
CREATE FUNCTION reasons_in(message text, implied text[]) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    known record;
    parts text[];
    leading_reasons jsonb := '[]';
    trailing_reasons jsonb := '[]';
    reason jsonb;
BEGIN
    FOR known IN SELECT * FROM (VALUES
        ('configs_kept', true, '(?:^|\n)Local configuration files were kept in place of new versions: ([^\n]*)\.(?=\n|$)'),
        ('configs_replaced', true, '(?:^|\n)rpm set these local configuration files aside as \.rpmsave: ([^\n]*)\.(?=\n|$)'),
        ('busy', true, '(?:^|\n)Waiting for ([^\n]*)\.$'),
        ('settled', false, '^Settled by ([^:\n]*): ([^\n]*)'),
        ('removed', false, '^Removed from the plan by (.*)\.$'),
        ('cancelled', false, '^The rollout was cancelled before its turn\.'),
        ('declined', false, '^The rollout was declined before its turn\.'),
        ('undrain_failed', true, '() ?It could not be undrained\. ?(.*)$'),
        ('recheck_failed', false, '^The plan could not be rechecked\.'),
        ('plan_outdated', false, '^Plan outdated[.;]'),
        ('will_be_skipped', false, '^it will be skipped\.'),
        ('drain_failed', false, '^The drain failed\.'),
        ('health_failed', false, '^The health check did not pass\.'),
        ('not_rebooted', false, '^It was patched, but not rebooted; a reboot-only rollout can finish it\.'),
        ('no_answer', false, '^The minion did not answer\.'),
        ('no_dry_run_result', false, '^()No result of the dry run arrived\. ?(.*)$'),
        ('lacks_modules', false, '^()The minion lacks Saltern''s modules(?:; use Set up on the Patching page|\. Retry once Patching shows it as set up)\. ?(.*)$'),
        ('not_sent', false, '^()Nothing was sent\. ?(.*)$'),
        ('minion_refused', false, '^()The minion refused the run and changed nothing\. ?(.*)$'),
        ('no_result', false, '^No result of the (\w+) arrived, so it may or may not have run\. It will not be sent again\. ?(.*)$'),
        ('not_read_back', false, '^Salt reported success, but the minion''s state could not be read back\.'),
        ('reboot_timeout', false, '^It has not come back with a new boot id in (\d+ minutes)\. The reboot will not be sent again\.'),
        ('backup_mid_turn', false, '^It was being worked on when the backup was made, and is sent nothing more\.'),
        ('key_changed', false, '^The key of (\S+) changed after the dry run\. \[key_changed\]'),
        ('not_checked', false, '^Could not check that nothing is running on (\S+)\. \[run_in_progress\]'),
        ('run_in_progress', false, '^A state run or a package transaction is in progress on (\S+)\. \[run_in_progress\]'),
        ('groups_unknown', false, '^The grains of (\S+) have not been read, so a freeze or an exclusion may bind it unseen\. \[groups_unknown\]'),
        ('exclusion_added', false, '^A package exclusion was added for (\S+) after the dry run\. \[exclusion_added\]'),
        ('exclusion_added', false, '^An exclusion that was added after the dry run covers part of the plan for (\S+)\. \[exclusion_added\]')
    ) AS sentences (code, trails, pattern) LOOP
        parts := regexp_match(message, '(' || known.pattern || ')');
        CONTINUE WHEN parts IS NULL;
        message := btrim(regexp_replace(message, known.pattern, ''), E' \n');
        implied := array_remove(implied, known.code);
        reason := jsonb_strip_nulls(jsonb_build_object('code', known.code, 'subject', nullif(parts[2], ''), 'detail', nullif(parts[3], '')));
        IF known.trails THEN
            trailing_reasons := trailing_reasons || reason;
        ELSE
            leading_reasons := leading_reasons || reason;
        END IF;
    END LOOP;
    IF message <> '' THEN
        leading_reasons := leading_reasons || jsonb_build_object('code', 'reported', 'detail', message);
    END IF;
    RETURN leading_reasons || trailing_reasons || (SELECT coalesce(jsonb_agg(jsonb_build_object('code', code)), '[]') FROM unnest(implied) code);
END $$;
-- +goose StatementEnd

UPDATE rollout_minions SET
    done = array_remove(ARRAY[CASE WHEN drained THEN 'drain' END, CASE WHEN applied THEN 'apply' END, CASE WHEN rebooted THEN 'reboot' END], NULL),
    outcome = CASE WHEN stage = 'undrain' AND outcome = '' THEN 'succeeded' ELSE outcome END,
    -- A later message could replace the one that a flag was set with.
    reasons = CASE WHEN message = '' AND NOT outdated AND NOT unhealthy THEN '[]' ELSE reasons_in(message,
        array_remove(ARRAY[CASE WHEN outdated THEN 'plan_outdated' END, CASE WHEN unhealthy THEN 'health_failed' END], NULL)) END;

DROP FUNCTION reasons_in;
ALTER TABLE rollout_minions DROP COLUMN message, DROP COLUMN dropped, DROP COLUMN cancelled, DROP COLUMN applied, DROP COLUMN outdated,
    DROP COLUMN drained, DROP COLUMN unhealthy, DROP COLUMN rebooted;
