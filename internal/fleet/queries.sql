-- name: AddPoller :exec
WITH known AS (INSERT INTO masters (name) VALUES (@master) ON CONFLICT DO NOTHING)
INSERT INTO pollers (master, name, interval_seconds) VALUES (@master, @name, @interval_seconds)
ON CONFLICT (master, name) DO UPDATE SET interval_seconds = excluded.interval_seconds;

-- name: BeginPoll :exec
UPDATE pollers SET running_since = @now::timestamptz WHERE master = @master AND name = @name;

-- name: LockPoller :one
SELECT * FROM pollers WHERE master = @master AND name = @name FOR UPDATE;

-- name: RecordPoll :exec
UPDATE pollers SET running_since = NULL, last_run_at = @ran_at::timestamptz, last_duration_ms = @duration_ms,
    last_error = @error, failures = @failures, last_success_at = coalesce(sqlc.narg(succeeded_at), last_success_at),
    last_full_at = coalesce(sqlc.narg(full_at), last_full_at)
WHERE master = @master AND name = @name;

-- name: Pollers :many
SELECT * FROM pollers WHERE master = ANY(@masters::text[]) AND name = ANY(@names::text[])
ORDER BY master, array_position(@names::text[], name);

-- name: RecordEventStream :execrows
UPDATE masters SET events_since = sqlc.narg(since), events_error = @error
WHERE name = @name AND (events_since IS DISTINCT FROM sqlc.narg(since) OR events_error <> @error);

-- name: NoteEventsHeard :exec
UPDATE masters SET events_heard_at = now() WHERE name = @name;

-- name: EventsSuffice :one
SELECT EXISTS (SELECT FROM pollers p JOIN masters m ON m.name = p.master
    WHERE p.master = @master AND p.name = @name AND p.failures = 0
      AND m.events_since < p.last_full_at AND m.events_heard_at > now() - sqlc.arg(silence)::interval
      AND coalesce(p.full_wanted_at < p.last_full_at, true)
      AND p.last_full_at BETWEEN sqlc.arg(now)::timestamptz - sqlc.arg(full_every)::interval AND sqlc.arg(now)::timestamptz);

-- name: WantFullPoll :exec
-- Another process's clock may be ahead.
UPDATE pollers SET full_wanted_at = greatest(@now::timestamptz, last_full_at, running_since) WHERE master = @master AND name = @name;

-- name: SameKeyNames :one
SELECT (ARRAY(SELECT (bucket || ' ' || id) COLLATE "C" FROM minion_keys WHERE master = @master ORDER BY 1) =
        ARRAY(SELECT unnest(@names::text[]) COLLATE "C" ORDER BY 1))::boolean;

-- name: NoticeGrains :exec
INSERT INTO grain_notices (minion_ref, noticed_at)
SELECT ref, clock_timestamp() FROM minions WHERE master = @master AND id = ANY(@ids::text[]) ORDER BY ref
ON CONFLICT (minion_ref) DO UPDATE SET noticed_at = excluded.noticed_at;

-- name: GrainNotices :many
SELECT n.minion_ref, n.noticed_at FROM grain_notices n JOIN minions m ON m.ref = n.minion_ref WHERE m.master = @master ORDER BY 1;

-- name: ForgetGrainNotices :exec
DELETE FROM grain_notices WHERE minion_ref IN (SELECT n.minion_ref FROM grain_notices n
    WHERE (n.minion_ref, n.noticed_at) IN (SELECT unnest(@refs::bigint[]), unnest(@times::timestamptz[])) ORDER BY 1 FOR UPDATE);

-- name: EventStreams :many
SELECT name, events_since, events_error FROM masters WHERE name = ANY(@names::text[]) ORDER BY name;

-- name: UnlistedKeys :many
SELECT claimed.id::text AS id, claimed.bucket::text AS bucket
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@buckets::text[]) AS bucket) claimed
WHERE NOT EXISTS (SELECT FROM minion_keys k WHERE k.master = @master AND k.id = claimed.id AND k.bucket = claimed.bucket);

