-- name: Wake :exec
INSERT INTO tasks (kind, subject, due_at) VALUES (@kind, @subject, now() + @after::interval)
ON CONFLICT (kind, subject) DO UPDATE SET due_at = least(tasks.due_at, excluded.due_at);

-- name: Claim :many
WITH due AS MATERIALIZED (
    SELECT kind, subject FROM tasks
    WHERE kind = ANY(@kinds::text[]) AND coalesce(leased_until, due_at) <= now()
    ORDER BY coalesce(leased_until, due_at) LIMIT @most FOR UPDATE SKIP LOCKED)
UPDATE tasks t SET due_at = NULL, lease = gen_random_uuid(), leased_until = now() + @lease_time::interval
FROM due WHERE t.kind = due.kind AND t.subject = due.subject
RETURNING t.kind, t.subject, t.lease;

-- name: Renew :execrows
UPDATE tasks SET leased_until = now() + @lease_time::interval
WHERE kind = @kind AND subject = @subject AND lease = @lease;

-- name: Release :exec
-- A wake that came while the task ran is kept.
UPDATE tasks SET lease = NULL, leased_until = NULL,
    due_at = least(due_at, CASE WHEN @again::boolean THEN now() + @after::interval END)
WHERE kind = @kind AND subject = @subject AND lease = @lease;

-- name: DeleteIfDone :exec
DELETE FROM tasks WHERE kind = @kind AND subject = @subject AND due_at IS NULL AND lease IS NULL;

-- name: Ensure :exec
INSERT INTO tasks (kind, subject, due_at) VALUES (@kind, @subject, now()) ON CONFLICT DO NOTHING;
