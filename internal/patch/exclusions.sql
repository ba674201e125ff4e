-- name: ExcludedPatterns :many
-- A formula that knows no versions would find no package of such a name, so it is kept from the whole package.
SELECT DISTINCT x.minion_ref::bigint AS minion_ref,
    (CASE WHEN (SELECT s.contract FROM scans s WHERE s.minion_ref = x.minion_ref) >= @knows_versions::integer THEN e.pattern ELSE split_part(e.pattern, '=', 1) END)::text AS pattern
FROM minion_exclusions x JOIN exclusions e ON e.id = x.exclusion_id
WHERE x.minion_ref = ANY(@refs::bigint[]) ORDER BY 1, 2;

-- name: ExclusionsOn :many
SELECT x.minion_ref::bigint AS minion_ref, e.id, e.pattern, e.reason, coalesce(g.name, '')::text AS group_name
FROM minion_exclusions x JOIN exclusions e ON e.id = x.exclusion_id LEFT JOIN groups g ON g.id = e.group_id
WHERE x.minion_ref = ANY(@refs::bigint[]) ORDER BY e.id;

-- name: Exclusions :many
SELECT e.id, e.pattern, e.reason, e.created_by, e.from_at, coalesce(g.name, '')::text AS group_name,
       coalesce(m.master, '')::text AS master, coalesce(m.id, '')::text AS minion
FROM exclusions e LEFT JOIN groups g ON g.id = e.group_id LEFT JOIN minions m ON m.ref = e.minion_ref
WHERE e.until_at IS NULL AND g.deleted_at IS NULL AND (m.id IS NULL OR m.id ~ ALL(@scope::text[])) ORDER BY e.pattern, e.from_at, m.master, e.id;

-- name: InsertExclusion :one
INSERT INTO exclusions (pattern, group_id, minion_ref, reason, created_by, from_at)
VALUES (@pattern, @group_id, @minion_ref, @reason, @created_by, @from_at) RETURNING id;

-- name: EndExclusions :execrows
UPDATE exclusions SET until_at = @now::timestamptz WHERE id = ANY(@ids::bigint[]) AND until_at IS NULL;

-- name: GroupNamed :one
SELECT id FROM groups WHERE deleted_at IS NULL AND lower(name) = lower(@name);

-- name: VersionsNamed :many
SELECT id, name, source FROM package_versions WHERE name = ANY(@names::text[]);

-- name: NamesHeld :many
-- For each minion, whether it has an inventory, and the names of those of the versions that are in it.
SELECT given.ref::bigint AS ref, (i.minion_ref IS NOT NULL)::boolean AS known,
       ARRAY(SELECT v.name FROM package_versions v WHERE v.id = ANY(@versions::integer[]) AND v.id = ANY(i.versions))::text[] AS names
FROM unnest(@refs::bigint[]) given (ref) LEFT JOIN inventories i ON i.minion_ref = given.ref;

-- name: GroupMembers :many
SELECT minion_ref FROM group_members WHERE group_id = @group_id AND until_at IS NULL;

-- name: MinionsByRef :many
SELECT ref, id FROM minions WHERE ref = ANY(@refs::bigint[]) ORDER BY ref;

-- name: InsertVersionExclusions :many
WITH added AS (
    INSERT INTO exclusions (minion_ref, pattern, reason, created_by, from_at)
    SELECT unnest(@refs::bigint[]), unnest(@patterns::text[]), @reason, @created_by, @from_at ORDER BY 1, 2
    ON CONFLICT DO NOTHING RETURNING minion_ref, pattern)
SELECT m.master, added.pattern, array_agg(m.id ORDER BY m.id)::text[] AS minions
FROM added JOIN minions m ON m.ref = added.minion_ref GROUP BY 1, 2 ORDER BY 1, 2;
