-- Statements that write many scans lock them in order, so that they cannot deadlock.

-- name: RequestScans :exec
INSERT INTO scans (minion_ref, due_at, requested) SELECT DISTINCT unnest(@refs::bigint[]), @now::timestamptz, true ORDER BY 1
ON CONFLICT (minion_ref) DO UPDATE SET requested = true, due_at = least(scans.due_at, excluded.due_at);

-- name: RequestScanOf :execrows
UPDATE scans SET due_at = least(due_at, @now::timestamptz) FROM minions m
WHERE m.ref = minion_ref AND m.master = @master AND m.id = @id;

-- name: PlanRound :exec
-- Gives each batch its turn within the spread, which began a while ago if the round is late. A minion that has missed a round goes first.
INSERT INTO scans (minion_ref, due_at)
SELECT m.ref, sqlc.arg(now)::timestamptz + CASE WHEN s.attempted_at > sqlc.arg(now)::timestamptz - 2 * sqlc.arg(spread)::interval
    THEN greatest(interval '0', sqlc.arg(spread)::interval * ((row_number() OVER (ORDER BY m.ref) - 1) / sqlc.arg(batch)::integer)
         / ceil(count(*) OVER () / sqlc.arg(batch)::integer::float8) - sqlc.arg(late)::interval)
    ELSE interval '0' END
FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL ORDER BY m.ref
ON CONFLICT (minion_ref) DO UPDATE SET due_at = least(scans.due_at, excluded.due_at);

-- name: ChangedMinions :many
-- Those that are new, back, known by a new key, or left outdated by a run that no rollout follows.
-- Each scan is looked up, where a join would read those of every master.
SELECT m.ref FROM minions m LEFT JOIN LATERAL (SELECT asked_at, away, outdated, outcome FROM scans WHERE minion_ref = m.ref LIMIT 1) s ON true
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
  AND (s.asked_at IS NULL OR s.asked_at < m.key_seen_at OR s.away
       OR s.outdated AND s.outcome = 'ok' AND s.asked_at < @asked_before::timestamptz
          AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = m.ref)
          -- One that has yet to answer would otherwise be sent a job at every check.
          AND NOT EXISTS (SELECT FROM scan_jobs j WHERE j.kind = 'status' AND m.ref = ANY(j.waiting)));

-- name: NewlyAway :many
SELECT m.ref FROM minions m LEFT JOIN scans s ON s.minion_ref = m.ref
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND NOT m.online AND m.missed_pings > 0
  AND s.away IS NOT TRUE;

-- name: AskAlone :exec
UPDATE scans SET alone = true, due_at = least(due_at, @now::timestamptz)
WHERE minion_ref IN (SELECT o.minion_ref FROM scans o WHERE o.minion_ref = ANY(@refs::bigint[]) ORDER BY 1 FOR UPDATE);

-- name: FirstDue :one
SELECT s.minion_ref, s.send_known, s.alone FROM scans s JOIN minions m ON m.ref = s.minion_ref
WHERE s.due_at <= @now::timestamptz AND (NOT s.alone OR @or_alone::boolean)
  AND s.queue = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
ORDER BY s.requested DESC, s.due_at, s.minion_ref LIMIT 1;

-- name: DueScans :many
SELECT s.minion_ref FROM scans s JOIN minions m ON m.ref = s.minion_ref
WHERE s.due_at <= @now::timestamptz AND s.send_known = @send_known AND NOT s.alone
  AND s.queue = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
ORDER BY s.requested DESC, s.due_at, s.minion_ref LIMIT @batch::integer;

-- name: ClaimDue :many
-- A digest is dropped if the stored report is old, is another machine's, or was read in the light of other grains.
WITH earlier AS (SELECT d.minion_ref, d.due_at, d.send_known FROM scans d WHERE d.minion_ref = ANY(@refs::bigint[]) FOR UPDATE SKIP LOCKED)
UPDATE scans s SET due_at = NULL, asked_at = @now::timestamptz, away = false, alone = false,
    status_digest = CASE WHEN s.outcome = 'ok' AND NOT s.outdated AND s.reported_at >= greatest(m.key_seen_at, @reported_since::timestamptz)
        AND s.report_grains = concat_ws('/', m.os_family, m.os, m.osrelease) THEN s.status_digest ELSE '' END
FROM earlier, minions m
WHERE s.minion_ref = ANY(@refs::bigint[]) AND m.ref = ANY(@refs::bigint[]) AND earlier.minion_ref = s.minion_ref AND m.ref = s.minion_ref
  AND earlier.due_at <= @now::timestamptz AND earlier.send_known = @send_known::boolean
  AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
RETURNING m.ref, m.id, s.contract, s.inventory_hash, s.status_digest, coalesce(earlier.due_at, @now::timestamptz)::timestamptz AS due_since;

-- name: NextDue :one
-- The index has those that were requested apart from the rest.
SELECT first.due_at FROM unnest('{true,false}'::boolean[]) AS part, LATERAL (
    SELECT s.due_at FROM scans s JOIN minions m ON m.ref = s.minion_ref
    WHERE s.requested = part AND s.due_at IS NOT NULL AND s.queue = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
    ORDER BY s.due_at LIMIT 1) first
