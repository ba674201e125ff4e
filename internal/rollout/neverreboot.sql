-- name: NeverRebootGroups :many
SELECT group_id FROM never_reboot_groups ORDER BY group_id;

-- name: LockNeverRebootGroups :exec
SELECT pg_advisory_xact_lock(hashtext('saltern.rollout.never_reboot'));

-- name: SetNeverRebootGroups :exec
WITH lifted AS (DELETE FROM never_reboot_groups WHERE group_id <> ALL(@ids::bigint[]))
INSERT INTO never_reboot_groups SELECT id FROM groups WHERE id = ANY(@ids::bigint[]) ON CONFLICT DO NOTHING;
