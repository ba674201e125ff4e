-- +goose Up

-- What a verdict hides, which a burn-down needs:
-- doubted: it is overdue or exempt, but its scan cannot be gone by.
-- unfinished: its half-configured packages.
-- vague: 1 if a waiting update may fix a CVE that it does not name, 2 if an advisory too.
-- The earlier record vouches for none of this, so it gets the cautious values.
ALTER TABLE compliance_periods ADD COLUMN doubted boolean NOT NULL DEFAULT false, ADD COLUMN unfinished text[] NOT NULL DEFAULT '{}',
    ADD COLUMN vague smallint NOT NULL DEFAULT 1;
UPDATE compliance_periods SET doubted = cause = 'minion_exempt',
    unfinished = CASE cause WHEN 'half_configured' THEN ARRAY[split_part(subject, ':', 1)] ELSE '{}' END
WHERE cause IN ('minion_exempt', 'half_configured');
CREATE INDEX compliance_periods_unfinished ON compliance_periods (until_at) WHERE unfinished <> '{}';

ALTER TABLE compliance_standings ADD COLUMN doubted boolean NOT NULL DEFAULT true, ADD COLUMN unfinished text[] NOT NULL DEFAULT '{}',
    ADD COLUMN vague smallint NOT NULL DEFAULT 1;
INSERT INTO compliance_queue SELECT minion_ref FROM compliance_standings WHERE state <> '';

CREATE INDEX scans_half_configured ON scans (minion_ref) WHERE half_configured <> '{}';

-- What is left of a package's name without the version and the spelling that one distribution gives it.
CREATE FUNCTION package_stem(name text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN name ~ '^(kernel(-(core|default|rt|uek))?|linux(-(image|signed|meta|hwe)(-.*)?)?|proxmox-kernel-[0-9].*)$' THEN 'linux'
        WHEN name ~ '^(httpd|apache2)$' THEN 'httpd'
        WHEN name ~ '^(libc6|glibc)$' THEN 'glibc'
        WHEN name ~ '^(lib(open)?ssl[0-9._t]*|openssl-libs)$' THEN 'openssl'
        ELSE regexp_replace(name, '(?<=[a-z+])[-_.]?[0-9][0-9._]*(t64)?$', '') END
$$;
CREATE INDEX upgrades_source ON upgrades (source);
CREATE INDEX package_versions_source ON package_versions (source);
CREATE INDEX upgrades_name_stem ON upgrades (package_stem(name));
CREATE INDEX upgrades_source_stem ON upgrades (package_stem(source));
