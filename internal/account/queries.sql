-- name: LockAccounts :exec
SELECT pg_advisory_xact_lock(hashtext('saltern.accounts'));

-- name: InsertUser :one
INSERT INTO users (username, display_name, password_hash, must_change_password, issuer, subject, roles, created_at)
VALUES (@username, @display_name, @password_hash, @must_change_password, @issuer, @subject, @roles, @created_at)
RETURNING *;

-- name: UserByID :one
SELECT * FROM users WHERE id = @id;

-- name: UserByName :one
SELECT * FROM users WHERE lower(username) = lower(@username);

-- name: UserByIdentity :one
SELECT * FROM users WHERE issuer = @issuer AND subject = @subject AND issuer <> '';

-- name: ListUsers :many
SELECT * FROM users
WHERE username ~ ALL(@scope::text[]) AND concat_ws(' ', username, display_name, array_to_string(roles, ' ')) ILIKE @search::text
ORDER BY lower(username) LIMIT nullif(@row_limit::bigint, 0) OFFSET @row_offset::bigint;

-- name: CountUsers :one
SELECT count(*) FROM users
WHERE username ~ ALL(@scope::text[]) AND concat_ws(' ', username, display_name, array_to_string(roles, ' ')) ILIKE @search::text;

-- name: AnyUser :one
SELECT EXISTS (SELECT FROM users);

-- name: AnyAdmin :one
SELECT EXISTS (SELECT FROM users WHERE 'admin' = ANY(roles) AND NOT disabled AND issuer = ANY(@issuers::text[]));

-- name: UpdateUser :exec
UPDATE users SET display_name = @display_name, roles = @roles, disabled = @disabled WHERE id = @id;

-- name: SetPassword :exec
UPDATE users SET password_hash = @password_hash, must_change_password = @must_change_password WHERE id = @id;

-- name: NoteSignIn :exec
UPDATE users SET signed_in_at = @signed_in_at WHERE id = @id;

-- name: CustomRoles :many
SELECT * FROM roles WHERE @every::boolean OR name = ANY(@names::text[]) ORDER BY name;

-- name: RoleHolders :many
SELECT role::text, count(*) AS holders FROM users, unnest(roles) AS role GROUP BY role;

-- name: SaveRole :exec
INSERT INTO roles (name, description, permissions) VALUES (@name, @description, @permissions)
ON CONFLICT (name) DO UPDATE SET description = excluded.description, permissions = excluded.permissions;

-- name: DeleteRole :exec
DELETE FROM roles WHERE name = @name;

-- name: LocalHolders :one
SELECT count(*) FROM users WHERE @role::text = ANY(roles) AND issuer = '';

-- name: WithdrawRole :exec
UPDATE users SET roles = array_remove(roles, @role::text) WHERE @role::text = ANY(roles);
