-- +goose Up

-- These four names are now fields of the search. A saved one that meant a grain keeps its minions, and so their freezes and exclusions.
-- +goose StatementBegin
CREATE FUNCTION pg_temp.naming_grains(search text) RETURNS text LANGUAGE sql AS $$
    SELECT regexp_replace(search, '(?<=^|\s)([-!]?)(cve|severity|exploited|vulnerabilities):(?=[^"]*(?:"[^"]*"[^"]*)*$)', '\1grain:\2:', 'gi')
$$;
-- +goose StatementEnd
UPDATE groups SET search = pg_temp.naming_grains(search) WHERE search <> pg_temp.naming_grains(search);
UPDATE recurrences SET search = pg_temp.naming_grains(search) WHERE search <> pg_temp.naming_grains(search);
DROP FUNCTION pg_temp.naming_grains;
