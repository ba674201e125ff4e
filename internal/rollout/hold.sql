-- name: InsertHolds :exec
INSERT INTO holds (minion_ref, package, rollout_id, sent_at, until_at)
SELECT unnest(@refs::bigint[]), unnest(@packages::text[]), @rollout_id, @sent_at, @until_at
ON CONFLICT (minion_ref, package) DO UPDATE
SET rollout_id = excluded.rollout_id, sent_at = excluded.sent_at, until_at = excluded.until_at, ended = false, release_id = NULL;

-- name: ForgetLiftedHolds :exec
-- A later hold of the same package, made on the minion, is then not taken for ours.
DELETE FROM holds h USING scans s WHERE s.minion_ref = h.minion_ref AND s.good_at > h.sent_at AND h.package <> ALL(s.holds)
  AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = h.minion_ref AND l.rollout_id = h.rollout_id);

-- name: AnyHolds :one
SELECT EXISTS (SELECT FROM holds);

-- name: HoldsToEnd :many
-- Minions share a release only if the same packages are due on them, so that it lifts no other hold.
SELECT rollout_id, packages::text[] AS packages, array_agg(minion_ref)::bigint[] AS refs FROM (
    SELECT h.rollout_id, h.minion_ref, array_agg(h.package ORDER BY h.package) AS packages
    FROM holds h JOIN scans s USING (minion_ref) JOIN minions m ON m.ref = h.minion_ref
    WHERE h.until_at <= @now::timestamptz AND NOT h.ended AND h.package = ANY(s.holds) AND m.online
      AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = h.minion_ref) GROUP BY h.rollout_id, h.minion_ref) due
GROUP BY rollout_id, packages ORDER BY rollout_id, packages;

-- name: EndHolds :execrows
UPDATE holds SET ended = true, release_id = @release_id
WHERE rollout_id = @rollout_id AND minion_ref = ANY(@refs::bigint[]) AND package = ANY(@packages::text[]) AND NOT ended;

-- name: UnconfirmedReleases :many
-- One that is left to a person says why it waits.
SELECT id, follows::bigint AS follows, status FROM rollouts
WHERE id IN (SELECT release_id FROM holds) AND status IN ('planning', 'planned', 'failed') AND confirmed_at IS NULL AND hold_code = '';

-- name: ListHolds :many
SELECT m.master, m.id, p.package::text AS package, coalesce(h.rollout_id, 0)::bigint AS rollout_id, h.sent_at, h.until_at,
       coalesce(h.release_id, 0)::bigint AS release_id, coalesce(r.scope->'hold'->>'reason', '')::text AS reason,
       coalesce((SELECT username FROM users WHERE id = r.confirmed_by), '')::text AS held_by,
       EXISTS (SELECT FROM pending_updates u WHERE u.minion_ref = m.ref AND u.package = p.package AND u.until_at IS NULL AND u.security <> 'no') AS withholds_fix,
       count(*) OVER () AS total
FROM scans s JOIN minions m ON m.ref = s.minion_ref CROSS JOIN LATERAL unnest(s.holds) p(package)
LEFT JOIN holds h ON h.minion_ref = m.ref AND h.package = p.package LEFT JOIN rollouts r ON r.id = h.rollout_id
WHERE m.id ~ ALL(@scope::text[]) AND (@minion::text = '' OR m.id = @minion) AND m.removed_at IS NULL
  AND strpos(lower(m.id || ' ' || p.package || ' ' || coalesce(r.scope->'hold'->>'reason', '')), lower(@search::text)) > 0
ORDER BY m.id COLLATE natural_order, m.master, p.package LIMIT nullif(@page_limit::bigint, 0) OFFSET @page_offset::bigint;

-- name: HoldsEndedBy :many
SELECT minion_ref, package FROM holds WHERE release_id = @release_id::bigint;