-- name: DatabaseTime :one
SELECT clock_timestamp()::timestamptz;

-- name: ClaimKeyListing :execrows
UPDATE masters SET keys_listed_at = @listed_at::timestamptz
WHERE name = @master AND (keys_listed_at IS NULL OR keys_listed_at <= @listed_at::timestamptz);

-- name: DeleteUnlistedKeys :execrows
DELETE FROM minion_keys k WHERE master = @master AND k.id <> ALL(@unproven::text[]) AND NOT EXISTS (
    SELECT FROM (SELECT unnest(@ids::text[]) AS id, unnest(@buckets::text[]) AS bucket,
                        unnest(@fingerprints::text[]) AS fingerprint) listed
    WHERE (listed.id, listed.bucket, listed.fingerprint) = (k.id, k.bucket, k.fingerprint));

-- name: InsertListedKeys :execrows
-- A key that only moved between buckets keeps the time it was first seen.
INSERT INTO minion_keys (master, id, bucket, fingerprint, first_seen_at)
SELECT @master, listed.id, listed.bucket, listed.fingerprint, coalesce(m.key_seen_at, @now::timestamptz)
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@buckets::text[]) AS bucket,
             unnest(@fingerprints::text[]) AS fingerprint) listed
LEFT JOIN minions m ON m.master = @master AND m.id = listed.id AND m.fingerprint = listed.fingerprint
WHERE NOT EXISTS (SELECT FROM minion_keys k WHERE (k.master, k.id, k.bucket) = (@master, listed.id, listed.bucket));

-- name: KeyAliases :many
SELECT alias, fingerprint FROM public_keys WHERE master = @master;

-- name: StoredFingerprints :many
SELECT k.id, k.fingerprint FROM minion_keys k WHERE k.master = @master AND k.id = ANY(@ids::text[])
UNION SELECT m.id, unnest(ARRAY[m.fingerprint, m.previous_fingerprint]) FROM minions m WHERE m.master = @master AND m.id = ANY(@ids::text[]);

-- name: InsertPublicKeys :exec
INSERT INTO public_keys (master, alias, fingerprint, pem)
SELECT @master, unnest(@aliases::text[]), unnest(@fingerprints::text[]), unnest(@pems::text[]) ON CONFLICT DO NOTHING;

-- name: RenameKeyFingerprints :exec
UPDATE minion_keys k SET fingerprint = p.fingerprint FROM public_keys p
WHERE k.master = @master AND (p.master, p.alias) = (k.master, k.fingerprint) AND p.fingerprint <> k.fingerprint;

-- name: RenameMinionFingerprints :exec
UPDATE minions m SET fingerprint = p.fingerprint FROM public_keys p
WHERE m.master = @master AND (p.master, p.alias) = (m.master, m.fingerprint) AND p.fingerprint <> m.fingerprint;

-- name: ForgetFalseKeyChanges :exec
-- An upgrade of Salt that came while keys could not be read was recorded as a change of key.
UPDATE minions m SET previous_fingerprint = '' FROM public_keys p
WHERE m.master = @master AND m.previous_fingerprint <> ''
  AND (p.master, p.alias) = (m.master, m.previous_fingerprint) AND p.fingerprint = m.fingerprint;

-- name: DeleteUnusedPublicKeys :exec
DELETE FROM public_keys p WHERE p.master = @master
  AND NOT EXISTS (SELECT FROM minions m WHERE m.master = @master AND m.fingerprint = p.fingerprint)
  AND NOT EXISTS (SELECT FROM minion_keys k WHERE k.master = @master AND k.fingerprint = p.fingerprint);

