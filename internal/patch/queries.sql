-- name: ScanCandidates :many
-- Besides those asked for, a scan is due for a minion that is new, back, or known by a new key.
SELECT m.ref, m.id, m.online, m.missed_pings,
       (s.minion_ref IS NULL OR s.requested OR s.outdated OR s.attempted_at < m.key_seen_at
        OR m.online = (s.failure_kind = 'not_returned'))::boolean AS due
FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL ORDER BY m.id;

-- name: RequestScans :exec
INSERT INTO scans (minion_ref, requested) SELECT unnest(@refs::bigint[]), true
ON CONFLICT (minion_ref) DO UPDATE SET requested = true;

-- name: MarkOutdated :exec
UPDATE scans SET outdated = true, attempted_at = greatest(attempted_at, @now::timestamptz) WHERE minion_ref = ANY(@refs::bigint[]);

-- name: RecordAttempt :execrows
-- An answer to a question asked before the stored one is out of date.
INSERT INTO scans (minion_ref, outcome, attempted_at, failure_kind, failure_text, needs_setup)
VALUES (@ref, @outcome, @asked_at::timestamptz, @failure_kind, @failure_text, @needs_setup)
ON CONFLICT (minion_ref) DO UPDATE SET outcome = excluded.outcome, attempted_at = excluded.attempted_at, requested = false,
    failure_kind = excluded.failure_kind, failure_text = excluded.failure_text, needs_setup = excluded.needs_setup
WHERE scans.attempted_at IS NULL OR scans.attempted_at <= excluded.attempted_at;

-- name: RecordFigures :exec
UPDATE scans SET good_at = attempted_at, outdated = @outdated, contract = @contract, pending_count = @pending_count,
    security_count = @security_count, patching_needed = @patching_needed, reboot_required = @reboot_required,
    needs_attention = @needs_attention, kept_back = @kept_back, held = @held, half_configured = @half_configured,
    reboot_reasons = @reboot_reasons, lists_updated_at = @lists_updated_at, last_upgrade_at = @last_upgrade_at
WHERE minion_ref = @ref;

-- name: CloseUpdates :exec
UPDATE pending_updates SET until_at = @now::timestamptz
WHERE minion_ref = @ref AND until_at IS NULL AND package <> ALL(@still_pending::text[]);

-- name: UpsertUpdates :exec
INSERT INTO pending_updates AS u (minion_ref, from_at, package, installed, candidate, security, state)
SELECT @ref, @now, unnest(@packages::text[]), unnest(@installed::text[]), unnest(@candidates::text[]),
       unnest(@security::text[]), unnest(@states::text[])
ON CONFLICT (minion_ref, package) WHERE until_at IS NULL DO UPDATE
SET installed = excluded.installed, candidate = excluded.candidate, security = excluded.security, state = excluded.state
WHERE (u.installed, u.candidate, u.security, u.state) <> (excluded.installed, excluded.candidate, excluded.security, excluded.state);

-- name: ScanDetails :one
SELECT kept_back, held, half_configured, reboot_reasons, lists_updated_at, last_upgrade_at FROM scans WHERE minion_ref = @ref;

-- name: OpenUpdates :many
SELECT package, installed, candidate, security, state, from_at FROM pending_updates
WHERE minion_ref = @ref AND until_at IS NULL ORDER BY security <> 'yes', package;

-- name: InsertSetupJob :exec
INSERT INTO setup_jobs (jid, master, minions, audit_id, sent_at) VALUES (@jid, @master, @minions, @audit_id, @sent_at);

-- name: SetupJob :one
SELECT * FROM setup_jobs WHERE jid = @jid;

-- name: DeleteSetupJob :exec
DELETE FROM setup_jobs WHERE jid = @jid;

-- name: RefsOf :many
SELECT ref FROM minions WHERE master = @master AND id = ANY(@ids::text[]) ORDER BY ref;

-- name: NoteSetup :exec
UPDATE scans SET failure_text = @text FROM minions m
WHERE m.ref = minion_ref AND m.master = @master AND m.id = ANY(@ids::text[]) AND needs_setup;

-- name: RequestScansAfterSetup :execrows
UPDATE scans SET requested = true FROM minions m
WHERE m.ref = minion_ref AND m.master = @master AND m.id = ANY(@ids::text[]) AND NOT requested
  AND (needs_setup OR attempted_at <= @sent_at::timestamptz);
