-- name: AcceptedKeys :many
SELECT k.id, k.fingerprint,
       ARRAY(SELECT p.alias FROM public_keys p WHERE p.master = k.master AND p.fingerprint = k.fingerprint AND p.alias <> p.fingerprint)::text[] AS aliases
FROM minion_keys k WHERE k.master = @master AND k.id = ANY(@ids::text[]) AND k.bucket = 'accepted';
