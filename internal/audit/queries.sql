-- name: Insert :one
INSERT INTO audit_log (at, user_id, username, via, address, action, resource, master, minions, args, jid,
                       change_reference, outcome, result_code, message)
VALUES (@at, @user_id, @username, @via, @address, @action, @resource, @master, @minions, @args, @jid,
        @change_reference, @outcome, @result_code, @message)
RETURNING id;

-- name: Settle :exec
INSERT INTO audit_log (at, settles, outcome, result_code, message)
VALUES (@at, @settles, @outcome, @result_code, @message)
ON CONFLICT (settles) DO NOTHING;
