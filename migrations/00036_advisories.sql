-- +goose Up

-- What a minion's repositories said about an upgrade, once for all that said the same.
CREATE TABLE ratings (
    id         integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest     text NOT NULL UNIQUE,
    upgrade_id integer NOT NULL REFERENCES upgrades,
    severity   text NOT NULL,
    advisories text[] NOT NULL,
    cves       text[] NOT NULL
);

CREATE TABLE advisories (
    id     integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name   text COLLATE "C" NOT NULL,
    is_cve boolean NOT NULL,
    UNIQUE (name, is_cve)
);
CREATE INDEX advisories_searched ON advisories (upper(name));

-- The upgrades that are known to fix each advisory.
CREATE TABLE advisory_upgrades (
    advisory_id integer NOT NULL REFERENCES advisories,
    upgrade_id  integer NOT NULL REFERENCES upgrades,
    PRIMARY KEY (advisory_id, upgrade_id)
);
CREATE INDEX advisory_upgrades_upgrade ON advisory_upgrades (upgrade_id);

-- Null if the minion's repositories said nothing.
ALTER TABLE pending_updates ADD COLUMN rating_id integer REFERENCES ratings;
ALTER TABLE earlier_updates ADD COLUMN rating_id integer REFERENCES ratings;

-- This is postgres.Digest.
CREATE FUNCTION digest_of(fields text[]) RETURNS text LANGUAGE sql AS
$$ SELECT encode(sha256(string_agg(convert_to(field, 'UTF8'), '\x00' ORDER BY n)), 'hex') FROM unnest(fields) WITH ORDINALITY AS f (field, n) $$;

-- Upgrades that differed only in their ratings become one.
CREATE TABLE merged_upgrades AS
SELECT id, digest, kept, severity, advisories, cves, CASE WHEN severity <> '' OR mentions <> '{}'
       THEN digest_of(ARRAY[kept::text, severity, cardinality(advisories)::text] || advisories || cves) END AS rating
FROM (SELECT *, min(id) OVER (PARTITION BY digest) AS kept FROM (
    SELECT id, severity, advisories, cves, mentions,
           digest_of(ARRAY[scheme, name, source, installed, candidate, origin, withheld_by, withheld_in, replaced_by]) AS digest FROM upgrades) given) grouped;

INSERT INTO ratings (digest, upgrade_id, severity, advisories, cves)
SELECT rating, kept, severity, advisories, cves FROM merged_upgrades WHERE rating IS NOT NULL ON CONFLICT DO NOTHING;
INSERT INTO advisories (name, is_cve) SELECT unnest(advisories), false FROM ratings UNION SELECT unnest(cves), true FROM ratings;
INSERT INTO advisory_upgrades
SELECT DISTINCT a.id, upgrade_id FROM ratings, LATERAL (SELECT unnest(advisories), false UNION ALL SELECT unnest(cves), true) listed (name, is_cve)
JOIN advisories a ON (a.name, a.is_cve) = (listed.name, listed.is_cve);

-- No minion has said anything new.
ALTER TABLE pending_updates DISABLE TRIGGER USER;
UPDATE pending_updates u SET upgrade_id = m.kept, rating_id = r.id FROM merged_upgrades m LEFT JOIN ratings r ON r.digest = m.rating
WHERE m.id = u.upgrade_id AND (r.id IS NOT NULL OR m.id <> m.kept);
UPDATE earlier_updates u SET upgrade_id = m.kept, rating_id = r.id FROM merged_upgrades m LEFT JOIN ratings r ON r.digest = m.rating
WHERE m.id = u.upgrade_id AND (r.id IS NOT NULL OR m.id <> m.kept);
ALTER TABLE pending_updates ENABLE TRIGGER USER;

-- The foreign keys are checked for each deleted row, which no lasting index serves.
CREATE INDEX merged_updates ON pending_updates (upgrade_id);
CREATE INDEX merged_ratings ON ratings (upgrade_id);
DELETE FROM upgrades g USING merged_upgrades m WHERE g.id = m.id AND m.id <> m.kept;
DROP INDEX merged_updates, merged_ratings;
UPDATE upgrades g SET digest = m.digest FROM merged_upgrades m WHERE g.id = m.id;
DROP TABLE merged_upgrades;
DROP FUNCTION digest_of;
ALTER TABLE upgrades DROP COLUMN severity, DROP COLUMN advisories, DROP COLUMN cves, DROP COLUMN mentions;

-- +goose StatementBegin
CREATE OR REPLACE FUNCTION keep_earlier_update() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO earlier_updates
    SELECT OLD.minion_ref, coalesce(s.attempted_at, OLD.from_at), OLD.upgrade_id, OLD.package, OLD.security, OLD.state, OLD.earlier_severity, OLD.rating_id
    FROM scans s WHERE s.minion_ref = OLD.minion_ref;
    NEW.earlier_severity := coalesce((SELECT nullif(severity, '') FROM ratings WHERE id = OLD.rating_id), OLD.earlier_severity);
    RETURN NEW;
END $$;

CREATE OR REPLACE FUNCTION resume_returned_updates() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pending_updates u SET returned_at = u.from_at, from_at = back.from_at, earlier_severity = back.severity
    FROM (SELECT a.minion_ref, a.package, gone.from_at, gone.severity FROM added a CROSS JOIN LATERAL (
            SELECT c.from_at, coalesce((SELECT nullif(severity, '') FROM ratings WHERE id = c.rating_id), c.earlier_severity) AS severity
            FROM pending_updates c JOIN upgrades g ON g.id = c.upgrade_id
            WHERE c.minion_ref = a.minion_ref AND c.until_at IS NOT NULL AND c.package = a.package
              AND (SELECT n.installed = g.installed AND (n.installed <> '' OR n.candidate = g.candidate) FROM upgrades n WHERE n.id = a.upgrade_id)
            ORDER BY c.until_at DESC LIMIT 1) gone
          WHERE a.until_at IS NULL) back
    WHERE u.minion_ref = back.minion_ref AND u.package = back.package AND u.until_at IS NULL;
    RETURN NULL;
END $$;
-- +goose StatementEnd

DROP TRIGGER keep_earlier ON pending_updates;
CREATE TRIGGER keep_earlier BEFORE UPDATE OF upgrade_id, rating_id, security, state ON pending_updates FOR EACH ROW
    WHEN ((OLD.upgrade_id, OLD.rating_id, OLD.security, OLD.state) IS DISTINCT FROM (NEW.upgrade_id, NEW.rating_id, NEW.security, NEW.state))
    EXECUTE FUNCTION keep_earlier_update();
