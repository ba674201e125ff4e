-- name: ExcludedPatterns :many
SELECT DISTINCT x.minion_ref::bigint AS minion_ref, e.pattern FROM minion_exclusions x JOIN exclusions e ON e.id = x.exclusion_id
WHERE x.minion_ref = ANY(@refs::bigint[]) ORDER BY 1, 2;
