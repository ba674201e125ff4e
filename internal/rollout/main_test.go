package rollout_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

var confirmed = rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true}

// bench is a console with an operator at it.
type bench struct {
	*apptest.Env
	operator permit.Actor
}

func start(t *testing.T, minions ...saltsim.Minion) bench {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Minions: minions, Console: func(options *app.Options) {
		options.Timing.ApplySilence, options.Timing.DryRunSilence = time.Second, time.Second
	}})
	return bench{env, env.User(t, "operator")}
}

func (b bench) create(t *testing.T, scope rollout.Scope, ids ...string) int64 {
	t.Helper()
	id, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names(ids...), scope)
	apptest.Must(t, err)
	return id
}

// plan runs a dry run of every update to its end.
func (b bench) plan(t *testing.T, ids ...string) rollout.Rollout {
	t.Helper()
	return b.atRest(t, b.create(t, rollout.Scope{}, ids...))
}

// apply confirms a plan and waits for the rollout to end.
func (b bench) apply(t *testing.T, id int64) rollout.Rollout {
	t.Helper()
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, id, confirmed))
	return b.atRest(t, id)
}

// order confirms a plan with options, and has it approved if it needs that.
func (b bench) order(t *testing.T, id int64, options rollout.Options) {
	t.Helper()
	confirmation := confirmed
	confirmation.AllowMany, confirmation.Options = true, &options
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, id, confirmation))
	if b.await(t, id, func(rollout.Rollout) bool { return true }).Status == rollout.AwaitingApproval {
		apptest.Must(t, b.Rollouts.Approve(t.Context(), b.User(t, "approver"), id, ""))
	}
}

func (b bench) awaitStatus(t *testing.T, id int64, status rollout.Status) rollout.Rollout {
	t.Helper()
	return b.await(t, id, func(r rollout.Rollout) bool { return r.Status == status })
}

func (b bench) exec(t *testing.T, sql string, args ...any) {
	t.Helper()
	_, err := b.DB.Exec(t.Context(), sql, args...)
	apptest.Must(t, err)
}

// atRest waits until the rollout has ended or is waiting for something.
func (b bench) atRest(t *testing.T, id int64) rollout.Rollout {
	t.Helper()
	return b.await(t, id, func(r rollout.Rollout) bool {
		return r.Status != rollout.Planning && (r.Status != rollout.Running || r.Wait.Text != "")
	})
}

func (b bench) await(t *testing.T, id int64, holds func(rollout.Rollout) bool) (found rollout.Rollout) {
	t.Helper()
	reached := false
	defer func() {
		if !reached {
			t.Logf("last seen %s (%s) with %v: %+v", found.Status, found.Wait.Text, found.Counts, found.Hosts[:min(len(found.Hosts), 10)])
		}
	}()
	apptest.Eventually(t, "the rollout to move on", func() bool {
		var err error
		found, err = b.Rollouts.Get(t.Context(), b.operator, id)
		apptest.Must(t, err)
		return holds(found)
	})
	reached = true
	return found
}

// realRuns counts the applies that Salt was sent for a minion, whatever the minion made of them.
func (b bench) realRuns(id string) int {
	return len(slices.DeleteFunc(b.Sim.StateRuns(), func(run saltsim.Entry) bool {
		return run.Kwargs["test"] == true || run.Args[0] != "patch.apply" || !slices.Contains(run.Minions, id)
	}))
}

func (b bench) installed(id, name string) string {
	minion, _ := b.Sim.Minion(id)
	return minion.Package(name).Installed
}

func (b bench) trail(t *testing.T, id int64) []audit.Entry {
	t.Helper()
	entries, _, err := b.Audit.List(t.Context(), b.User(t, "manager"), audit.Query{Resource: rollout.Resource(id)})
	apptest.Must(t, err)
	slices.Reverse(entries)
	return entries
}

func guardsOf(err error) []salt.Guard {
	refusals, _ := errors.AsType[salt.GuardError](err)
	var guards []salt.Guard
	for _, refusal := range refusals {
		guards = append(guards, refusal.Guard)
	}
	slices.Sort(guards)
	return slices.Compact(guards)
}

func wantStatuses(t *testing.T, got rollout.Rollout, status rollout.Status, hosts ...rollout.HostStatus) {
	t.Helper()
	var statuses []rollout.HostStatus
	for _, host := range got.Hosts {
		statuses = append(statuses, host.Status)
	}
	if got.Status != status || !slices.Equal(statuses, hosts) {
		t.Fatalf("the rollout is %s with %v, want %s with %v\n%+v", got.Status, statuses, status, hosts, got.Hosts)
	}
}

func with(minion saltsim.Minion, change func(*saltsim.Minion)) saltsim.Minion {
	change(&minion)
	return minion
}

func (b bench) exclude(t *testing.T, id, pattern string) {
	t.Helper()
	b.exec(t, "INSERT INTO exclusions (pattern, minion_ref, reason, created_by, from_at) SELECT $1, ref, 'vendor kernel', 'admin', now() FROM minions WHERE id = $2", pattern, id)
}
