-- name: Mirrors :many
-- Of each group's members, only those in the scope are counted.
SELECT r.id, g.name AS group_name, r.repository, r.extended, r.reason, r.created_by, r.from_at,
       (SELECT count(*) FROM group_members gm JOIN minions m ON m.ref = gm.minion_ref JOIN scans s ON s.minion_ref = m.ref
        WHERE gm.group_id = r.group_id AND gm.until_at IS NULL AND m.id ~ ALL(@scope::text[]) AND r.repository = ANY(s.repositories)) AS minions
FROM mirrors r JOIN groups g ON g.id = r.group_id WHERE r.until_at IS NULL AND g.deleted_at IS NULL ORDER BY lower(g.name), r.repository;

-- name: RepositoriesIn :many
-- A group of 0 stands for every minion whose fixes are in doubt.
SELECT DISTINCT unnest(s.repositories)::text AS repository FROM scans s JOIN minions m ON m.ref = s.minion_ref
WHERE m.removed_at IS NULL AND m.id ~ ALL(@scope::text[]) AND CASE WHEN @group_id::bigint = 0
    THEN s.source->>'fault' IS NOT NULL OR (s.source->>'support_end')::timestamptz <= @now::timestamptz
    ELSE m.ref IN (SELECT minion_ref FROM group_members WHERE group_id = @group_id::bigint AND until_at IS NULL) END
ORDER BY 1;

-- name: InsertMirror :one
INSERT INTO mirrors (group_id, repository, extended, reason, created_by, from_at)
VALUES (@group_id, @repository, @extended, @reason, @created_by, @from_at) RETURNING id;

-- name: EndMirror :one
UPDATE mirrors r SET until_at = @now::timestamptz FROM groups g WHERE r.id = @id AND r.until_at IS NULL AND g.id = r.group_id
RETURNING g.name AS group_name, r.repository, r.extended, r.reason;
