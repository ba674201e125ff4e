package backup_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/backup"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

// desk is a console with an operator at it.
type desk struct {
	*app.Console
	t        *testing.T
	operator permit.Actor
}

func (d desk) await(id int64, holds func(rollout.Rollout) bool) (found rollout.Rollout) {
	d.t.Helper()
	apptest.Eventually(d.t, fmt.Sprint("rollout ", id), func() bool {
		var err error
		found, err = d.Rollouts.Get(d.t.Context(), d.operator, id)
		apptest.Must(d.t, err)
		return holds(found)
	})
	return found
}

func (d desk) get(id int64) rollout.Rollout {
	return d.await(id, func(rollout.Rollout) bool { return true })
}

func (d desk) ended(id int64) rollout.Rollout {
	d.t.Helper()
	return d.await(id, func(r rollout.Rollout) bool { return r.Status.Finished() && r.Counts[rollout.HostApplying] == 0 })
}

func (d desk) plan(scope rollout.Scope, ids ...string) int64 {
	d.t.Helper()
	id, err := d.Rollouts.Create(d.t.Context(), d.operator, apptest.Names(ids...), scope)
	apptest.Must(d.t, err)
	d.await(id, func(r rollout.Rollout) bool { return r.Status == rollout.Planned })
	return id
}

func (d desk) confirm(id int64, options rollout.Options) error {
	return d.Rollouts.Confirm(d.t.Context(), d.operator, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, Options: &options})
}

func (d desk) order(scope rollout.Scope, options rollout.Options, ids ...string) int64 {
	d.t.Helper()
	id := d.plan(scope, ids...)
	apptest.Must(d.t, d.confirm(id, options))
	return id
}

func exec(t *testing.T, db *postgres.DB, sql string) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	apptest.Must(t, err)
}

// ledger counts the applies, reboots and hooks that the minions have begun.
func ledger(sim *saltsim.Master) map[string]int {
	counts := map[string]int{}
	for _, change := range sim.Changes() {
		if change.Kind == saltsim.ChangeApply || change.Kind == saltsim.ChangeReboot || change.Kind == saltsim.ChangeState {
			counts[string(change.Kind)+" "+change.Minion]++
		}
	}
	return counts
}

func TestNothingThatHappenedAfterTheBackupHappensAgain(t *testing.T) {
	t.Parallel()
	ctx, everything := t.Context(), rollout.Scope{}
	minions := apptest.Hosts("broken", "site", "kernel", "drained", "a-flying", "b-patched", "c-undone", "d-missed", "planned", "approved", "cancelled")
	minions[0].Behaviour, minions[1].Behaviour, minions[1].SiteFormula = saltsim.FailingPostinst, saltsim.FailingPostinst, true
	minions[2].RebootReasons, minions[3].States = []string{"linux-image"}, map[string]bool{"patch.hooks.out": true, "patch.hooks.in": true}
	env := apptest.Start(t, apptest.Options{Minions: minions})
	admin, approver := env.User(t, "admin"), env.User(t, "approver")
	before := desk{env.Console, t, env.User(t, "operator")}
	apptest.Must(t, env.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: "never"}))

	// At the backup three minions are in flight, and a freeze holds the rest.
	reboot := rollout.Options{Reboot: rollout.RebootIfNeeded, MaxInFlight: 1}
	for _, id := range []string{"a-flying", "drained", "cancelled"} {
		env.Sim.HoldApplies(id)
	}
	running := before.order(everything, reboot, "a-flying", "b-patched", "c-undone", "d-missed")
	hooked := before.order(everything, rollout.Options{DrainHook: "out", UndrainHook: "in"}, "drained")
	cancelled := before.order(everything, rollout.Options{Reboot: rollout.RebootAlways}, "cancelled")
	for _, id := range []int64{running, hooked, cancelled} {
		before.await(id, func(r rollout.Rollout) bool { return len(env.Sim.Running(r.Hosts[0].ID)) > 0 && r.Hosts[0].Stage != "" })
	}
	apptest.Eventually(t, "the held jobs", func() bool {
		return apptest.Scalar[int](t, env.DB, "SELECT count(*) FROM rollout_minions WHERE sent AND stage IN ('apply', 'drain')") == 3
	})
	apptest.Must(t, env.Rollouts.Cancel(ctx, before.operator, cancelled))
	exec(t, env.DB, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('Wait', now() - interval '1 hour', now() + interval '9 hours', true, '{}')")
	scheduled := before.order(everything, rollout.Options{}, "broken", "site")
	rebootOnly := before.order(rollout.Scope{RebootOnly: true}, rollout.Options{Reboot: rollout.RebootAlways}, "kernel")
	planned := before.plan(everything, "planned")
	apptest.Must(t, env.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: "always"}))
	awaiting := before.order(everything, reboot, "approved")
	apptest.Must(t, env.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: "never"}))
	path := filepath.Join(t.TempDir(), "backup.zip")
	apptest.Must(t, backup.Write(ctx, env.DB, "", path))

	exec(t, env.DB, "DELETE FROM freezes")
	apptest.Must(t, env.Rollouts.Drop(ctx, before.operator, running, apptest.Names("d-missed")[0]))
	apptest.Must(t, before.confirm(planned, reboot))
	apptest.Must(t, env.Rollouts.Approve(ctx, approver, awaiting, ""))
	for _, id := range []string{"a-flying", "drained", "cancelled"} {
		env.Sim.Release(id)
	}
	for _, id := range []int64{running, hooked, scheduled, rebootOnly, planned, awaiting} {
		before.ended(id)
	}
	before.await(cancelled, func(r rollout.Rollout) bool { return r.Hosts[0].Status == rollout.HostSucceeded })
	env.Stop()
	env.Sim.Update("c-undone", func(m *saltsim.Minion) { m.Packages = apptest.Host("").Packages })
	want := ledger(env.Sim)
	if want["apply b-patched"] != 1 || want["apply broken"] != 1 || want["apply site"] != 1 || want["reboot kernel"] != 1 || want["state drained"] != 2 {
		t.Fatalf("the first console did %v", want)
	}

	db := pgtest.Empty(t)
	report, err := open(t, path).Restore(ctx, db, backup.Options{})
	apptest.Must(t, err)
	if report.Rollouts != (rollout.Restored{Paused: 3, Unknown: 3}) {
		t.Errorf("the restore held %+v", report.Rollouts)
	}
	// This spares the test the wait for the first console's leases.
	exec(t, db, "DELETE FROM freezes; UPDATE tasks SET leased_until = now() WHERE lease IS NOT NULL")
	restored, err := app.New(ctx, app.Options{DB: db, Masters: env.Masters, Logger: env.Logger, Now: time.Now, Timing: rollout.Timing{Probe: 100 * time.Millisecond, Downloads: rollout.NoDownloads}})
	apptest.Must(t, err)
	apptest.RunConsole(t, restored)
	after := desk{restored, t, before.operator}
	after.await(running, func(r rollout.Rollout) bool { return r.Hosts[0].Status == rollout.HostSucceeded })
	for id, status := range map[int64]rollout.Status{running: rollout.Paused, scheduled: rollout.Paused, rebootOnly: rollout.Paused,
		planned: rollout.Planned, awaiting: rollout.AwaitingApproval, hooked: rollout.Failed, cancelled: rollout.Cancelled} {
		if got := after.get(id); got.Status != status {
			t.Errorf("the rollout of %v came back %s, want %s", got.Sample, got.Status, status)
		}
	}
	if got := ledger(env.Sim); !maps.Equal(got, want) {
		t.Fatalf("the restored console did %v by itself, after %v", got, want)
	}

	if err := after.confirm(planned, reboot); err == nil || !strings.Contains(err.Error(), "dry") {
		t.Errorf("a dry run from before the backup was confirmed: %v", err)
	}
	apptest.Must(t, restored.Rollouts.Approve(ctx, approver, awaiting, ""))
	for _, id := range []int64{running, scheduled, rebootOnly} {
		apptest.Must(t, restored.Rollouts.Resume(ctx, after.operator, id))
	}
	statuses := map[string]rollout.HostStatus{}
	for _, id := range []int64{running, scheduled, rebootOnly, awaiting, hooked, cancelled} {
		for _, host := range after.ended(id).Hosts {
			statuses[host.ID] = host.Status
		}
	}
	if want := (map[string]rollout.HostStatus{"a-flying": "succeeded", "b-patched": "up_to_date", "c-undone": "skipped", "d-missed": "succeeded", "broken": "unknown",
		"site": "skipped", "kernel": "up_to_date", "approved": "up_to_date", "drained": "unknown", "cancelled": "unknown"}); !maps.Equal(statuses, want) {
		t.Errorf("the minions ended as %v, want %v", statuses, want)
	}
	want["apply d-missed"], want["reboot d-missed"] = 1, 1
	if got := ledger(env.Sim); !maps.Equal(got, want) {
		t.Errorf("the minions did %v, want %v", got, want)
	}
	if chain, err := audit.Verify(ctx, db, ""); err != nil || !chain.Intact() {
		t.Errorf("the audit chain: %+v, %v", chain, err)
	}
}

