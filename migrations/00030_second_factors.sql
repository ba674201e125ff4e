-- +goose Up

-- factor_step is the last 30-second step whose code was accepted. Recovery codes are
-- hashed, not sealed, so that they still work when the secret key is lost.
ALTER TABLE users
    ADD COLUMN factor_sealed  bytea,
    ADD COLUMN factor_step    bigint NOT NULL DEFAULT 0,
    ADD COLUMN recovery_codes bytea[] NOT NULL DEFAULT '{}',
    ADD CHECK (issuer = '' OR factor_sealed IS NULL);

-- The secret that a session was shown and has not confirmed. No other session can see it.
ALTER TABLE sessions ADD COLUMN enrolment bytea;

-- The roles, built-in or custom, whose local users need a second factor.
CREATE TABLE factor_roles (name text PRIMARY KEY);

-- How long a failure counts.
ALTER TABLE password_attempts ADD COLUMN lasts interval NOT NULL DEFAULT '15 minutes';
DROP INDEX password_attempts_at;

-- How often a source has been refused since a time, whether or not each refusal is in the audit log.
CREATE TABLE audit_refusals (
    source text PRIMARY KEY,
    since  timestamptz NOT NULL,
    count  bigint NOT NULL
);
