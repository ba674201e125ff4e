package patch_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
)

func TestAScanStoredByTheFirstReleaseIsKeptAndIsNotClean(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 20, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online)
		SELECT 'default', unnest('{held,patched}'::text[]), 'accepted', 'aa', now() - interval '9 days', true;
		INSERT INTO scans (minion_ref, outcome, attempted_at, good_at, lists_updated_at, contract, security_count) SELECT ref, 'ok', now(), now(), now(), 1, 0 FROM minions;
		INSERT INTO upgrades VALUES (DEFAULT, '', 'curl', 'curl', '1', '2', 'deb', '', '', '', '{}', '{}', '{}');
		INSERT INTO pending_updates (minion_ref, from_at, upgrade_id, package, security, state) SELECT ref, now(), 1, 'curl', 'yes', 'held' FROM minions WHERE id = 'held';
		INSERT INTO settings VALUES ('patch.daily_refresh', 'false')`)

	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(options *app.Options) { options.DB = db }})
	w := world{env, t, env.User(t, permit.Admin)}
	equal(t, "held", w.report("held").Minion.Verdict.Reasons(), []clean.Reason{clean.Held, clean.OldFormula})
	equal(t, "its update", w.report("held").Updates[0].Candidate, "2")
	equal(t, "patched", w.report("patched").Minion.Verdict.Reasons(), []clean.Reason{clean.OldFormula})
	on, err := w.Patch.DailyRefresh(t.Context(), w.admin)
	equal(t, "the daily refresh that an admin turned off", []any{on, err}, []any{false, nil})
}