-- name: MarkHidingKeys :exec
-- It runs before the minions follow the keys, while they still show the last listing.
UPDATE minion_keys k SET hides = m.fingerprint FROM minions m
WHERE k.master = @master AND k.bucket IN ('pending', 'rejected') AND (m.master, m.id) = (k.master, k.id)
  AND m.bucket = 'accepted' AND m.removed_at IS NULL AND m.fingerprint <> k.fingerprint
  AND NOT EXISTS (SELECT FROM minion_keys a WHERE (a.master, a.id, a.bucket) = (k.master, k.id, 'accepted'));

-- name: ForgetHiddenKeys :exec
UPDATE minion_keys SET hides = '' WHERE master = @master AND id = ANY(@ids::text[]) AND hides <> '';

-- name: UpsertMinionsFromKeys :exec
-- An id in two buckets takes the status of the one that can do most.
INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at)
SELECT best.master, best.id, best.bucket, best.fingerprint, best.first_seen_at FROM (
    SELECT DISTINCT ON (k.id) k.* FROM minion_keys k WHERE k.master = @master
    ORDER BY k.id, array_position(ARRAY['accepted', 'pending', 'rejected', 'denied'], k.bucket)) best
WHERE NOT EXISTS (SELECT FROM minions m WHERE m.removed_at IS NULL
                  AND (m.master, m.id, m.bucket, m.fingerprint) = (best.master, best.id, best.bucket, best.fingerprint))
ON CONFLICT (id, master) DO UPDATE SET bucket = excluded.bucket, fingerprint = excluded.fingerprint,
    previous_fingerprint = CASE WHEN minions.fingerprint = excluded.fingerprint
                                THEN minions.previous_fingerprint ELSE minions.fingerprint END,
    -- What was scanned before this time was another machine.
    key_seen_at = CASE WHEN minions.fingerprint = excluded.fingerprint THEN minions.key_seen_at ELSE sqlc.arg(now)::timestamptz END,
    removed_at = NULL, online = false, missed_pings = 0, next_ping_at = NULL,
    last_seen_at = CASE WHEN minions.online THEN greatest(minions.presence_at, last_poll(minions.master, 'presence'))
                        ELSE minions.last_seen_at END,
    grains_current = false, grains_asked_at = NULL,
    grains_at = CASE WHEN minions.grains_current THEN greatest(minions.grains_at, last_poll(minions.master, 'grains'))
                     ELSE minions.grains_at END,
    grains_hash = CASE WHEN minions.fingerprint = excluded.fingerprint THEN minions.grains_hash END;

-- name: RemoveKeylessMinions :exec
UPDATE minions m SET removed_at = @now::timestamptz, online = false, grains_current = false,
    last_seen_at = CASE WHEN online THEN greatest(presence_at, last_poll(master, 'presence')) ELSE last_seen_at END,
    grains_at = CASE WHEN grains_current THEN greatest(grains_at, last_poll(master, 'grains')) ELSE grains_at END
WHERE m.master = @master AND removed_at IS NULL
  AND NOT EXISTS (SELECT FROM minion_keys k WHERE k.master = m.master AND k.id = m.id);

-- name: ClosePeriods :exec
UPDATE minion_periods p SET until_at = @now::timestamptz FROM minions m
WHERE m.ref = p.minion_ref AND m.master = @master AND p.until_at IS NULL
  AND (m.bucket <> 'accepted' OR m.removed_at IS NOT NULL);

-- name: OpenPeriods :exec
INSERT INTO minion_periods (minion_ref, from_at)
SELECT ref, @now FROM minions m WHERE master = @master AND bucket = 'accepted' AND removed_at IS NULL
  AND NOT EXISTS (SELECT FROM minion_periods p WHERE p.minion_ref = m.ref AND p.until_at IS NULL);

-- name: AcceptedMinions :many
SELECT ref, id, online, missed_pings, next_ping_at, grains_current, grains_hash, grains_at, grains_asked_at FROM minions
WHERE master = @master AND bucket = 'accepted' AND removed_at IS NULL ORDER BY id;

