-- name: FindCookie :one
SELECT data FROM cookies WHERE token_hash = @token_hash AND expires_at > now();

-- name: SaveCookie :exec
INSERT INTO cookies (token_hash, data, expires_at) VALUES (@token_hash, @data, @expires_at)
ON CONFLICT (token_hash) DO UPDATE SET data = excluded.data, expires_at = excluded.expires_at;

-- name: DeleteCookie :exec
DELETE FROM cookies WHERE token_hash = @token_hash;

-- name: PurgeCookies :exec
DELETE FROM cookies WHERE expires_at < now();

-- name: InsertSession :one
INSERT INTO sessions (user_id, address, user_agent) VALUES (@user_id, @address, @user_agent) RETURNING id;

-- name: SessionUser :one
SELECT sqlc.embed(u), extract(epoch FROM now() - s.active_at)::float8 AS idle_seconds,
       EXISTS (SELECT FROM factor_roles f WHERE f.name = ANY(u.roles)) AS factor_required
FROM sessions s JOIN users u ON u.id = s.user_id
WHERE s.id = @id AND s.active_at > now() - @idle::interval AND s.started_at > now() - @lifetime::interval;

-- name: TouchSession :exec
UPDATE sessions SET active_at = now() WHERE id = @id AND active_at < now() - @resolution::interval;

-- name: ListSessions :many
SELECT * FROM sessions
WHERE user_id = @user_id AND active_at > now() - @idle::interval AND started_at > now() - @lifetime::interval
ORDER BY started_at DESC;

-- name: DeleteSession :execrows
DELETE FROM sessions WHERE id = @id AND user_id = @user_id;

-- name: DeleteSessions :exec
DELETE FROM sessions WHERE user_id = @user_id AND id <> @keep;

-- name: PurgeSessions :exec
DELETE FROM sessions WHERE id = @replaced OR active_at <= now() - @idle::interval OR started_at <= now() - @lifetime::interval;

-- name: InsertToken :one
INSERT INTO api_tokens (user_id, parent_id, name, secret_hash, permissions, created_at, expires_at, calendar)
VALUES (@user_id, @parent_id, @name, @secret_hash, @permissions, @created_at, @expires_at, @calendar)
RETURNING *;

-- name: TokenBySecret :one
SELECT id FROM api_tokens WHERE secret_hash = @secret_hash AND calendar = @calendar;

-- name: TokenByID :one
SELECT sqlc.embed(t), sqlc.embed(u) FROM api_tokens t JOIN users u ON u.id = t.user_id WHERE t.id = @id;

-- name: TouchToken :exec
UPDATE api_tokens SET used_at = @now::timestamptz WHERE id = @id AND (used_at IS NULL OR used_at < @stale::timestamptz);

-- name: ListTokens :many
SELECT * FROM api_tokens WHERE user_id = @user_id ORDER BY created_at DESC;

-- name: DeleteToken :one
DELETE FROM api_tokens WHERE id = @id AND user_id = @user_id RETURNING name;

-- name: DeleteTokens :exec
DELETE FROM api_tokens WHERE user_id = @user_id;

-- name: LockAttempts :exec
SELECT pg_advisory_xact_lock(hashtext('saltern.password_attempts'));

-- name: PurgeAttempts :exec
DELETE FROM password_attempts WHERE at + lasts <= @now::timestamptz;

-- name: RecentAttempts :many
SELECT * FROM password_attempts WHERE account = @account OR network = @network ORDER BY id DESC;

-- name: InsertAttempt :exec
INSERT INTO password_attempts (account, network, at, lasts) VALUES (@account, @network, @at, @lasts);

-- name: MarkAttemptAudited :exec
UPDATE password_attempts SET audited = true WHERE id = @id;

-- name: ForgiveAttempts :exec
DELETE FROM password_attempts WHERE account = @account AND (network = @network OR @everywhere::boolean);
