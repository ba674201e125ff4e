-- +goose Up

-- The vulnerabilities that one upgrade fixes, as a list of rollout.CVE. A row never changes.
CREATE TABLE cve_sets (
    id     integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest text NOT NULL UNIQUE,
    cves   jsonb NOT NULL
);

-- What a minion's plan fixes. Without cves_known no feed covered it at the dry run, and it may fix more.
ALTER TABLE rollout_minions ADD COLUMN cve_sets integer[], ADD COLUMN cves_known boolean NOT NULL DEFAULT false;
