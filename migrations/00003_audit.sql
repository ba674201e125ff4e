-- +goose Up

-- A row with no outcome is an intent. Its outcome is a later row that settles it.
CREATE TABLE audit_log (
    id               bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at               timestamptz NOT NULL,
    settles          bigint UNIQUE REFERENCES audit_log,
    user_id          uuid,
    username         text NOT NULL DEFAULT '',
    via              text NOT NULL DEFAULT '',
    address          text NOT NULL DEFAULT '',
    action           text NOT NULL DEFAULT '',
    resource         text NOT NULL DEFAULT '',
    master           text NOT NULL DEFAULT '',
    minions          text[] NOT NULL DEFAULT '{}',
    args             jsonb,
    jid              text NOT NULL DEFAULT '',
    change_reference text NOT NULL DEFAULT '',
    outcome          text CHECK (outcome IN ('succeeded', 'failed', 'refused', 'unknown')),
    result_code      integer NOT NULL DEFAULT 0,
    message          text NOT NULL DEFAULT ''
);
CREATE INDEX audit_log_resource ON audit_log USING hash (resource) WHERE settles IS NULL;
CREATE INDEX audit_log_at ON audit_log (at) WHERE settles IS NULL;
CREATE INDEX audit_log_action ON audit_log (action, id) WHERE settles IS NULL;
CREATE INDEX audit_log_username ON audit_log (username, id) WHERE settles IS NULL;

-- One link for each row of audit_log, in the order of commit and without gaps.
-- Ids cannot give that order: they are drawn early, and lost in a rollback.
CREATE TABLE audit_chain (
    position bigint PRIMARY KEY,
    record   bigint NOT NULL UNIQUE,
    previous bytea NOT NULL,
    hash     bytea NOT NULL
);

-- The process that stored an intent renews its lease while it works on it.
CREATE TABLE audit_leases (
    intent     bigint PRIMARY KEY,
    process    uuid NOT NULL,
    taken_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    expires_at timestamptz NOT NULL
);

-- The last link that was copied to the log stream.
CREATE TABLE audit_copy (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    position bigint NOT NULL DEFAULT 0,
    hash     bytea NOT NULL DEFAULT ''
);
INSERT INTO audit_copy DEFAULT VALUES;

-- +goose StatementBegin
CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit log is append-only';
END $$;
-- +goose StatementEnd

CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();
CREATE TRIGGER audit_chain_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_chain
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

-- Each value carries its length, so that text cannot move between fields unnoticed.
-- internal/audit/record.go computes the same bytes, and docs/audit.md states them.
-- +goose StatementBegin
CREATE FUNCTION audit_fields(fields text[]) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(coalesce(length(convert_to(field, 'UTF8')) || ':' || field, '-'), '' ORDER BY n), '')
    FROM unnest(fields) WITH ORDINALITY AS f (field, n)
$$;
-- +goose StatementEnd

-- This runs at commit, so the chain's lock is the last one that a transaction
-- takes, and its holder waits for nobody. A deferred constraint on another table
-- would break that. A writer above READ COMMITTED that sees an old head fails on
-- the primary key, and cannot fork the chain.
-- +goose StatementBegin
CREATE FUNCTION link_audit_record() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    head_position bigint;
    head_hash     bytea;
    content       bytea := convert_to(audit_fields(ARRAY[
        NEW.id::text, to_char(NEW.at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), NEW.settles::text,
        NEW.user_id::text, NEW.username, NEW.via, NEW.address, NEW.action, NEW.resource, NEW.master,
        audit_fields(NEW.minions), NEW.args::text, NEW.jid, NEW.change_reference, NEW.outcome,
        NEW.result_code::text, NEW.message]), 'UTF8');
BEGIN
    PERFORM pg_advisory_xact_lock(x'4175646974'::bigint); -- "Audit" in ASCII
    SELECT c.position, c.hash INTO head_position, head_hash FROM audit_chain c ORDER BY c.position DESC LIMIT 1;
    head_hash := coalesce(head_hash, decode(repeat('00', 32), 'hex'));
    INSERT INTO audit_chain VALUES (coalesce(head_position, 0) + 1, NEW.id, head_hash, sha256(head_hash || content));
    RETURN NULL;
END $$;
-- +goose StatementEnd

CREATE CONSTRAINT TRIGGER audit_log_link AFTER INSERT ON audit_log DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION link_audit_record();
