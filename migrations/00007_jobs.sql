-- +goose Up

-- Arguments and output are redacted JSON, kept as text because jsonb refuses some JSON.
CREATE TABLE jobs (
    ref          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    master       text NOT NULL REFERENCES masters,
    jid          text NOT NULL,
    -- A routine job is a poller's. It has no rows in job_minions, and is soon deleted.
    origin       text NOT NULL CHECK (origin IN ('run', 'salt', 'routine')),
    client       text NOT NULL CHECK (client IN ('local', 'runner', 'wheel')),
    fun          text NOT NULL,
    target       text NOT NULL,
    -- Empty while only a return has told of the job.
    target_type  text NOT NULL,
    args         text NOT NULL,
    kwargs       text NOT NULL,
    username     text NOT NULL,
    dry_run      boolean NOT NULL,
    -- The output is pillar data or the like.
    confidential boolean NOT NULL,
    started_at   timestamptz NOT NULL,
    -- Makes a reviewed call run once, however often it is submitted.
    confirmation text UNIQUE,
    -- The intent that is still to be settled.
    audit_id     bigint,
    -- When the master's record was last read, and when to read it next.
    looked_at    timestamptz,
    look_at      timestamptz,
    -- When the minions were last asked about it, and when to ask them next.
    probed_at    timestamptz,
    probe_at     timestamptz,
    output_dropped boolean NOT NULL DEFAULT false,
    UNIQUE (jid, master)
);
CREATE INDEX jobs_started ON jobs (started_at);
CREATE INDEX jobs_look ON jobs (look_at) WHERE look_at IS NOT NULL;
CREATE INDEX jobs_probe ON jobs (probe_at) WHERE probe_at IS NOT NULL;

-- A runner or wheel job has one row, whose minion is empty.
CREATE TABLE job_minions (
    job_ref      bigint NOT NULL REFERENCES jobs ON DELETE CASCADE,
    minion       text COLLATE "C" NOT NULL,
    status       text NOT NULL DEFAULT 'running' CHECK (status IN ('running', 'succeeded', 'failed', 'unknown')),
    message      text NOT NULL DEFAULT '',
    returned_at  timestamptz,
    -- The return is in the master's record, and not only in an event.
    confirmed    boolean NOT NULL DEFAULT false,
    success      boolean,
    retcode      bigint,
    output       text NOT NULL DEFAULT '',
    silent       boolean NOT NULL DEFAULT false,
    pass_count   integer NOT NULL DEFAULT 0,
    fail_count   integer NOT NULL DEFAULT 0,
    change_count integer NOT NULL DEFAULT 0,
    total_count  integer NOT NULL DEFAULT 0,
    duration_ms  bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (job_ref, minion)
);
CREATE INDEX job_minions_minion ON job_minions (minion, job_ref);
CREATE INDEX job_minions_trouble ON job_minions (status, job_ref) WHERE status <> 'succeeded';

CREATE TABLE saved_commands (
    id      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    owner   uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    name    text NOT NULL,
    shared  boolean NOT NULL,
    command text NOT NULL,
    UNIQUE (owner, name)
);
