package rollout_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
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

func TestARolloutThatTheFirstReleaseLeftInMidFlightGoesOn(t *testing.T) {
	t.Parallel()
	stored, err := os.ReadFile("testdata/mid_flight.sql")
	apptest.Must(t, err)
	db := pgtest.Released(t, 20, string(stored))
	const rowCounts = `SELECT concat_ws(' ', (SELECT count(*) FROM minions), (SELECT count(*) FROM pending_updates), (SELECT count(*) FROM minion_findings),
		(SELECT count(*) FROM compliance_periods), (SELECT count(*) FROM jobs), (SELECT count(*) FROM rollout_jobs), (SELECT count(*) FROM rollout_events),
		(SELECT count(*) FROM minion_locks), (SELECT count(*) FROM audit_log))`
	before := apptest.Scalar[string](t, db, rowCounts)
	apptest.Must(t, db.Migrate(t.Context()))
	if after := apptest.Scalar[string](t, db, rowCounts); after != before {
		t.Errorf("the upgrade turned the row counts %s into %s", before, after)
	}

	// The apply that was in flight ended while the console was down, and the master has forgotten it.
	stoppedAt := apptest.Scalar[time.Time](t, db, "SELECT max(sent_at) FROM rollout_jobs")
	minions := apptest.Hosts("a-done", "b-unhealthy", "c-applying", "d-waiting", "e-removed", "f-silent")
	for i := range minions {
		minions[i].BootID = "boot-" + minions[i].ID
		minions[i].States = map[string]bool{"patch.hooks.out": true, "patch.hooks.in": true, "patch.hooks.check": true}
	}
	minions[2].Runs = []saltsim.Run{{ID: apptest.Scalar[string](t, db, "SELECT jid FROM rollout_minions WHERE sent"), Kind: "apply", State: "succeeded", Started: stoppedAt,
		Changes: map[string]saltsim.PackageChange{"openssl": {Old: "3.0.1", New: "3.0.2"}, "linux-image": {Old: "6.1.1", New: "6.1.2"}}}}
	minions[2].Package("openssl").Installed, minions[2].Package("linux-image").Installed, minions[2].RebootReasons = "3.0.2", "6.1.2", []string{"linux-image"}
	env := apptest.Start(t, apptest.Options{Minions: minions, Stopped: true, Console: func(options *app.Options) { options.DB = db }})
	env.Advance(time.Until(stoppedAt) + time.Minute)
	b := bench{env, env.User(t, "operator")}
	b.exec(t, "UPDATE tasks SET due_at = now(), lease = NULL, leased_until = NULL")
	// That release's simulator made its keys another way.
	for _, minion := range minions {
		b.exec(t, `WITH m AS (UPDATE minions SET fingerprint = $2 WHERE id = $1 RETURNING ref), k AS (UPDATE minion_keys SET fingerprint = $2 WHERE id = $1)
			UPDATE rollout_minions SET fingerprint = $2 FROM m WHERE minion_ref = m.ref`, minion.ID, b.Sim.Fingerprint(saltsim.Accepted, minion.ID))
	}
	env.Run(t)

	ended := b.awaitStatus(t, 1, rollout.Failed)
	wantStatuses(t, ended, rollout.Failed, rollout.HostSucceeded, rollout.HostFailed, rollout.HostSucceeded, rollout.HostSucceeded, rollout.HostSkipped, rollout.HostPlanFailed)
	for id, want := range map[string]string{"a-done": "", "b-unhealthy": "", "c-applying": "reboot check in", "d-waiting": "out apply reboot check in", "e-removed": "", "f-silent": ""} {
		// Idle minions are also given this release's formula.
		if got := strings.TrimSpace(strings.ReplaceAll(b.story(id), "sync", "")); got != want {
			t.Errorf("%s had %q after the upgrade, want %q", id, got, want)
		}
	}
	if hosts := ended.Hosts; !hosts[0].Rebooted() || !hosts[1].Unhealthy() || !hosts[1].Drained() || hosts[2].Drained() || !hosts[4].Dropped() || !hosts[5].Unreached() {
		t.Errorf("the minions are %+v", hosts)
	}
	if report, err := audit.Verify(t.Context(), db, ""); err != nil || !report.Intact() {
		t.Errorf("the audit log: %+v, %v", report, err)
	}
}

