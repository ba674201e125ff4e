-- +goose Up

-- A step of a rollout finds the few minions that it needs without reading the others.
CREATE INDEX rollout_minions_order ON rollout_minions (rollout_id, status, tier, wave, minion_ref);
CREATE INDEX rollout_minions_due ON rollout_minions (rollout_id) WHERE stage <> '' AND NOT sent;
CREATE INDEX rollout_minions_to_download ON rollout_minions (rollout_id, coalesce((download->>'tries')::integer, 0), wave, minion_ref)
    WHERE status = 'waiting' AND stage = '' AND coalesce(download->>'state', '') <> 'downloaded';

-- Deleting a job looks for the minions that name it.
DROP INDEX rollout_minions_awaited;
CREATE INDEX rollout_minions_job ON rollout_minions (jid);

-- A new status is noted with its minion, so that an index need not read the whole rollout again.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION note_rollout() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (kind, ref) VALUES ('rollout_statuses', NEW.rollout_id), ('rollout_minion', NEW.minion_ref);
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- It also checks only their keys.
CREATE INDEX public_keys_fingerprint ON public_keys (master, fingerprint);
