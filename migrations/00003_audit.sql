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

-- +goose StatementBegin
CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit log is append-only';
END $$;
-- +goose StatementEnd

CREATE TRIGGER audit_log_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_log
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();
