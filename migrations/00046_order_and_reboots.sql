-- +goose Up

-- Both are fixed when a plan is confirmed: the minion's place in the order of groups, and that the plan showed it as never rebooted.
ALTER TABLE rollout_minions ADD COLUMN tier integer NOT NULL DEFAULT 0, ADD COLUMN kept_up boolean NOT NULL DEFAULT false;

CREATE TABLE never_reboot_groups (
    group_id bigint PRIMARY KEY REFERENCES groups
);

-- A minion whose grains were never read may be in any group that has a search.
CREATE VIEW never_reboot_minions AS
SELECT gm.minion_ref FROM never_reboot_groups n JOIN group_members gm ON gm.group_id = n.group_id WHERE gm.until_at IS NULL
UNION ALL
SELECT m.ref FROM minions m
WHERE EXISTS (SELECT FROM never_reboot_groups n JOIN groups g ON g.id = n.group_id WHERE g.search <> '')
  AND NOT EXISTS (SELECT FROM minion_grains x WHERE x.minion_ref = m.ref);