ORDER BY 1 LIMIT 1;

-- name: MarkOutdated :exec
UPDATE scans SET outdated = true, outdated_at = @now::timestamptz
WHERE minion_ref IN (SELECT o.minion_ref FROM scans o WHERE o.minion_ref = ANY(@refs::bigint[]) ORDER BY 1 FOR UPDATE);

-- name: LockScans :exec
-- The update writes nothing, but takes the lock.
INSERT INTO scans (minion_ref) SELECT DISTINCT unnest(@refs::bigint[]) ORDER BY 1
ON CONFLICT (minion_ref) DO UPDATE SET requested = scans.requested WHERE false;

-- name: StoredScans :many
-- A scan is overtaken if a later question has been answered, or an apply sent, since this one was asked.
SELECT minion_ref, updates_digest, inventory_hash, status_digest,
    m.os_family, m.os, m.osrelease, concat_ws('/', m.os_family, m.os, m.osrelease)::text AS report_grains,
    coalesce(greatest(attempted_at, outdated_at) > @asked_at::timestamptz, false)::boolean AS overtaken,
    coalesce(inventory_at > @asked_at::timestamptz, false)::boolean AS inventory_overtaken
FROM scans CROSS JOIN LATERAL (SELECT os_family, os, osrelease FROM minions WHERE ref = minion_ref LIMIT 1) m
WHERE minion_ref = ANY(@refs::bigint[]);

-- name: DateScans :exec
-- Triggers on pending_updates date a change by its scan.
UPDATE scans SET attempted_at = @asked_at::timestamptz WHERE minion_ref = ANY(@refs::bigint[]) AND updates_digest IS NOT NULL;

-- name: RecordFailure :batchexec
UPDATE scans SET outcome = @outcome, attempted_at = @asked_at::timestamptz, away = @away, failure_kind = @failure_kind,
    failure_text = @failure_text, needs_setup = @needs_setup, requested = false, status_digest = '',
    send_known = send_known AND @failure_kind = 'not_returned'
WHERE minion_ref = @ref;

-- name: ConfirmScans :exec
-- Does what RecordFigures would with the report that is stored. Only a good scan has a digest.
UPDATE scans SET attempted_at = @asked_at::timestamptz, good_at = @asked_at::timestamptz, away = false, requested = false,
    inventory_at = @asked_at::timestamptz, inventory_error = '', refresh_error = CASE WHEN lists_updated_at > refresh_at THEN '' ELSE refresh_error END
WHERE minion_ref = ANY(@refs::bigint[]);

-- name: ForgetKnown :exec
UPDATE scans SET send_known = false, status_digest = '' WHERE minion_ref = ANY(@refs::bigint[]);

-- name: RecordFigures :batchexec
-- While a rollout holds a minion, only its own read-back shows that its apply is over.
UPDATE scans s SET outcome = 'ok', attempted_at = @asked_at::timestamptz, good_at = @asked_at::timestamptz, away = false,
    failure_kind = '', failure_text = '', needs_setup = false, requested = false,
    inventory_hash = coalesce(sqlc.narg(inventory_hash), s.inventory_hash),
    inventory_at = CASE WHEN sqlc.narg(inventory_hash) IS NULL THEN s.inventory_at ELSE @asked_at::timestamptz END,
    inventory_error = CASE WHEN sqlc.narg(inventory_hash) IS NULL THEN s.inventory_error ELSE '' END,
    contract = @contract, pending_count = @pending_count,
    outdated = @running::boolean OR s.outdated AND NOT @read_back::boolean AND EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = s.minion_ref),
    security_count = @security_count, patching_needed = @patching_needed, reboot_required = @reboot_required,
    source = @source, repositories = @repositories, repository_ids = @repository_ids, withheld_count = @withheld_count,
    release = @release::text, branch = @branch::text, kernel_running = @kernel_running,
    kept_back = @kept_back, held = @held, half_configured = @half_configured,
    holds = @holds, old_kernels = @old_kernels, reboot_only_services = @reboot_only_services, boot_full = @boot_full, interrupted = @interrupted,
    reboot_reasons = @reboot_reasons, stale_services = @stale_services, stale_packages = @stale_packages, stopped_services = @stopped_services, lists_updated_at = @lists_updated_at,
    last_upgrade_at = @last_upgrade_at, send_known = @send_known, updates_digest = @updates_digest,
    status_digest = @status_digest, report_grains = @report_grains, reported_at = @asked_at::timestamptz,
    refresh_error = CASE WHEN @lists_updated_at > s.refresh_at THEN '' ELSE s.refresh_error END,
    oldest_pending_at = CASE WHEN s.updates_digest = @updates_digest THEN s.oldest_pending_at ELSE (
        SELECT min(u.from_at) FROM pending_updates u
        WHERE u.minion_ref = s.minion_ref AND u.until_at IS NULL
          AND (u.state IN ('installable', 'kept_back') OR u.state = 'held' AND u.security <> 'no')) END
