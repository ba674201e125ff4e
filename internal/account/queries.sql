-- name: InsertUser :one
INSERT INTO users (username, display_name, password_hash, roles, created_at)
VALUES (@username, @display_name, @password_hash, @roles, @created_at)
RETURNING *;

-- name: UserByID :one
SELECT * FROM users WHERE id = @id;

-- name: UserByName :one
SELECT * FROM users WHERE lower(username) = lower(@username);

-- name: LockUsers :exec
LOCK TABLE users IN SHARE ROW EXCLUSIVE MODE;

-- name: AnyUser :one
SELECT EXISTS (SELECT FROM users);

-- name: SetPassword :exec
UPDATE users SET password_hash = @password_hash WHERE id = @id;

-- name: FindSession :one
SELECT data FROM sessions WHERE token_hash = @token_hash AND expires_at > now();

-- name: SaveSession :exec
INSERT INTO sessions (token_hash, data, expires_at) VALUES (@token_hash, @data, @expires_at)
ON CONFLICT (token_hash) DO UPDATE SET data = excluded.data, expires_at = excluded.expires_at;

-- name: DeleteSession :exec
DELETE FROM sessions WHERE token_hash = @token_hash OR expires_at < now();

-- name: CustomRoles :many
SELECT * FROM roles ORDER BY name;

-- name: SaveRole :exec
INSERT INTO roles (name, description, permissions) VALUES (@name, @description, @permissions)
ON CONFLICT (name) DO UPDATE SET description = excluded.description, permissions = excluded.permissions;
