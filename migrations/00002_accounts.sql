-- +goose Up

-- A local user has a password; a single sign-on user has an issuer and a subject.
-- Users are disabled and never deleted, because their past actions point at them.
CREATE TABLE users (
    id            uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    username      text NOT NULL,
    display_name  text NOT NULL,
    password_hash text,
    must_change_password boolean NOT NULL DEFAULT false,
    issuer        text NOT NULL DEFAULT '',
    subject       text NOT NULL DEFAULT '',
    roles         text[] NOT NULL,
    disabled      boolean NOT NULL DEFAULT false,
    created_at    timestamptz NOT NULL,
    signed_in_at  timestamptz,
    CHECK (issuer = '' OR password_hash IS NULL)
);
CREATE UNIQUE INDEX users_username ON users (lower(username));
CREATE UNIQUE INDEX users_identity ON users (issuer, subject) WHERE issuer <> '';

-- Custom roles. The built-in ones are in the code.
CREATE TABLE roles (
    name        text PRIMARY KEY,
    description text NOT NULL,
    permissions text[] NOT NULL
);

-- What a browser's cookie stands for: the id of a session, and a message for the next page.
CREATE TABLE cookies (
    token_hash text PRIMARY KEY,
    data       bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX cookies_expiry ON cookies (expires_at);

-- Apart from cookies, so that a request in flight cannot write a revoked session back.
CREATE TABLE sessions (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id    uuid NOT NULL REFERENCES users,
    address    text NOT NULL,
    user_agent text NOT NULL,
    started_at timestamptz NOT NULL DEFAULT now(),
    active_at  timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX sessions_user ON sessions (user_id);

CREATE TABLE api_tokens (
    id          uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_id     uuid NOT NULL REFERENCES users,
    -- The token that made this one, if a token did.
    parent_id   uuid REFERENCES api_tokens ON DELETE CASCADE,
    name        text NOT NULL,
    secret_hash bytea NOT NULL UNIQUE,
    -- NULL means whatever the owner holds.
    permissions text[],
    created_at  timestamptz NOT NULL,
    expires_at  timestamptz NOT NULL,
    used_at     timestamptz,
    UNIQUE (user_id, name)
);
CREATE INDEX api_tokens_parent ON api_tokens (parent_id);

-- Recent password attempts that failed or are being checked.
CREATE TABLE password_attempts (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account text NOT NULL,
    network text NOT NULL,
    at      timestamptz NOT NULL,
    -- Whether the lock-out that this attempt caused is in the audit log.
    audited boolean NOT NULL DEFAULT false
);
CREATE INDEX password_attempts_account ON password_attempts (account);
CREATE INDEX password_attempts_network ON password_attempts (network);
CREATE INDEX password_attempts_at ON password_attempts (at);
