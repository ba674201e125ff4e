-- +goose Up

-- A vendor's folder of OSV records, or the catalogue of exploited CVEs.
CREATE TABLE feeds (
    name         text PRIMARY KEY,
    -- When its data was last confirmed to be whole and current.
    checked_at   timestamptz,
    -- What one import leaves for the next, and the fingerprints of the archive's files.
    memory       jsonb NOT NULL DEFAULT '{}',
    entries      bytea,
    -- A digest of what the last attempt asked for. The next is made at due_at, or once this differs.
    asked        text NOT NULL DEFAULT '',
    due_at       timestamptz NOT NULL DEFAULT now(),
    -- Set while an attempt runs.
    progress     jsonb,
    attempted_at timestamptz,
    failures     integer NOT NULL DEFAULT 0,
    error        text NOT NULL DEFAULT '',
    warning      text NOT NULL DEFAULT '',
    -- The last attempt found it much smaller, and an admin lets the next accept that.
    shrunk       boolean NOT NULL DEFAULT false,
    may_shrink   boolean NOT NULL DEFAULT false
);

-- The releases that a feed has been imported for. newest_at is its latest publication for one, and null if it has none.
CREATE TABLE feed_releases (
    release   text PRIMARY KEY,
    feed      text NOT NULL REFERENCES feeds,
    newest_at timestamptz,
    -- The latest publication for any release of the feed, imported or not.
    feed_newest_at timestamptz,
    records   integer NOT NULL DEFAULT 0,
    -- When a minion was last seen to run it, to the hour.
    wanted_at timestamptz NOT NULL DEFAULT now()
);

-- What vendors published about the releases that the fleet runs.
CREATE TABLE advisory_records (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    feed         text NOT NULL REFERENCES feeds,
    name         text COLLATE "C" NOT NULL,
    -- The ids of its vulnerabilities: its CVEs, or its own name if it has none.
    about        text[] COLLATE "C" NOT NULL,
    published_at timestamptz NOT NULL,
    modified_at  timestamptz NOT NULL,
    -- When it was first imported.
    known_at     timestamptz NOT NULL,
    severity     text NOT NULL,
    score        real,
    summary      text NOT NULL,
    -- Its details and links, compressed.
    body         bytea NOT NULL,
    UNIQUE (name, feed)
);
CREATE INDEX advisory_records_about ON advisory_records USING gin (about) WITH (fastupdate = off);

-- All that a feed says about one package of one release, as a list of advisory.Range.
-- One row for each record would take millions for Ubuntu's kernels. A row that loses its last range stays, empty.
CREATE TABLE affected_packages (
    release  text NOT NULL,
    package  text COLLATE "C" NOT NULL,
    ranges   json NOT NULL,
    -- The revision of the advisories that last changed it.
    revision bigint NOT NULL,
    PRIMARY KEY (release, package)
);

CREATE TABLE exploited_cves (
    cve      text COLLATE "C" PRIMARY KEY,
    added_on date NOT NULL
);
