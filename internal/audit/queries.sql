-- name: Insert :one
WITH stored AS (
    INSERT INTO audit_log (at, user_id, username, via, address, action, resource, master, minions, args, jid,
                           change_reference, outcome, result_code, message)
    VALUES (@at, @user_id, @username, @via, @address, @action, @resource, @master, @minions, @args, @jid,
            @change_reference, @outcome, @result_code, @message)
    RETURNING id, outcome
), leased AS (
    INSERT INTO audit_leases (intent, process, expires_at)
    SELECT stored.id, @process::uuid, clock_timestamp() + @lease_time::interval FROM stored WHERE stored.outcome IS NULL
)
SELECT id FROM stored;

-- name: Finish :exec
INSERT INTO audit_log (at, settles, outcome, result_code, message)
VALUES (@at, @settles, @outcome, @result_code, @message)
ON CONFLICT (settles) DO NOTHING;

-- name: RecordedSince :one
SELECT EXISTS (SELECT FROM audit_log
               WHERE settles IS NULL AND resource = @resource AND username = @username AND address = @address AND at > @since);

-- name: RenewLeases :exec
UPDATE audit_leases SET expires_at = now() + @lease_time::interval WHERE process = @process;

-- name: DropLeases :exec
DELETE FROM audit_leases WHERE intent IN (
    SELECT l.intent FROM audit_leases l
    WHERE l.taken_at < now() - @longest::interval
       OR EXISTS (SELECT FROM audit_log o WHERE o.settles = l.intent)
    FOR UPDATE SKIP LOCKED);

-- name: DisownLeases :exec
UPDATE audit_leases SET process = gen_random_uuid(), expires_at = least(expires_at, now()) WHERE intent = ANY(@abandoned::bigint[]);

-- name: FinishOrphans :execrows
-- An intent with a jid is finished by whoever follows that job. A kill only names its victim's.
INSERT INTO audit_log (at, settles, outcome, result_code, message)
SELECT @now::timestamptz, a.id, 'unknown', 500, @message::text FROM audit_leases l JOIN audit_log a ON a.id = l.intent
WHERE l.expires_at < now() - @grace::interval AND (a.jid = '' OR a.action = 'job.kill') ORDER BY a.id
ON CONFLICT (settles) DO NOTHING;

-- name: LockCopy :one
SELECT p.position, (p.position = 0 OR EXISTS (SELECT FROM audit_chain c WHERE c.position = p.position AND c.hash = p.hash))::boolean AS in_chain
FROM audit_copy p FOR UPDATE SKIP LOCKED;

-- name: MoveCopy :exec
UPDATE audit_copy SET position = @position, hash = @hash;

-- name: Uncopied :many
-- An outcome comes with the facts of its intent, so that a line can be read alone.
SELECT c.position, c.hash, r.at, r.settles, r.outcome, r.result_code, r.message, a.id AS entry, a.user_id, a.username, a.via,
       a.address, a.action, a.resource, a.master, a.minions, a.args, a.jid, a.change_reference
FROM audit_chain c JOIN audit_log r ON r.id = c.record JOIN audit_log a ON a.id = coalesce(r.settles, r.id)
WHERE c.position > @after ORDER BY c.position LIMIT @batch;

-- name: CountRefusal :one
INSERT INTO audit_refusals AS r (source, since, count) VALUES (@source, @now, 1)
ON CONFLICT (source) DO UPDATE SET since = CASE WHEN r.since > @expired THEN r.since ELSE excluded.since END,
                                   count = CASE WHEN r.since > @expired THEN r.count + 1 ELSE 1 END
RETURNING since, count;
