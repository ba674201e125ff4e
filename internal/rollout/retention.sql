-- name: ExpiredFamily :one
-- A rollout and all that follow from it are read as one, so they go together.
WITH RECURSIVE family AS (
    SELECT id AS root, id FROM rollouts WHERE follows IS NULL AND finished_at < @before::timestamptz
    UNION ALL SELECT family.root, r.id FROM family JOIN rollouts r ON r.follows = family.id)
SELECT coalesce((
    SELECT array_agg(r.id ORDER BY r.id) FROM family JOIN rollouts r ON r.id = family.id GROUP BY family.root
    HAVING bool_and(coalesce(r.finished_at < @before::timestamptz, false) AND r.id <> ALL(@kept::bigint[])
        AND r.id NOT IN (SELECT rollout_id FROM minion_locks UNION SELECT rollout_id FROM holds UNION SELECT release_id FROM holds WHERE release_id IS NOT NULL))
    ORDER BY family.root LIMIT 1), '{}')::bigint[];

-- name: DeleteRollouts :execrows
WITH hosts AS (DELETE FROM rollout_minions WHERE rollout_id = ANY(@ids::bigint[])),
jobs AS (DELETE FROM rollout_jobs WHERE rollout_id = ANY(@ids::bigint[])),
events AS (DELETE FROM rollout_events WHERE rollout_id = ANY(@ids::bigint[])),
missed AS (DELETE FROM missed_starts WHERE rollout_id = ANY(@ids::bigint[]))
DELETE FROM rollouts WHERE id = ANY(@ids::bigint[]);

-- name: DeleteUnusedSets :exec
-- A dry run stores its CVEs before its minions name them.
WITH tested AS (DELETE FROM tested_sets WHERE digest = ANY(ARRAY(SELECT digest FROM tested_sets EXCEPT SELECT scope->'promotion'->>'digest' FROM rollouts)))
DELETE FROM cve_sets WHERE NOT EXISTS (SELECT FROM rollouts WHERE status = 'planning')
  AND id = ANY(ARRAY(SELECT id FROM cve_sets EXCEPT SELECT unnest(h.cve_sets) FROM rollout_minions h));
