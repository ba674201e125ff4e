-- +goose Up

-- A list of hosts that are expected to present their keys.
CREATE TABLE onboardings (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    master     text NOT NULL REFERENCES masters,
    name       text NOT NULL,
    notes      text[] NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL
);

CREATE TABLE onboarding_hosts (
    onboarding_id bigint NOT NULL REFERENCES onboardings ON DELETE CASCADE,
    id            text COLLATE "C" NOT NULL,
    line          integer NOT NULL,
    -- Empty if the list gives none.
    fingerprint   text NOT NULL,
    -- How the last try to accept the key from this list ended.
    outcome       text NOT NULL DEFAULT '',
    message       text NOT NULL DEFAULT '',
    PRIMARY KEY (onboarding_id, id)
);

-- The keys that a user chose for a bulk action, as they were shown.
CREATE TABLE key_batches (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    verb       text NOT NULL CHECK (verb IN ('accept', 'reject', 'delete')),
    user_id    uuid NOT NULL,
    created_at timestamptz NOT NULL,
    confirmed  boolean NOT NULL DEFAULT false
);

CREATE TABLE key_batch_keys (
    batch_id    bigint NOT NULL REFERENCES key_batches ON DELETE CASCADE,
    position    integer NOT NULL,
    master      text NOT NULL,
    bucket      text NOT NULL,
    id          text COLLATE "C" NOT NULL,
    fingerprint text NOT NULL,
    outcome     text NOT NULL DEFAULT 'open',
    message     text NOT NULL DEFAULT '',
    PRIMARY KEY (batch_id, position)
);
