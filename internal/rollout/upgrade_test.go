package rollout_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestAnOpenPlanOfTheFirstReleaseRemembersWhatItKeptBack(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 20, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{}', now());
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) VALUES ('default', 'web', 'accepted', 'aa', now());
		INSERT INTO scans (minion_ref, kept_back) SELECT ref, '{linux-image-amd64}' FROM minions;
		INSERT INTO rollouts (status, scope, options, created_by, created_at, acting_for)
		SELECT 'planned', unnest(ARRAY['{}', '{"packages": ["curl"]}', '{"reboot_only": true}']::jsonb[]), '{}', id, now(), id FROM users;
		INSERT INTO rollout_minions (rollout_id, minion_ref, status, pinned, passed_at) SELECT r.id, m.ref, 'planned', r.id <> 2, now() FROM rollouts r, minions m`)
	got := apptest.Scalar[string](t, db, `
		SELECT string_agg(concat_ws(' ', rollout_id, shortfall->'left', passed_at IS NOT NULL), '; ' ORDER BY rollout_id) FROM rollout_minions`)
	if want := `1 [{"why": "kept_back", "package": "linux-image-amd64"}] t; 2 f; 3 t`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestOldRolloutsKeepTheirDeclinesAndLinks(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 23, `
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{}', now());
		INSERT INTO rollouts (status, scope, options, created_by, created_at, acting_for)
		SELECT unnest(ARRAY['cancelled', 'cancelled', 'planned', 'planned']), '{}', '{}', id, now(), id FROM users;
		INSERT INTO rollout_events (rollout_id, at, username, text) VALUES (1, now(), 'approver', 'Declined: Not today'), (2, now(), 'operator', 'Cancelled.'),
			(2, now(), 'operator', 'Planned again what rollout 1 left undone.'), (3, now(), 'operator', 'Planned the reboots that rollout 2 left.');
		INSERT INTO notify_destinations VALUES (gen_random_uuid(), 'a', 'webhook', '{exemption_requested}', '{}', '{}'), (gen_random_uuid(), 'b', 'webhook', '{paused}', '{}', '{}')`)
	got := apptest.Scalar[string](t, db, `SELECT string_agg(format('%s/%s/%s/%s', declined_by, decline_reason, follows_as, follows), ' ' ORDER BY id)
		|| (SELECT string_agg(kinds::text, '' ORDER BY name) FROM notify_destinations) FROM rollouts`)
	if want := "approver/Not today// //retry/1 //reboots/2 ///{exemption_requested,exemption_decided}{paused}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
