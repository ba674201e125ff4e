-- name: Presets :many
SELECT sqlc.embed(p), u.username FROM rollout_presets p JOIN users u ON u.id = p.owner_id
WHERE sqlc.narg(id)::bigint IS NULL OR p.id = sqlc.narg(id) ORDER BY lower(p.name) COLLATE natural_order;

-- name: LockPreset :exec
SELECT FROM rollout_presets WHERE id = @id FOR UPDATE;

-- name: InsertPreset :one
INSERT INTO rollout_presets (name, owner_id, scope, options) VALUES (@name, @owner_id, @scope, @options) RETURNING id;

-- name: UpdatePreset :exec
UPDATE rollout_presets SET name = @name, scope = @scope, options = @options WHERE id = @id;

-- name: DeletePreset :exec
DELETE FROM rollout_presets WHERE id = @id;
