-- +goose Up

-- A window binds every minion, or the members of its groups. With neither, it
-- binds only the rollouts that choose it.
CREATE TABLE windows (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text NOT NULL,
    rule      jsonb NOT NULL,
    everyone  boolean NOT NULL,
    group_ids bigint[] NOT NULL
);
CREATE UNIQUE INDEX windows_name ON windows (lower(name));

CREATE TABLE freezes (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    reason    text NOT NULL,
    from_at   timestamptz NOT NULL,
    until_at  timestamptz NOT NULL CHECK (until_at > from_at),
    everyone  boolean NOT NULL,
    group_ids bigint[] NOT NULL
);