func TestMarkRestoredWithdrawsWhatABackupBringsBack(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	exec(t, db, `
		INSERT INTO users (username, display_name, roles, created_at) VALUES ('ada', '', '{}', now());
		INSERT INTO sessions (user_id, address, user_agent) SELECT id, '', '' FROM users;
		INSERT INTO api_tokens (user_id, name, secret_hash, created_at, expires_at) SELECT id, 'ci', 'x', now(), now() + '1 day' FROM users;
		INSERT INTO key_batches (verb, user_id, created_at) SELECT 'delete', id, now() FROM users;
		INSERT INTO windows (name, rule, everyone, group_ids) VALUES ('Sunday', '{}', false, '{}');
		INSERT INTO recurrences (name, search, scope, window_id, lead_hours, owner_id, state, watched_at)
			SELECT 'Monthly', '', '{}', w.id, 1, u.id, 'active', now() FROM users u, windows w;
		INSERT INTO notify_destinations (id, name, channel, kinds, settings, secrets) VALUES (gen_random_uuid(), 'Chat', 'slack', '{}', '{}', '{}');
		INSERT INTO notify_deliveries (destination, kind, title, body, path) SELECT id, 'finished', '', '', '' FROM notify_destinations`)
	for _, step := range []struct {
		options backup.Options
		want    backup.Report
	}{
		{backup.Options{KeepTokens: true}, backup.Report{Recurrences: 1, Sessions: 1, Notifications: 1}},
		{backup.Options{}, backup.Report{Tokens: 1}},
	} {
		if got, err := backup.MarkRestored(t.Context(), db, step.options); err != nil || got != step.want {
			t.Fatalf("got %v (%v), want %v", got, err, step.want)
		}
	}
	if left := apptest.Scalar[int](t, db, "SELECT (SELECT count(*) FROM key_batches) + (SELECT count(*) FROM api_tokens) + (SELECT count(*) FROM sessions)"); left != 0 {
		t.Errorf("%d batches, tokens and sessions are left", left)
	}
	if audited := apptest.Scalar[int](t, db, "SELECT count(*) FROM audit_log WHERE action = 'database.restore' AND via = 'command line'"); audited != 2 {
		t.Errorf("%d of 2 restores are audited", audited)
	}
	apptest.Must(t, backup.RequireFinished(t.Context(), db))
}
