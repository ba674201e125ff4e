-- name: InsertJob :one
INSERT INTO jobs (master, jid, origin, client, fun, target, target_type, args, kwargs, username, dry_run, confidential,
                  started_at, confirmation, audit_id, look_at, probe_at, sender)
VALUES (@master, @jid, @origin, @client, @fun, @target, @target_type, @args, @kwargs, @username, @dry_run, @confidential,
        @started_at, @confirmation, @audit_id, @look_at, @probe_at, @sender)
ON CONFLICT DO NOTHING RETURNING *;

-- name: FindJob :one
SELECT * FROM jobs WHERE master = @master AND jid = @jid;

-- name: LockJob :one
SELECT * FROM jobs WHERE ref = @ref FOR NO KEY UPDATE;

-- name: JobOfConfirmation :one
SELECT jid FROM jobs WHERE confirmation = @confirmation;

-- name: Describe :exec
UPDATE jobs SET fun = @fun, target = @target, target_type = @target_type, args = @args, kwargs = @kwargs,
    username = @username, dry_run = @dry_run, confidential = confidential OR @confidential::boolean
WHERE ref = @ref;

-- name: Plan :exec
UPDATE jobs SET looked_at = @looked_at, look_at = @look_at, probed_at = @probed_at, probe_at = @probe_at, audit_id = @audit_id,
    look_error = @look_error
WHERE ref = @ref;

-- name: Expect :exec
INSERT INTO job_minions (job_ref, minion) SELECT @job_ref, unnest(@minions::text[]) ON CONFLICT DO NOTHING;

-- name: Expected :one
SELECT EXISTS (SELECT FROM job_minions WHERE job_ref = @job_ref AND minion = @minion);

-- name: IsAccepted :one
SELECT EXISTS (SELECT FROM minions WHERE master = @master AND id = @id AND bucket = 'accepted' AND removed_at IS NULL);

-- name: RecordReturn :exec
-- The first return stands, unless it came in an event and this one is from the master's record.
INSERT INTO job_minions AS r (job_ref, minion, status, message, returned_at, confirmed, success, retcode, output, silent,
                              pass_count, fail_count, change_count, total_count, duration_ms)
VALUES (@job_ref, @minion, @status, @message, @returned_at, @confirmed, @success, @retcode, @output, @silent,
        @pass_count, @fail_count, @change_count, @total_count, @duration_ms)
ON CONFLICT (job_ref, minion) DO UPDATE SET
    status = excluded.status, message = excluded.message, returned_at = coalesce(r.returned_at, excluded.returned_at),
    confirmed = excluded.confirmed, success = excluded.success, retcode = excluded.retcode, output = excluded.output,
    silent = excluded.silent, pass_count = excluded.pass_count, fail_count = excluded.fail_count,
    change_count = excluded.change_count, total_count = excluded.total_count, duration_ms = excluded.duration_ms
WHERE r.returned_at IS NULL OR (excluded.confirmed AND NOT r.confirmed);

-- name: ConfirmedMinions :many
SELECT minion FROM job_minions WHERE job_ref = @job_ref AND confirmed;

-- name: DoubtUnconfirmed :exec
UPDATE job_minions SET status = 'unknown', success = NULL, message = @message
WHERE job_ref = @job_ref AND status = 'succeeded' AND NOT confirmed AND returned_at < @before::timestamptz;

-- name: MarkUnreturned :exec
UPDATE job_minions SET status = @status, message = @message
WHERE job_ref = @job_ref AND minion = ANY(@minions::text[]) AND returned_at IS NULL AND status <> 'failed';

-- name: Unreturned :many
SELECT r.minion, coalesce(m.missed_pings > 0 AND NOT m.online, false)::boolean AS offline
FROM job_minions r LEFT JOIN minions m ON m.id = r.minion AND m.master = @master
WHERE r.job_ref = @job_ref AND r.returned_at IS NULL AND r.status <> 'failed';

-- name: Tally :one
SELECT count(*) FILTER (WHERE status = 'running') AS running, count(*) FILTER (WHERE status = 'succeeded') AS succeeded,
       count(*) FILTER (WHERE status = 'failed') AS failed, count(*) FILTER (WHERE status = 'unknown') AS unknown,
       count(*) FILTER (WHERE NOT confirmed AND returned_at >= @since::timestamptz) AS just_heard