-- name: RecentlySilent :many
SELECT id, next_ping_at FROM minions
WHERE master = @master AND bucket = 'accepted' AND removed_at IS NULL AND missed_pings BETWEEN 1 AND @misses::integer;

-- name: AnyOffline :one
SELECT EXISTS (SELECT FROM minions
    WHERE master = @master AND id = ANY(@ids::text[]) AND bucket = 'accepted' AND removed_at IS NULL AND NOT online);

-- name: MarkOnline :execrows
UPDATE minions m SET online = true, missed_pings = 0, next_ping_at = NULL, presence_at = heard.at
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@times::timestamptz[]) AS at) heard
WHERE m.master = @master AND m.id = heard.id AND bucket = 'accepted' AND removed_at IS NULL
  AND NOT online AND presence_at <= heard.at;

-- name: MarkOffline :many
-- The wait before the next ping doubles from 3 seconds to 10 minutes.
UPDATE minions SET online = false, missed_pings = missed_pings + 1, grains_current = false, presence_at = @asked_at::timestamptz,
    next_ping_at = sqlc.arg(now)::timestamptz + make_interval(secs => least(600, 3 * power(2, least(missed_pings, 8)))),
    last_seen_at = CASE WHEN online THEN greatest(presence_at, last_poll(master, 'presence')) ELSE last_seen_at END,
    grains_at = CASE WHEN grains_current THEN greatest(grains_at, last_poll(master, 'grains')) ELSE grains_at END
WHERE master = @master AND id = ANY(@ids::text[]) AND bucket = 'accepted' AND removed_at IS NULL
  AND presence_at <= @asked_at::timestamptz
RETURNING missed_pings;

-- name: MarkRestarted :execrows
-- A restart can change the grains, and explains a ping that went unanswered before it.
UPDATE minions m SET grains_current = false, presence_at = greatest(presence_at, started.at),
    grains_at = CASE WHEN grains_current THEN greatest(grains_at, last_poll(master, 'grains')) ELSE grains_at END
FROM (SELECT unnest(@ids::text[]) AS id, unnest(@times::timestamptz[]) AS at) started
WHERE m.master = @master AND m.id = started.id AND online;

-- name: EndPingBackOff :exec
UPDATE minions SET next_ping_at = NULL WHERE master = @master AND next_ping_at IS NOT NULL;

-- name: GrainStates :many
SELECT ref, id, grains_current, grains_hash FROM minions WHERE ref = ANY(@refs::bigint[]) ORDER BY ref;

-- name: MarkGrainsMissed :exec
UPDATE minions SET grains_current = false, grains_at = greatest(grains_at, last_poll(master, 'grains'))
WHERE ref = ANY(@refs::bigint[]) AND grains_current;

-- name: MarkGrainsAsked :exec
UPDATE minions SET grains_asked_at = @now::timestamptz WHERE master = @master AND id = ANY(@ids::text[]);

-- name: Grains :one
SELECT grains FROM minion_grains WHERE minion_ref = @ref;

-- name: Resolve :many
SELECT ref, master, id, status, fingerprint FROM minions
WHERE id = ANY(@ids::text[]) AND master = ANY(@masters::text[]) AND removed_at IS NULL AND id ~ ALL(@scope::text[])
ORDER BY id, master;

-- name: LockMaster :exec
SELECT FROM masters WHERE name = @name FOR NO KEY UPDATE;

-- name: ForgetMissingGrains :exec
UPDATE minion_grains g SET missing = (SELECT jsonb_object_agg(key, value) FROM jsonb_each(g.missing) WHERE NOT mentions_grain(@search::text, key))
WHERE g.minion_ref IN (SELECT o.minion_ref FROM minion_grains o WHERE o.missing IS NOT NULL
    AND EXISTS (SELECT FROM jsonb_object_keys(o.missing) name WHERE mentions_grain(@search::text, name)) ORDER BY 1 FOR UPDATE);
