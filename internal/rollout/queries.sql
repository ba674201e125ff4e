-- name: InsertRollout :one
INSERT INTO rollouts (status, created_by, acting_for, created_at, scope, options, name, follows, follows_as, rule)
VALUES ('planning', @created_by, @created_by, @created_at, @scope, @options, @name, @follows, @follows_as, @rule) RETURNING id;

-- name: InsertHosts :exec
INSERT INTO rollout_minions (rollout_id, minion_ref, status, stage) SELECT @rollout_id, unnest(@refs::bigint[]), 'planning', 'plan';

-- name: InsertUnsupported :exec
INSERT INTO rollout_minions (rollout_id, minion_ref, status, reasons)
SELECT @rollout_id, unnest(@refs::bigint[]), 'unsupported', '[{"code": "unsupported"}]';

-- name: Unsupported :many
SELECT minion_ref FROM scans WHERE minion_ref = ANY(@refs::bigint[]) AND outcome = 'unsupported' ORDER BY minion_ref;

-- name: FollowUps :many
SELECT r.id FROM rollouts r WHERE r.follows = @id::bigint
  AND EXISTS (SELECT FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref WHERE h.rollout_id = r.id AND m.id ~ ALL(@scope::text[]));

-- name: OpenFollowUps :many
-- A new dry run replaces a follow-up by a retry of it, which stands for the same work.
WITH RECURSIVE later AS (
    SELECT f.id, f.follows_as, f.finished_at FROM rollouts f WHERE f.follows = @id::bigint
    UNION ALL
    SELECT r.id, later.follows_as, r.finished_at FROM later JOIN rollouts r ON r.follows = later.id AND r.follows_as = 'retry')
SELECT l.id, l.follows_as FROM later l WHERE l.finished_at IS NULL
  AND EXISTS (SELECT FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref WHERE h.rollout_id = l.id AND m.id ~ ALL(@scope::text[]))
ORDER BY l.id;

-- name: WithRetries :many
WITH RECURSIVE attempts AS (
    SELECT @id::bigint AS id UNION ALL SELECT r.id FROM attempts JOIN rollouts r ON r.follows = attempts.id AND r.follows_as = 'retry')
SELECT id::bigint FROM attempts;

-- name: FirstWithHarm :one
-- The place, from 1, of the first of some rollouts that has a minion which it or a retry may have harmed. It is 0 if none has.
WITH RECURSIVE attempts AS (
    SELECT given.id::bigint AS id, given.place FROM unnest(@ids::bigint[]) WITH ORDINALITY given(id, place)
    UNION ALL SELECT r.id, attempts.place FROM attempts JOIN rollouts r ON r.follows = attempts.id AND r.follows_as = 'retry')
SELECT coalesce(min(a.place), 0)::integer FROM attempts a
WHERE EXISTS (SELECT FROM rollout_minions h WHERE h.rollout_id = a.id AND (h.status IN ('failed', 'unknown') OR h.undone_by IS NOT NULL));

-- name: MinionIDs :many
SELECT m.id FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref WHERE h.rollout_id = @rollout_id;

-- name: CountHosts :one
SELECT count(*) FROM rollout_minions WHERE rollout_id = @rollout_id;

-- name: PatchedSince :many
SELECT minion_ref, max(rollout_id)::bigint AS rollout_id FROM rollout_minions
WHERE minion_ref = ANY(@refs::bigint[]) AND rollout_id <> @id AND 'apply' = ANY(done) AND (finished_at IS NULL OR finished_at >= @since::timestamptz)
GROUP BY minion_ref;

-- name: Rollout :one
SELECT * FROM rollouts WHERE id = @id;

-- name: LockRollout :one
SELECT * FROM rollouts WHERE id = @id FOR NO KEY UPDATE;

-- name: LockAdmission :exec
-- Limits hold across rollouts, so only one of them at a time may start minions.
SELECT pg_advisory_xact_lock(hashtext('saltern.rollout.admission'));

-- name: SaveRollout :exec
UPDATE rollouts SET status = @status, hold = @hold, hold_code = @hold_code, hold_until = @hold_until, options = @options,
    change_reference = @change_reference, confirmed_by = @confirmed_by, confirmed_at = @confirmed_at, approved_by = @approved_by,
    approved_at = @approved_at, acting_for = @acting_for, acting_token = @acting_token, prechecked_for = @prechecked_for,
    finished_at = @finished_at, name = @name, declined_by = @declined_by, decline_reason = @decline_reason, rule = @rule
WHERE id = @id;

-- name: InsertEvent :exec
INSERT INTO rollout_events (rollout_id, at, username, text) VALUES (@rollout_id, @happened_at, @username, @text);