FROM job_minions WHERE job_ref = @job_ref;

-- name: NextLooks :many
SELECT * FROM jobs WHERE master = @master AND look_at IS NOT NULL ORDER BY origin = 'run' AND look_at <= sqlc.arg(now)::timestamptz DESC, look_at LIMIT 20;

-- name: NextProbes :many
SELECT * FROM jobs WHERE master = @master AND probe_at IS NOT NULL ORDER BY probe_at LIMIT 20;

-- name: KnownJobs :many
SELECT ref, jid, target_type FROM jobs WHERE master = @master AND jid = ANY(@jids::text[]);

-- name: LookAgain :exec
-- A job that lacks a return is read again each time its age has doubled. One that a
-- minion ran by itself, and whose result an event brought, is not worth a lookup.
UPDATE jobs j SET look_at = sqlc.arg(now)::timestamptz
WHERE j.master = @master AND j.jid = ANY(@jids::text[]) AND j.origin <> 'routine' AND j.look_at IS NULL AND CASE
    WHEN j.looked_at IS NULL THEN NOT EXISTS (
        SELECT FROM job_minions r WHERE r.job_ref = j.ref AND r.minion = j.target AND r.returned_at IS NOT NULL)
    ELSE sqlc.arg(now)::timestamptz - j.looked_at >= j.looked_at - j.started_at AND EXISTS (
        SELECT FROM job_minions r WHERE r.job_ref = j.ref AND r.status = 'unknown')
    END;

-- name: DeleteOld :execrows
DELETE FROM jobs WHERE ref IN (
    SELECT o.ref FROM jobs o
    WHERE o.audit_id IS NULL AND o.started_at < @routine_before AND (o.origin = 'routine' OR o.started_at < @before) LIMIT 200);

-- name: DropOldOutput :one
WITH aged AS (
    UPDATE jobs SET output_dropped = true
    WHERE ref IN (SELECT o.ref FROM jobs o WHERE o.started_at < @before AND NOT o.output_dropped LIMIT 200) RETURNING ref
), emptied AS (
    UPDATE job_minions SET output = '' WHERE job_ref IN (SELECT ref FROM aged) AND output <> ''
)
SELECT count(*) FROM aged;

-- name: AcceptedMinions :many
SELECT id, online FROM minions
WHERE master = @master AND bucket = 'accepted' AND removed_at IS NULL AND id ~ ALL(@scope::text[]) ORDER BY id;

-- name: LockedMinions :many
SELECT m.id FROM minion_locks l JOIN minions m ON m.ref = l.minion_ref
WHERE m.master = @master AND (@everyone::boolean OR m.id = ANY(@ids::text[])) ORDER BY m.id;

-- name: IDsOf :many
SELECT minion FROM job_minions WHERE job_ref = @job_ref AND minion <> '';

-- name: StateRuns :many
SELECT j.jid, j.fun, j.args, j.kwargs, j.started_at, r.status, r.silent, r.pass_count, r.fail_count, r.change_count, r.total_count, r.duration_ms,
       (j.dry_run OR r.pass_count + r.fail_count < r.total_count)::boolean AS dry_run
FROM job_minions r JOIN jobs j ON j.ref = r.job_ref
WHERE r.minion = @minion AND j.master = @master AND r.status <> 'running' AND j.client = 'local' AND j.fun = ANY(@functions::text[])
  AND NOT (@real_only::boolean AND (j.dry_run OR r.pass_count + r.fail_count < r.total_count))
ORDER BY j.started_at DESC, j.ref DESC LIMIT @most;

-- name: SaveCommand :one
INSERT INTO saved_commands (owner, name, shared, command) VALUES (@owner, @name, @shared, @command)
ON CONFLICT (owner, name) DO NOTHING RETURNING id;

-- name: SavedCommands :many
SELECT c.*, u.username FROM saved_commands c JOIN users u ON u.id = c.owner
WHERE c.shared OR c.owner = @owner ORDER BY lower(c.name), c.id;

-- name: DeleteCommand :exec
DELETE FROM saved_commands WHERE id = @id;
