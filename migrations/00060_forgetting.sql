-- +goose Up

-- Deleting an upgrade or a rating looks for the rows that name it.
DROP INDEX pending_updates_closed_upgrade;
CREATE INDEX pending_updates_any_upgrade ON pending_updates (upgrade_id);
CREATE INDEX pending_updates_rating ON pending_updates (rating_id) WHERE rating_id IS NOT NULL;
CREATE INDEX earlier_updates_rating ON earlier_updates (rating_id) WHERE rating_id IS NOT NULL;
CREATE INDEX ratings_upgrade ON ratings (upgrade_id);
