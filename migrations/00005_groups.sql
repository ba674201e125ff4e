-- +goose Up

-- A group is a saved search or a list of ids. A deleted one keeps its row, for questions about a past date.
CREATE TABLE groups (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       text NOT NULL,
    search     text NOT NULL DEFAULT '',
    -- An id that no master knows stays here, and joins when its key appears.
    minion_ids text[] NOT NULL DEFAULT '{}',
    deleted_at timestamptz,
    CHECK (search = '' OR minion_ids = '{}')
);
CREATE UNIQUE INDEX groups_name ON groups (lower(name)) WHERE deleted_at IS NULL;

CREATE TABLE group_members (
    group_id   bigint NOT NULL REFERENCES groups,
    minion_ref bigint NOT NULL REFERENCES minions,
    from_at    timestamptz NOT NULL,
    until_at   timestamptz
);
CREATE UNIQUE INDEX group_members_open ON group_members (group_id, minion_ref) WHERE until_at IS NULL;
