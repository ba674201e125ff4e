-- name: CloseUpdates :batchexec
-- An update whose candidate has been installed is over, even if a newer one now waits.
-- One whose package has gone back to a version that waited before gives way to that earlier wait, and was not fixed.
-- still_pending maps a package to its installed version and that version's sort key in hex. An object is searched quickly under any plan.
WITH undone AS (
    SELECT c.package FROM pending_updates c
    WHERE c.minion_ref = @ref AND c.until_at IS NOT NULL AND CASE WHEN sqlc.arg(still_pending)::jsonb->c.package->>0 <> '' THEN
        (SELECT installed FROM upgrades WHERE id = c.upgrade_id) = sqlc.arg(still_pending)::jsonb->c.package->>0 AND (
            SELECT c.from_at < o.from_at AND (SELECT installed FROM upgrades WHERE id = o.upgrade_id) <> sqlc.arg(still_pending)::jsonb->c.package->>0
            FROM pending_updates o WHERE o.minion_ref = c.minion_ref AND o.package = c.package AND o.until_at IS NULL) END)
UPDATE pending_updates u SET until_at = @now::timestamptz, withdrawn = @withdrawn::boolean OR u.package IN (SELECT package FROM undone)
WHERE u.minion_ref = @ref AND u.until_at IS NULL AND (sqlc.arg(still_pending)::jsonb->u.package IS NULL OR u.package IN (SELECT package FROM undone) OR (
    SELECT g.installed NOT IN ('', sqlc.arg(still_pending)::jsonb->u.package->>0) AND g.sort_key <= decode(sqlc.arg(still_pending)::jsonb->u.package->>1, 'hex')
    FROM upgrades g WHERE g.id = u.upgrade_id));

-- name: UpsertUpdates :exec
INSERT INTO pending_updates AS u (minion_ref, from_at, package, upgrade_id, rating_id, security, state)
SELECT given.ref, @now, given.package, given.upgrade_id, nullif(given.rating_id, 0), given.security, given.state
FROM (SELECT unnest(@refs::bigint[]) AS ref, unnest(@packages::text[]) AS package, unnest(@upgrade_ids::integer[]) AS upgrade_id,
             unnest(@rating_ids::integer[]) AS rating_id, unnest(@security::text[]) AS security, unnest(@states::text[]) AS state) given
ON CONFLICT (minion_ref, package) WHERE until_at IS NULL DO UPDATE
SET upgrade_id = excluded.upgrade_id, rating_id = excluded.rating_id, state = excluded.state,
    -- What an advisory overruled stays so until the minion has been matched again.
    security = CASE WHEN u.own_security IS NULL THEN excluded.security ELSE 'yes' END,
    own_security = CASE WHEN u.own_security IS NOT NULL THEN nullif(excluded.security, 'yes') END
WHERE (u.upgrade_id, u.rating_id, coalesce(u.own_security, u.security), u.state) IS DISTINCT FROM (excluded.upgrade_id, excluded.rating_id, excluded.security, excluded.state);

-- name: Updates :many
-- An empty name means every package. A package is its name, or that with a colon and more, so it sorts just after it.
-- The subqueries leave one plan, which is kept: index lookups for each minion.
SELECT u.minion_ref, u.package, u.security, u.state, u.from_at,
       g.name, g.source, g.installed, g.candidate, g.origin, g.withheld_by, g.withheld_in, g.replaced_by,
       coalesce(r.severity, '')::text AS severity, coalesce(r.advisories, '{}')::text[] AS advisories, coalesce(r.cves, '{}')::text[] AS cves
FROM (SELECT unnest((SELECT @refs::bigint[])) AS ref) wanted
CROSS JOIN LATERAL (
    SELECT * FROM pending_updates p WHERE p.minion_ref = wanted.ref AND p.until_at IS NULL AND (SELECT @name::text) = ''
    UNION ALL SELECT * FROM pending_updates p WHERE p.minion_ref = wanted.ref AND p.until_at IS NULL AND (SELECT @name::text) <> ''
        AND p.package >= (SELECT @name::text) AND p.package < (SELECT @name::text || ';') OFFSET 0) u
CROSS JOIN LATERAL (SELECT * FROM upgrades WHERE id = u.upgrade_id LIMIT 1) g
LEFT JOIN LATERAL (SELECT * FROM ratings WHERE id = u.rating_id LIMIT 1) r ON true
WHERE (SELECT @name::text) IN ('', g.name)
ORDER BY u.security <> 'yes', u.package;

-- name: InstalledOn :many
SELECT v.name, v.arch, v.version, v.source FROM inventories i JOIN package_versions v ON v.id = ANY(i.versions)
WHERE i.minion_ref = @ref ORDER BY v.name, v.sort_key DESC, v.arch;

-- name: SaveInventory :batchexec
-- A half-configured package is not listed, so its return is no addition. Nor is anything in a first inventory, or a version that the minion once lost.
WITH had AS (SELECT versions, departed FROM inventories WHERE minion_ref = @ref AND versions <> '{}'),
added AS (
    INSERT INTO added_packages (minion_ref, source, added_at)
    SELECT DISTINCT @ref::bigint, coalesce(nullif(v.source, ''), v.name), @at::timestamptz FROM package_versions v
    WHERE v.id = ANY(ARRAY(SELECT unnest(@versions::integer[]) FROM had EXCEPT SELECT unnest(versions || departed) FROM had))
      -- IS TRUE has the old inventory hashed once, where a join might search it for each package.
      AND NOT EXISTS (SELECT FROM package_versions o WHERE (o.name = v.name OR o.source = v.source AND o.source <> '')
                      AND (o.id IN (SELECT unnest(versions) FROM had)) IS TRUE)
      AND v.name NOT IN (SELECT split_part(unnest(half_configured), ':', 1) FROM scans WHERE scans.minion_ref = @ref)
    ON CONFLICT (minion_ref, source) DO UPDATE SET added_at = excluded.added_at)
INSERT INTO inventories (minion_ref, versions) VALUES (@ref, @versions)
ON CONFLICT (minion_ref) DO UPDATE SET versions = excluded.versions, departed = ARRAY(
    SELECT unnest(inventories.departed) UNION
    SELECT v.id FROM package_versions v
    WHERE excluded.versions <> '{}' AND v.id = ANY(ARRAY(SELECT unnest(inventories.versions) EXCEPT SELECT unnest(excluded.versions)))
      AND v.name NOT IN (SELECT n.name FROM package_versions n WHERE n.id = ANY(ARRAY(SELECT unnest(excluded.versions) EXCEPT SELECT unnest(inventories.versions)))))
WHERE inventories.versions <> excluded.versions;

-- name: NoteInventory :exec
UPDATE scans SET inventory_hash = @hash, inventory_at = @at::timestamptz, inventory_error = '' WHERE minion_ref = @ref;

-- name: NoteInventoryError :exec
UPDATE scans SET inventory_error = @error WHERE minion_ref = @ref;

-- name: NotInstalled :many
-- Those of the names that none of the minions has, as a package, a package and its architecture, or a source.
WITH installed AS (
    SELECT v.name, v.arch, v.source FROM package_versions v
    WHERE (v.name = ANY(ARRAY(SELECT split_part(unnest(@names::text[]), ':', 1))) OR v.source = ANY(@names::text[]))
      AND EXISTS (SELECT FROM inventories i WHERE i.versions @> ARRAY[v.id] AND i.minion_ref = ANY(@refs::bigint[])))
SELECT unnest(@names::text[])::text AS name
EXCEPT SELECT unnest(ARRAY[name, name || ':' || arch, source]) COLLATE "default" FROM installed ORDER BY 1;
