package patch_test

import (
	"testing"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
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

func TestAnUpgradeIsStoredOnceWhateverMinionsSayOfIt(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 20, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at, online)
		SELECT 'default', unnest('{critical,low,unrated}'::text[]), 'accepted', 'aa', now() - interval '9 days', true;
		INSERT INTO scans (minion_ref, outcome, attempted_at, good_at, contract) SELECT ref, 'ok', now(), now(), 1 FROM minions;
		INSERT INTO upgrades VALUES
			(DEFAULT, 'a', 'curl', 'curl', '1', '2', 'rpm', '', 'baseos', 'critical', '{SUSE-2027-1a}', '{CVE-2027-1,CVE-2027-2}', '{SUSE-2027-1A,CVE-2027-1,CVE-2027-2}'),
			(DEFAULT, 'b', 'curl', 'curl', '1', '2', 'rpm', '', 'baseos', 'low', '{}', '{}', '{}'),
			(DEFAULT, 'c', 'curl', 'curl', '1', '2', 'rpm', '', 'baseos', '', '{}', '{}', '{}');
		INSERT INTO pending_updates (minion_ref, from_at, upgrade_id, package, security, state) SELECT ref, now() - interval '8 days', ref, 'curl', 'yes', 'installable' FROM minions`)
	env := apptest.Start(t, apptest.Options{Stopped: true, Console: func(options *app.Options) { options.DB = db }})
	w := world{env, t, env.User(t, permit.Admin)}
	want := map[string]advisory.Rating{"critical": {Severity: "critical", Advisories: []string{"SUSE-2027-1a"}, CVEs: []string{"CVE-2027-1", "CVE-2027-2"}},
		"low": {Severity: "low", Advisories: []string{}, CVEs: []string{}}, "unrated": {Advisories: []string{}, CVEs: []string{}}}
	const counts = `SELECT concat_ws(' ', (SELECT count(*) FROM upgrades), (SELECT count(*) FROM ratings), (SELECT count(*) FROM advisory_upgrades),
		(SELECT count(*) FROM pending_updates), (SELECT count(*) FROM earlier_updates))`
	check := func(when, rows string) {
		for id, rating := range want {
			equal(t, id+" "+when, w.report(id).Updates[0].Rating, rating)
		}
		equal(t, "upgrades, ratings, links, updates and earlier readings "+when, apptest.Scalar[string](t, db, counts), rows)
	}
	scan := func(id string) {
		rating := want[id]
		w.Sim.Add(saltsim.Minion{ID: id, Synced: true, Manager: "dnf", Packages: []saltsim.Package{{Name: "curl", Installed: "1", Candidate: "2", Origin: "baseos",
			Security: true, Severity: rating.Severity, Advisories: rating.Advisories, CVEs: rating.CVEs}}})
		ref := apptest.Scalar[int64](t, db, "SELECT ref FROM minions WHERE id = $1", id)
		_, err := w.Patch.Scan(t.Context(), salt.DefaultMaster, []fleet.Identity{{Ref: ref, Master: salt.DefaultMaster, ID: id}})
		apptest.Must(t, err)
	}
	check("after the upgrade", "1 2 3 3 0")
	for id := range want {
		scan(id)
	}
	check("after saying the same again", "1 2 3 3 0")

	want["low"] = advisory.Rating{Severity: "moderate", Advisories: []string{}, CVEs: []string{"CVE-2027-3"}}
	scan("low")
	check("after learning more", "1 3 4 3 1")
	for name, want := range map[string]bool{"suse-2027-1A": true, "cve-2027-3": true, "CVE-2027-4": false} {
		known, err := advisory.IsKnown(t.Context(), db, name)
		equal(t, name, []any{known, err}, []any{want, nil})
	}
}
