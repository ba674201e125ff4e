-- +goose Up

ALTER TABLE minion_findings DROP CONSTRAINT minion_findings_kind_check,
    ADD CONSTRAINT minion_findings_kind_check CHECK (kind IN ('reboot', 'restart', 'half_configured'));
-- The deadline is new, so it starts now, and the days that are over stay as they were.
INSERT INTO minion_findings SELECT minion_ref, 'restart', now() FROM scans WHERE stale_services <> '{}';
INSERT INTO compliance_queue SELECT minion_ref FROM scans WHERE stale_services <> '{}';

CREATE TRIGGER judge_interrupted AFTER UPDATE ON scans FOR EACH ROW WHEN (OLD.interrupted <> NEW.interrupted) EXECUTE FUNCTION queue_minion_ref();

-- Each distinct thing that minions say of a repository. key is its id on the minions.
CREATE TABLE repositories (
    id             integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest         text NOT NULL UNIQUE,
    key            text NOT NULL,
    name           text NOT NULL,
    url            text NOT NULL,
    vendor         boolean NOT NULL,
    problem        text NOT NULL,
    key_expires_at timestamptz
);
ALTER TABLE scans ADD COLUMN repository_ids integer[] NOT NULL DEFAULT '{}';

-- The versions of the packages that the minion has lost. One that comes back is no addition, so its fixes keep their deadlines.
ALTER TABLE inventories ADD COLUMN departed integer[] NOT NULL DEFAULT '{}';
