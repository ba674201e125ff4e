-- name: Front :many
-- Each part is found through an index, so that its cost does not grow with the rollout.
(SELECT h.minion_ref FROM rollout_minions h WHERE h.rollout_id = @rollout_id AND h.status = 'waiting' ORDER BY h.tier, h.wave, h.minion_ref LIMIT @waiting)
UNION SELECT h.minion_ref FROM rollout_minions h WHERE h.rollout_id = @rollout_id AND h.status = 'waiting' AND h.wave = 0
UNION SELECT h.minion_ref FROM rollout_minions h
      WHERE h.rollout_id = @rollout_id AND h.status IN ('applying', 'rebooting', 'plan_failed', 'failed', 'unknown', 'skipped') AND h.wave IS NOT NULL
UNION SELECT l.minion_ref FROM minion_locks l WHERE l.rollout_id = @rollout_id AND l.purpose = 'apply'
UNION (SELECT h.minion_ref FROM rollout_minions h
       WHERE h.rollout_id = @rollout_id AND h.status = 'succeeded' AND h.wave > 0 AND NOT h.hosts_control ORDER BY h.tier, h.wave LIMIT 1)
UNION (SELECT h.minion_ref FROM rollout_minions h
       WHERE h.rollout_id = @rollout_id AND h.status = 'incomplete' AND h.wave > 0 AND NOT h.hosts_control AND h.done <> '{}' ORDER BY h.tier, h.wave LIMIT 1);

-- name: ToDownload :many
-- Those that have not been tried come first, and then the earliest waves.
SELECT h.minion_ref FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref
WHERE h.rollout_id = @rollout_id AND h.status = 'waiting' AND h.stage = '' AND coalesce(h.download->>'state', '') <> 'downloaded'
  AND (h.download IS NULL OR h.download->>'state' = 'downloading' OR h.download->>'state' = 'failed' AND (h.download->>'retry_at')::timestamptz <= @now::timestamptz)
  AND h.contract >= @first_contract::integer AND m.online AND NOT h.reasons @> jsonb_build_array(jsonb_build_object('code', @outdated::text))
  AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = h.minion_ref AND l.rollout_id <> h.rollout_id)
ORDER BY coalesce((h.download->>'tries')::integer, 0), h.wave, h.minion_ref LIMIT @most;
