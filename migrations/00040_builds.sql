-- +goose Up

-- source_version is set where it is not the package's own. stream is its module's, as name:stream.
ALTER TABLE package_versions ADD COLUMN source_version text COLLATE "C" NOT NULL DEFAULT '', ADD COLUMN stream text COLLATE "C" NOT NULL DEFAULT '',
    DROP CONSTRAINT package_versions_name_version_arch_source_scheme_key, ADD UNIQUE (name, version, arch, source, scheme, source_version, stream);

-- release and branch are those of an advisory.Release. They are null until the minion's next good scan.
ALTER TABLE scans ADD COLUMN release text, ADD COLUMN branch text, ADD COLUMN kernel_running text NOT NULL DEFAULT '';

-- What the minion said, while a vendor's advisory overrules that in security.
ALTER TABLE pending_updates ADD COLUMN own_security text;
CREATE INDEX pending_updates_overruled ON pending_updates (minion_ref) WHERE own_security IS NOT NULL AND until_at IS NULL;

-- When a minion was last seen to gain a source package of which it had nothing.
CREATE TABLE added_packages (
    minion_ref bigint NOT NULL REFERENCES minions,
    source     text COLLATE "C" NOT NULL,
    added_at   timestamptz NOT NULL,
    PRIMARY KEY (minion_ref, source)
);
