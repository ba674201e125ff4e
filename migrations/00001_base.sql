-- +goose Up

-- A task is due at due_at. While it runs it holds a lease, which its worker
-- renews; a lease that runs out makes the task due again.
CREATE TABLE tasks (
    kind         text NOT NULL,
    subject      text NOT NULL,
    due_at       timestamptz,
    lease        uuid,
    leased_until timestamptz,
    PRIMARY KEY (kind, subject)
) WITH (fillfactor = 50);

-- What admins change while the console runs. Each package owns its own names.
CREATE TABLE settings (
    name  text PRIMARY KEY,
    value jsonb NOT NULL
);
