-- name: InsertJob :exec
INSERT INTO scan_jobs (jid, master, kind, known, alone, audit_id, sent_at, waiting, look_at)
VALUES (@jid, @master, @kind, @known, @alone, @audit_id, @sent_at, @waiting, @look_at);

-- name: NextJob :one
SELECT * FROM scan_jobs WHERE master = @master AND alone = @alone ORDER BY look_at LIMIT 1;

-- name: LatestStatusJob :one
SELECT * FROM scan_jobs WHERE master = @master AND kind = 'status' AND NOT alone ORDER BY sent_at DESC LIMIT 1;

-- name: BeginLook :exec
UPDATE scan_jobs SET looked_at = @now::timestamptz, look_at = @look_at WHERE jid = @jid;

-- name: HastenLook :many
UPDATE scan_jobs SET look_at = greatest(@now::timestamptz, looked_at + @pause::interval)
WHERE jid = @jid AND master = @master AND look_at > greatest(@now::timestamptz, looked_at + @pause::interval)
RETURNING alone;

-- name: LockDispatch :exec
SELECT pg_advisory_xact_lock(hashtext('saltern.patch.dispatch'), hashtext(@master::text));

-- name: JobsInFlight :one
-- An older job that has been read and probed waits only for stragglers.
SELECT coalesce(sum(cardinality(waiting)) FILTER (WHERE sent_at > @fresh_since OR NOT probed), 0)::bigint AS awaited,
    count(*) FILTER (WHERE sent_at > @fresh_since) AS fresh, count(*) FILTER (WHERE sent_at > @fresh_since AND alone) AS fresh_alone
FROM scan_jobs WHERE master = @master AND kind IN ('status', 'inventory');

-- name: AdvanceJob :one
UPDATE scan_jobs SET waiting = ARRAY(SELECT unnest(waiting) EXCEPT SELECT unnest(@done::bigint[])),
    failed = failed || @failed::text[], silent = silent || @silent::text[]
WHERE jid = @jid RETURNING *;

-- name: DeleteJob :exec
DELETE FROM scan_jobs WHERE jid = @jid;

-- name: Unprobed :many
SELECT jid, waiting FROM scan_jobs WHERE master = @master AND NOT probed AND sent_at <= @before AND looked_at > sent_at;

-- name: MarkProbed :exec
UPDATE scan_jobs SET probed = true, look_at = @now WHERE jid = ANY(@jids::text[]);

-- name: Awaited :many
SELECT ref, id, online FROM minions WHERE ref = ANY(@refs::bigint[]) ORDER BY ref;
