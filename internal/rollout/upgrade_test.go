package rollout_test

import (
	"testing"

	"github.com/saltern/saltern/internal/console/consoletest"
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
	got := consoletest.Scalar[string](t, db, `
		SELECT string_agg(concat_ws(' ', rollout_id, shortfall->'left', passed_at IS NOT NULL), '; ' ORDER BY rollout_id) FROM rollout_minions`)
	if want := `1 [{"why": "kept_back", "package": "linux-image-amd64"}] t; 2 f; 3 t`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
