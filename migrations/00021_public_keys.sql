-- +goose Up

-- The keys behind a master's fingerprints. Salt's releases differ in how they hash one key,
-- so a key has a row for each fingerprint that the master gave it or that we stored for it.
CREATE TABLE public_keys (
    master      text NOT NULL REFERENCES masters,
    alias       text COLLATE "C" NOT NULL,
    -- What the minion prints.
    fingerprint text NOT NULL,
    pem         text NOT NULL,
    PRIMARY KEY (master, alias)
);

-- The accepted key that left the listing as this one took its place. Salt 3008 lists one key for
-- an id, and may still hold the other.
ALTER TABLE minion_keys ADD COLUMN hides text NOT NULL DEFAULT '';
