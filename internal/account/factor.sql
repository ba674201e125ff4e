-- name: SetFactor :exec
UPDATE users SET factor_sealed = @factor_sealed, factor_step = @factor_step, recovery_codes = @recovery_codes WHERE id = @id;

-- name: UsersWithFactors :many
SELECT * FROM users WHERE factor_sealed IS NOT NULL AND NOT disabled ORDER BY lower(username);

-- name: LockEnrolment :one
SELECT enrolment FROM sessions WHERE id = @id FOR NO KEY UPDATE;

-- name: SetEnrolment :exec
UPDATE sessions SET enrolment = @enrolment WHERE id = @id;

-- name: FactorRoles :many
SELECT name FROM factor_roles;

-- name: AddFactorRole :exec
INSERT INTO factor_roles (name) VALUES (@name) ON CONFLICT DO NOTHING;

-- name: DeleteFactorRole :exec
DELETE FROM factor_roles WHERE name = @name;
