-- name: Tiers :many
-- A minion takes the last place that it may have. A deleted group keeps its last members,
-- and a minion whose grains were never read may be in any group that has a search.
SELECT minion_ref, max(array_position(@group_ids::bigint[], group_id))::integer AS place FROM (
    SELECT gm.minion_ref, gm.group_id FROM group_members gm JOIN groups g ON g.id = gm.group_id
    WHERE g.id = ANY(@group_ids::bigint[]) AND gm.minion_ref = ANY(@refs::bigint[]) AND (gm.until_at IS NULL OR gm.until_at >= g.deleted_at)
    UNION ALL
    SELECT m.ref, g.id FROM minions m JOIN groups g ON g.id = ANY(@group_ids::bigint[]) AND g.search <> ''
    WHERE m.ref = ANY(@refs::bigint[]) AND NOT EXISTS (SELECT FROM minion_grains x WHERE x.minion_ref = m.ref)) memberships
GROUP BY minion_ref;

-- name: FixPlaces :exec
UPDATE rollout_minions h SET tier = placed.tier, kept_up = placed.kept_up
FROM (SELECT unnest(@refs::bigint[]) AS ref, unnest(@tiers::integer[]) AS tier, unnest(@kept_up::boolean[]) AS kept_up) placed
WHERE h.rollout_id = @rollout_id AND h.minion_ref = placed.ref;

-- name: GroupsWithMinionIn :many
SELECT g.id FROM groups g WHERE g.id = ANY(@ids::bigint[]) AND EXISTS (
    SELECT FROM group_members gm JOIN minions m ON m.ref = gm.minion_ref
    WHERE gm.group_id = g.id AND (gm.until_at IS NULL OR gm.until_at >= g.deleted_at) AND m.id ~ ALL(@scope::text[]));

-- name: KnownMinionIDs :many
SELECT DISTINCT id::text FROM minions WHERE id = ANY(@ids::text[]) AND removed_at IS NULL AND id ~ ALL(@scope::text[]);