func TestStoredMessagesBecomeReasonsThatSayTheSame(t *testing.T) {
	t.Parallel()
	const kept = "Local configuration files were kept in place of new versions: /etc/a.conf."
	cases := []struct{ message, flag, codes, reads string }{
		{message: ""},
		{message: "dpkg failed.\nE: no space", codes: "reported"},
		{message: "The minion did not answer.", codes: "no_answer"},
		{message: "No result of the dry run arrived. The master is away.", codes: "no_dry_run_result"},
		{message: "Removed from the plan by a.b@example.com.", codes: "removed"},
		{message: "The rollout was cancelled before its turn.", codes: "cancelled"},
		{message: "Plan outdated. Refused: curl is held.", flag: "outdated", codes: "plan_outdated reported"},
		{message: "Plan outdated; it will be skipped. It changed.", flag: "outdated", codes: "plan_outdated will_be_skipped reported", reads: "Plan outdated. It will be skipped. It changed."},
		{message: "The key of web changed after the dry run. [key_changed]", codes: "key_changed"},
		{message: "The drain failed. Exit 1. It could not be undrained. Exit 2.", codes: "drain_failed reported undrain_failed"},
		{message: "The health check did not pass. Exit 1.\n" + kept, flag: "unhealthy", codes: "health_failed reported configs_kept"},
		{message: "Settled by ops: Looked at it.\nThe health check did not pass. Exit 1.", codes: "settled health_failed reported"},
		{message: "No result of the undrain arrived, so it may or may not have run. It will not be sent again.", flag: "outdated", codes: "no_result plan_outdated",
			reads: "No result of the undrain arrived, so it may or may not have run. It will not be sent again. Plan outdated."},
		{message: "It has not come back with a new boot id in 15 minutes. The reboot will not be sent again.", codes: "reboot_timeout"},
	}
	statements := `INSERT INTO masters (name) VALUES ('default');
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{}', now());
		INSERT INTO rollouts (status, scope, options, created_by, created_at, acting_for) SELECT 'failed', '{}', '{}', id, now(), id FROM users;`
	for i, c := range cases {
		statements += fmt.Sprintf(`INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) VALUES ('default', 'web%d', 'accepted', 'aa', now());
			INSERT INTO rollout_minions (rollout_id, minion_ref, status, message, outdated, unhealthy) SELECT 1, max(ref), 'failed', $$%s$$, %t, %t FROM minions;`,
			i, c.message, c.flag == "outdated", c.flag == "unhealthy")
	}
	db := pgtest.Upgraded(t, 20, statements)
	for i, c := range cases {
		host := rollout.Host{Reasons: apptest.Scalar[[]rollout.Reason](t, db, "SELECT reasons FROM rollout_minions ORDER BY minion_ref OFFSET $1 LIMIT 1", i)}
		codes := strings.Join(slicex.Map(host.Reasons, func(reason rollout.Reason) string { return string(reason.Code) }), " ")
		if codes != c.codes || host.Message() != cmp.Or(c.reads, c.message) || host.Unhealthy() != (c.flag == "unhealthy") || host.Outdated() != (c.flag == "outdated") {
			t.Errorf("%q became %s, and reads %q", c.message, codes, host.Message())
		}
	}
}

func TestStoredWaitsAndMilestonesGetTheirCodes(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 20, `
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{}', now());
		INSERT INTO rollouts (status, hold, scope, options, created_by, created_at, acting_for)
		SELECT 'running', unnest(ARRAY['', 'The canary is soaking.', 'A canary has gone offline since it was patched. Nothing more starts until it is back.',
			'More minions went wrong than the failure budget of 2 allows.', 'operator asked for it.', 'Nothing was sent. The master is away.', 'Other words.']), '{}', '{}', id, now(), id FROM users;
		INSERT INTO rollout_events (rollout_id, at, username, text)
		SELECT 1, now(), 'saltern', unnest(ARRAY['Canary started.', 'Wave 12 started.', 'Wave 12 began to reboot.', 'Declined: Wave 3 started.'])`)
	got := apptest.Scalar[string](t, db, `SELECT string_agg(hold_code, ' ' ORDER BY id) || '; ' || (SELECT string_agg(milestone, ', ' ORDER BY id) FROM rollout_events) FROM rollouts`)
	if want := " soaking canary_offline over_budget paused_by_person cannot_send unrecorded; started 0, started 12, rebooting 12"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatAMinionWasBusyWithBecomesACode(t *testing.T) {
	t.Parallel()
	db := pgtest.Upgraded(t, 62, `
		INSERT INTO masters (name) VALUES ('default');
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('operator', '', '{}', now());
		INSERT INTO minions (master, id, bucket, fingerprint, key_seen_at) VALUES ('default', 'web', 'accepted', 'aa', now());
		INSERT INTO rollouts (status, scope, options, created_by, created_at, acting_for) SELECT 'failed', '{}', '{}', id, now(), id FROM users;
		INSERT INTO rollout_minions (rollout_id, minion_ref, status, reasons, download) SELECT 1, ref, 'failed', '[
			{"code": "busy_too_long", "subject": "10 minutes for apt-get, which holds the package lock"}, {"code": "removed", "subject": "operator"},
			{"code": "salt_refused", "subject": "a state run on the minion, such as a highstate"}, {"code": "untested_platform", "subject": "which its grains do not give"}]',
			'{"why": {"code": "download_busy", "subject": "another run on the minion"}}' FROM minions`)
	got := apptest.Scalar[[]rollout.Reason](t, db, "SELECT reasons || (download->'why') FROM rollout_minions")
	want := []rollout.Reason{{Code: rollout.BusyTooLong, BusyWith: rollout.PackageLock, Subject: "apt-get"}, {Code: rollout.Removed, Subject: "operator"},
		{Code: rollout.SaltRefused, BusyWith: rollout.StateRun}, {Code: rollout.UnknownPlatform}, {Code: rollout.DownloadBusy, BusyWith: rollout.AnotherRun}}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
