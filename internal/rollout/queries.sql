-- name: InsertRollout :one
INSERT INTO rollouts (status, created_by, created_at, security_only, packages, full_upgrade)
VALUES ('planning', @created_by, @created_at, @security_only, @packages, @full_upgrade) RETURNING id;

-- name: InsertHosts :exec
INSERT INTO rollout_minions (rollout_id, minion_ref, status) SELECT @rollout_id, unnest(@refs::bigint[]), 'planning';

-- name: Rollout :one
SELECT * FROM rollouts WHERE id = @id;

-- name: LockRollout :one
SELECT * FROM rollouts WHERE id = @id FOR NO KEY UPDATE;

-- name: SetStatus :exec
UPDATE rollouts SET status = @status, finished_at = @finished_at WHERE id = @id;

-- name: Confirm :exec
UPDATE rollouts SET status = 'running', confirmed_by = @confirmed_by, confirmed_at = @confirmed_at,
    change_reference = @change_reference, allow_many = @allow_many
WHERE id = @id;

-- name: Hosts :many
SELECT h.*, m.master, m.id,
       EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = h.minion_ref AND l.rollout_id <> h.rollout_id) AS locked_elsewhere,
       EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = h.minion_ref AND l.purpose = 'apply') AS being_patched
FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref
WHERE h.rollout_id = @rollout_id AND m.id ~ ALL(@scope::text[])
ORDER BY m.id, m.master;

-- name: SaveHost :exec
UPDATE rollout_minions SET status = @status, message = @message, dropped = @dropped, jid = @jid, silent_since = @silent_since,
    plan = @plan, other_changes = @other_changes, excluded = @excluded, pinned = @pinned,
    boot_id = @boot_id, fingerprint = @fingerprint, result = @result
WHERE rollout_id = @rollout_id AND minion_ref = @minion_ref;

-- name: GrantPass :exec
UPDATE rollout_minions SET passed_at = @passed_at::timestamptz WHERE rollout_id = @rollout_id AND minion_ref = @minion_ref;

-- name: VoidPasses :exec
UPDATE rollout_minions SET passed_at = NULL WHERE minion_ref = @minion_ref AND passed_at IS NOT NULL;

-- name: TakeLocks :many
INSERT INTO minion_locks (minion_ref, rollout_id, purpose)
SELECT ref, @rollout_id, @purpose FROM unnest(@refs::bigint[]) ref ORDER BY ref
ON CONFLICT DO NOTHING RETURNING minion_ref;

-- name: ReleaseLock :exec
DELETE FROM minion_locks WHERE minion_ref = @minion_ref AND rollout_id = @rollout_id;

-- name: InsertJob :exec
INSERT INTO rollout_jobs (jid, rollout_id, master, kind, audit_id, sent_at, probed_at)
VALUES (@jid, @rollout_id, @master, @kind, @audit_id, @sent_at, @sent_at);

-- name: Jobs :many
SELECT * FROM rollout_jobs WHERE rollout_id = @rollout_id ORDER BY sent_at;

-- name: MarkProbed :exec
UPDATE rollout_jobs SET probed_at = @probed_at WHERE jid = @jid;

-- name: CloseJob :exec
UPDATE rollout_jobs SET closed = true WHERE jid = @jid;

-- name: Summaries :many
-- A rollout is visible through the minions in scope, and only they are counted.
SELECT r.id, r.status, r.created_at, creator.username AS created_by, r.confirmed_at,
       coalesce(confirmer.username, '')::text AS confirmed_by, r.change_reference, r.finished_at,
       r.security_only, r.packages, r.full_upgrade,
       ARRAY(SELECT h.status FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref
             WHERE h.rollout_id = r.id AND m.id ~ ALL(@scope::text[]))::text[] AS statuses,
       ARRAY(SELECT m.id FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref
             WHERE h.rollout_id = r.id AND m.id ~ ALL(@scope::text[]) ORDER BY m.id LIMIT 3)::text[] AS sample
FROM rollouts r JOIN users creator ON creator.id = r.created_by LEFT JOIN users confirmer ON confirmer.id = r.confirmed_by
WHERE r.id = ANY(@ids::bigint[]) ORDER BY r.id DESC;
