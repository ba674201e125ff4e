-- name: KeepRepositories :exec
-- A row that was just looked up is not deleted before its scan is stored.
SELECT pg_advisory_xact_lock_shared(hashtext('saltern.patch.repositories'));

-- name: TryLockRepositories :one
SELECT pg_try_advisory_xact_lock(hashtext('saltern.patch.repositories'));

-- name: DeleteUnusedRepositories :exec
DELETE FROM repositories WHERE id IN (SELECT id FROM repositories EXCEPT SELECT unnest(repository_ids) FROM scans);

-- name: RepositoriesByID :many
SELECT id, key, name, url, vendor, problem, key_expires_at FROM repositories WHERE id = ANY(@ids::integer[]) ORDER BY id;

-- name: RepositorySets :many
-- Most minions have the same repositories as many others.
SELECT repository_ids, count(*) AS minions FROM scans WHERE minion_ref = ANY(@refs::bigint[]) GROUP BY 1;

-- name: UsersOfRepository :many
SELECT minion_ref FROM scans
WHERE repository_ids && ARRAY(SELECT id FROM repositories WHERE key = @key AND (problem <> '' OR NOT @failing::boolean));

-- name: UsersOfRelease :many
SELECT minion_ref FROM scans WHERE lower(source->>'release') = lower(@release::text);

-- name: ReleasesEnding :many
-- A scan that comes before the grains names its release in lower case.
SELECT min(source->>'release' COLLATE "C")::text AS release, min((source->>'support_end')::timestamptz)::timestamptz AS support_end, count(*) AS minions
FROM scan_sources WHERE source->>'extended' IS DISTINCT FROM 'true' AND minion_ref IN (
    SELECT s.minion_ref FROM scans s
    WHERE s.minion_ref = ANY(@refs::bigint[]) AND (s.source->>'support_end')::timestamptz < @before::timestamptz)
GROUP BY lower(source->>'release') ORDER BY 2, 1;
