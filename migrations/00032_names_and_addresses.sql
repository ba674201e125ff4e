-- +goose Up

-- natural_order puts web2 before web10. A server built without ICU keeps to the order of bytes.
-- +goose StatementBegin
DO $$ BEGIN
    CREATE COLLATION natural_order (provider = icu, locale = 'und-u-kn');
EXCEPTION WHEN feature_not_supported THEN
    CREATE COLLATION natural_order FROM "C";
END $$;
-- +goose StatementEnd
CREATE INDEX minions_in_order ON minions (id COLLATE natural_order, master);
CREATE INDEX minion_keys_in_order ON minion_keys (id COLLATE natural_order, bucket, master);

-- addresses are those that it can be reached at, with ip first.
ALTER TABLE minions ADD COLUMN fqdn text NOT NULL DEFAULT '', ADD COLUMN addresses text[] NOT NULL DEFAULT '{}';
CREATE TRIGGER minion_names_noted AFTER UPDATE ON minions FOR EACH ROW
    WHEN ((OLD.fqdn, OLD.addresses) IS DISTINCT FROM (NEW.fqdn, NEW.addresses)) EXECUTE FUNCTION note_minion();

-- Without its hash, the next poll reads a minion's grains anew. This serves until then, and for those that no longer answer.
UPDATE minions m SET grains_hash = NULL, fqdn = left(coalesce(g.grains->>'fqdn', ''), 253), addresses = found.addresses, ip = coalesce(found.addresses[1], '')
FROM minion_grains g JOIN minions own ON own.ref = g.minion_ref, LATERAL (SELECT array_remove(own.ip || ARRAY(
    SELECT lower(address #>> '{}') FROM jsonb_path_query(g.grains, '$.ipv6[*] ? (@ like_regex "^([23][0-9a-f]{3}|f[cd][0-9a-f]{2}):[0-9a-f:]{1,34}$" flag "i")') address
    LIMIT 255), '') AS addresses) found
WHERE g.minion_ref = m.ref;

-- A plain word no longer finds a family. Saved searches keep their minions, and so their freezes and exclusions.
-- +goose StatementBegin
CREATE FUNCTION pg_temp.naming_families(search text) RETURNS text LANGUAGE sql AS $$
    SELECT regexp_replace(search, '(?<=^|\s)([-!]?)("?)((?:debian|redhat|suse)(?:,(?:debian|redhat|suse))*)\2(?=(?:\s[^"]*(?:"[^"]*"[^"]*)*)?$)', '\1family:\3', 'gi')
$$;
-- +goose StatementEnd
UPDATE groups SET search = pg_temp.naming_families(search) WHERE search <> pg_temp.naming_families(search);
UPDATE recurrences SET search = pg_temp.naming_families(search) WHERE search <> pg_temp.naming_families(search);
DROP FUNCTION pg_temp.naming_families;
