-- name: SaveProgress :exec
UPDATE rollout_minions h SET progress = p.progress::jsonb
FROM (SELECT unnest(@refs::bigint[]) AS ref, unnest(@progresses::text[]) AS progress) p WHERE h.rollout_id = @rollout_id AND h.minion_ref = p.ref;

-- name: Log :one
SELECT text, cut, read_at FROM rollout_logs WHERE rollout_id = @rollout_id AND minion_ref = @minion_ref;

-- name: InsertLog :exec
INSERT INTO rollout_logs (rollout_id, minion_ref, text, cut, read_at) VALUES (@rollout_id, @minion_ref, @text, @cut, @read_at)
ON CONFLICT (rollout_id, minion_ref) DO UPDATE SET text = excluded.text, cut = excluded.cut, read_at = excluded.read_at;