WHERE s.minion_ref = @ref;

-- name: ScanDetails :one
SELECT contract, kept_back, held, half_configured, reboot_reasons, stale_services, repositories, inventory_at, inventory_error,
       holds, old_kernels, interrupted, repository_ids
FROM scans WHERE minion_ref = @ref;

-- name: ScanNotes :many
SELECT minion_ref, refreshing, refresh_at, refresh_error, stale_services, reboot_only_services, stopped_services, (old_kernels <> '{}')::boolean AS has_old_kernels,
       (CASE WHEN source->>'failing' IS NOT NULL THEN (
           SELECT array_agg(r.key ORDER BY r.key) FROM repositories r WHERE r.id = ANY(repository_ids) AND r.problem <> '' HAVING NOT bool_or(r.vendor)) END)::text[] AS dispensable
FROM scans WHERE minion_ref = ANY(@refs::bigint[]);

-- name: NoteSetup :exec
UPDATE scans SET failure_kind = @kind, failure_text = @text
WHERE minion_ref IN (SELECT o.minion_ref FROM scans o WHERE o.minion_ref = ANY(@refs::bigint[]) AND o.needs_setup ORDER BY 1 FOR UPDATE);

-- name: BeginSetup :exec
UPDATE scans SET setup_at = @now::timestamptz
WHERE minion_ref IN (SELECT o.minion_ref FROM scans o WHERE o.minion_ref = ANY(@refs::bigint[]) ORDER BY 1 FOR UPDATE);

-- name: DueForSetup :many
-- Those that have lost the formula or run an older one. A loss is mended at once, unless the last attempt brought no good scan.
SELECT m.ref, m.id FROM minions m JOIN scans s ON s.minion_ref = m.ref
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
  AND s.contract > 0 AND s.good_at >= m.key_seen_at AND (s.needs_setup OR s.outcome = 'ok' AND s.contract < @contract::integer)
  AND (s.setup_at IS NULL OR s.setup_at < @before::timestamptz OR s.needs_setup AND s.setup_at < s.good_at)
  AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = m.ref)
ORDER BY s.setup_at NULLS FIRST, m.ref LIMIT @batch::integer;

-- name: Sources :many
SELECT minion_ref, source FROM scan_sources WHERE minion_ref = ANY(@refs::bigint[]);

-- name: BeginRefresh :exec
INSERT INTO scans (minion_ref, refreshing, refresh_at) SELECT unnest(@refs::bigint[]), true, @now::timestamptz ORDER BY 1
ON CONFLICT (minion_ref) DO UPDATE SET refreshing = true, refresh_at = excluded.refresh_at;

-- name: EndRefresh :exec
UPDATE scans SET refreshing = false, refresh_at = @now::timestamptz, refresh_error = @error WHERE minion_ref = @ref;

-- name: DeferRefresh :execrows
-- For a minion that the daily refresh would come back to anyway.
UPDATE scans SET refreshing = false, refresh_at = @as_if_at::timestamptz
WHERE minion_ref = @ref AND refresh_error = '' AND coalesce(lists_updated_at < @before::timestamptz, true);

-- name: SetRefreshErrors :exec
INSERT INTO scans (minion_ref, refresh_at, refresh_error) SELECT unnest(@refs::bigint[]), @now::timestamptz, unnest(@errors::text[]) ORDER BY 1
ON CONFLICT (minion_ref) DO UPDATE SET refresh_at = excluded.refresh_at, refresh_error = excluded.refresh_error;

-- name: ClearRefreshErrors :many
UPDATE scans SET refresh_error = '' WHERE minion_ref IN (SELECT o.minion_ref FROM scans o
    WHERE o.minion_ref = ANY(@refs::bigint[]) AND o.refresh_error <> '' AND o.refresh_at <= @sent_at::timestamptz ORDER BY 1 FOR UPDATE)
RETURNING minion_ref;

-- name: DueForRefresh :many
SELECT m.ref, m.id FROM minions m JOIN scans s ON s.minion_ref = m.ref
WHERE m.master = @master AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.online
  AND s.contract >= @first_contract::integer AND s.outcome <> 'unsupported' AND NOT s.needs_setup AND NOT s.refreshing
  AND coalesce(s.refresh_at < CASE WHEN s.refresh_error = '' AND s.source->>'failing' IS NULL THEN @before::timestamptz ELSE @failed_before::timestamptz END, true)
  -- A minion that refreshes its lists by itself is left to it, unless only our refresh can tell of a newer release, or that a repository is mended.
  AND (s.refresh_error <> '' OR s.source->>'fault' = 'release_locked' OR s.source->>'failing' IS NOT NULL OR coalesce(s.lists_updated_at < @before::timestamptz, true))
  AND NOT EXISTS (SELECT FROM minion_locks l WHERE l.minion_ref = m.ref)
ORDER BY s.refresh_at NULLS FIRST, m.ref LIMIT @batch::integer;

-- name: Locked :many
SELECT minion_ref FROM minion_locks WHERE minion_ref = ANY(@refs::bigint[]) ORDER BY 1;