-- name: InsertEventOnce :exec
INSERT INTO rollout_events (rollout_id, at, username, text, milestone) SELECT @rollout_id, @happened_at, @username, @text, @milestone::text
WHERE NOT EXISTS (SELECT FROM rollout_events WHERE rollout_id = @rollout_id AND milestone = @milestone::text);

-- name: Events :many
SELECT at, username, text FROM rollout_events WHERE rollout_id = @rollout_id ORDER BY id;

-- name: AnyHostOpen :one
SELECT EXISTS (SELECT FROM rollout_minions WHERE rollout_id = @rollout_id AND status = ANY(@statuses::text[]));

-- name: SaveHost :batchexec
-- A null plan or result leaves the stored one alone.
UPDATE rollout_minions SET status = @status, reasons = @reasons, stage = @stage, sent = @sent, jid = @jid,
    silent_since = @silent_since, outcome = @outcome, wave = @wave, started_at = @started_at, finished_at = @finished_at,
    done = @done, hosts_control = @hosts_control, acknowledged = @acknowledged, plan = coalesce(sqlc.narg(plan), plan), other_changes = @other_changes,
    excluded = @excluded, contract = @contract, boot_id = @boot_id, fingerprint = @fingerprint, result = coalesce(sqlc.narg(result), result),
    shortfall = @shortfall, platform = @platform, busy_since = @busy_since, retry_at = @retry_at, download = @download, work = @work
WHERE rollout_id = @rollout_id AND minion_ref = @minion_ref;

-- name: GrantPasses :exec
UPDATE rollout_minions SET passed_at = @passed_at::timestamptz WHERE rollout_id = @rollout_id AND minion_ref = ANY(@refs::bigint[]);

-- name: VoidPasses :exec
UPDATE rollout_minions SET passed_at = NULL WHERE minion_ref = ANY(@refs::bigint[]) AND passed_at IS NOT NULL;

-- name: ApplyLocks :many
SELECT minion_ref, rollout_id FROM minion_locks WHERE purpose = 'apply';

-- name: OptionsOfLockHolders :many
SELECT id, options FROM rollouts WHERE id IN (SELECT rollout_id FROM minion_locks WHERE purpose = 'apply');

