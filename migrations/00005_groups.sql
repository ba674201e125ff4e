-- +goose Up

-- A deleted group keeps its row, for questions about a past date.
CREATE TABLE groups (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    deleted_at timestamptz
);

CREATE TABLE group_members (
    group_id   bigint NOT NULL REFERENCES groups,
    minion_ref bigint NOT NULL REFERENCES minions,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE UNIQUE INDEX group_members_open ON group_members (group_id, minion_ref) WHERE until_at IS NULL;