-- name: GrainValues :many
SELECT minion_ref, coalesce(grains #>> @path::text[], missing #>> @path::text[], '')::text AS value FROM minion_grains WHERE minion_ref = ANY(@refs::bigint[]);

-- name: ControlHosts :many
-- A minion runs the master if it is its own master, and either if it goes by one of the names given.
SELECT minion_ref FROM minion_grains g JOIN minions m ON m.ref = g.minion_ref
CROSS JOIN LATERAL (SELECT ARRAY[lower(m.id), lower(grains->>'fqdn'), lower(grains->>'host'), lower(grains->>'nodename'), nullif(m.ip, '')] AS names) own
WHERE minion_ref = ANY(@refs::bigint[])
  AND (own.names && @names::text[] OR lower(grains->>'master') = ANY(own.names || ARRAY['localhost', '127.0.0.1', '::1']));

-- name: AnyInGroups :one
-- A minion whose grains were never read may be in any group that has a search.
SELECT (EXISTS (SELECT FROM group_members WHERE until_at IS NULL AND group_id = ANY(@group_ids::bigint[]) AND minion_ref = ANY(@refs::bigint[]))
    OR EXISTS (SELECT FROM groups WHERE id = ANY(@group_ids::bigint[]) AND search <> '')
    AND EXISTS (SELECT unnest(@refs::bigint[]) EXCEPT SELECT minion_ref FROM minion_grains))::boolean;

-- name: Unplaced :many
-- Those whose grains were never read, if any group has a search.
SELECT ref::bigint FROM unnest(@refs::bigint[]) ref
WHERE NOT EXISTS (SELECT FROM minion_grains WHERE minion_ref = ref) AND EXISTS (SELECT FROM groups WHERE deleted_at IS NULL AND search <> '');

-- name: CountGroups :one
SELECT count(*) FROM groups WHERE deleted_at IS NULL AND id = ANY(@ids::bigint[]);

-- name: InsertJob :exec
INSERT INTO rollout_jobs (jid, rollout_id, master, stage, audit_id, sent_at, probed_at, awaited)
VALUES (@jid, @rollout_id, @master, @stage, @audit_id, @sent_at, @sent_at, @awaited);

-- name: Job :one
SELECT * FROM rollout_jobs WHERE jid = @jid;

-- name: MarkProbed :exec
-- It leaves a job that was hastened while it was being probed.
UPDATE rollout_jobs SET probed_at = @probed_at WHERE jid = @jid AND probed_at = @last_probed_at;

-- name: TallyJob :one
UPDATE rollout_jobs SET succeeded = succeeded + @succeeded, failed = failed + @failed, unknown = unknown + @unknown
WHERE jid = @jid RETURNING *;

-- name: Summaries :many
-- The subquery hides how many ids there are, so that one plan is kept for all.
SELECT sqlc.embed(r), (SELECT username FROM users WHERE id = r.created_by)::text AS creator,
       coalesce((SELECT username FROM users WHERE id = r.confirmed_by), '')::text AS confirmer,
       coalesce((SELECT username FROM users WHERE id = r.approved_by), '')::text AS approver
FROM rollouts r WHERE r.id = ANY((SELECT @ids::bigint[])::bigint[]) ORDER BY r.id DESC;

-- name: HastenProbes :many
-- The jobs that a minion has yet to answer, or whose reboot it has yet to prove.
UPDATE rollout_jobs SET probed_at = least(probed_at, sent_at) - @lead::interval WHERE jid IN (
    SELECT h.jid FROM minions m JOIN rollout_minions h ON h.minion_ref = m.ref WHERE m.master = @master AND m.id = @id AND h.sent)
RETURNING jid;

-- name: OwnUpdates :many
-- Each is as its minion rates it.
SELECT u.minion_ref, u.package, u.state, coalesce(u.own_security, u.security)::text AS security, g.source, g.candidate, g.scheme, g.replaced_by,
       coalesce(u.rating_id, 0)::integer AS rating_id, coalesce((SELECT severity FROM ratings WHERE id = u.rating_id), '')::text AS severity
FROM pending_updates u JOIN upgrades g ON g.id = u.upgrade_id WHERE u.minion_ref = ANY(@refs::bigint[]) AND u.until_at IS NULL;

-- name: Ratings :many
SELECT r.id, r.severity, r.advisories, r.cves, ARRAY(SELECT cve FROM exploited_cves WHERE cve = ANY(r.cves))::text[] AS exploited
FROM ratings r WHERE r.id = ANY(@ids::integer[]);

-- name: Contracts :many
SELECT minion_ref, contract FROM scans WHERE minion_ref = ANY(@refs::bigint[]);

-- name: InsertCVESets :exec
INSERT INTO cve_sets (digest, cves) SELECT unnest(@digests::text[]), unnest(@sets::text[])::jsonb ON CONFLICT DO NOTHING;

-- name: CVESets :many
SELECT id, cves FROM cve_sets WHERE id = ANY(@ids::integer[]);

-- name: SaveCVEs :batchexec
UPDATE rollout_minions SET cve_sets = @cve_sets, cves_known = @cves_known WHERE rollout_id = @rollout_id AND minion_ref = @minion_ref;

-- name: PlannedCVEs :many
SELECT minion_ref, cve_sets, cves_known FROM rollout_minions
WHERE rollout_id = @rollout_id AND minion_ref = ANY(@refs::bigint[]) AND (cves_known OR cve_sets IS NOT NULL);

-- name: Platforms :many
-- A minion that lacks any of the grains has no row.
SELECT minion_ref, concat_ws(' ', grains->>'os', grains->>'osrelease', grains->>'osarch')::text AS platform FROM minion_grains
WHERE minion_ref = ANY(@refs::bigint[]) AND grains->>'os' <> '' AND grains->>'osrelease' <> '' AND grains->>'osarch' <> '';

-- name: InsertTestedSet :exec
INSERT INTO tested_sets (digest, versions) VALUES (@digest, @versions) ON CONFLICT DO NOTHING;

-- name: TestedSet :one
SELECT versions FROM tested_sets WHERE digest = @digest;

-- name: CountDownloads :one
SELECT count(*) FROM rollout_minions WHERE stage = 'download';

-- name: SeenBy :many
SELECT DISTINCT name, candidate FROM upgrades WHERE name = ANY(@names::text[]) AND seen_at <= @seen_at;

-- name: WaitingSince :many
-- The minions that had an update at a time, each with those of them that it still has.
SELECT minion_ref, coalesce(array_agg(package) FILTER (WHERE until_at IS NULL), '{}')::text[] AS packages FROM pending_updates
WHERE minion_ref = ANY(@refs::bigint[]) AND from_at <= @since AND (until_at IS NULL OR until_at > @since) GROUP BY minion_ref;

-- name: MarkUndone :exec
UPDATE rollout_minions SET undone_by = @undone_by::bigint WHERE rollout_id = @rollout_id AND minion_ref = ANY(@refs::bigint[]);
