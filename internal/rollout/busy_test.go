package rollout_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

var highstateRunning = saltsim.Return{Retcode: 1, Value: []string{
	`The function "state.highstate" is running as PID 812 and was started at 2026, Dec 25 10:39:05.187714 with jid 20261225103905187714`}}

func startTimed(t *testing.T, timing rollout.Timing, minions ...saltsim.Minion) bench {
	t.Helper()
	timing.Downloads = rollout.NoDownloads
	env := apptest.Start(t, apptest.Options{Minions: minions, Console: func(options *app.Options) { options.Timing = timing }})
	return bench{env, env.User(t, "operator")}
}

func (b bench) waitsFor(t *testing.T, id int64, what string) {
	t.Helper()
	b.await(t, id, func(r rollout.Rollout) bool { return strings.Contains(r.Hosts[0].Message(), "Waiting for "+what) })
}

func TestAHighstateOrAPackageLockIsShownAndWaitedFor(t *testing.T) {
	t.Parallel()
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, apptest.Host("web"))
	lock := func(holder string) { b.Sim.Update("web", func(m *saltsim.Minion) { m.LockHolder = holder }) }

	b.Sim.Override("web", "state.apply", highstateRunning)
	id := b.create(t, rollout.Scope{}, "web")
	b.waitsFor(t, id, "a state run")
	lock("unattended-upgr (pid 812)")
	b.Sim.ClearOverride("web", "state.apply")
	b.waitsFor(t, id, "unattended-upgr (pid 812), which holds the package lock")
	lock("")
	wantStatuses(t, b.atRest(t, id), rollout.Planned, rollout.HostPlanned)

	lock("apt-get (pid 900)")
	b.order(t, id, rollout.Options{})
	b.waitsFor(t, id, "apt-get (pid 900)")
	lock("")
	ended := b.atRest(t, id)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded)
	if changes := b.Sim.Changes(); len(changes) != 1 || ended.Hosts[0].Message() != "" {
		t.Errorf("the minion had the changes %v and says %q, want one apply and no word of waiting", changes, ended.Hosts[0].Message())
	}
}

func TestTheWaitForABusyMinionEnds(t *testing.T) {
	t.Parallel()
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, apptest.Host("web"))
	b.Sim.Override("web", "state.apply", highstateRunning)
	id := b.create(t, rollout.Scope{}, "web")
	b.waitsFor(t, id, "a state run")
	b.Advance(11 * time.Minute)
	ended := b.atRest(t, id)
	wantStatuses(t, ended, rollout.Failed, rollout.HostPlanFailed)
	wantMessage(t, ended.Hosts[0], "Nothing was changed: it waited too long for a state run")
}

func TestAMinionThatIsBackFromItsRebootIsNoticedByItsStartAlone(t *testing.T) {
	t.Parallel()
	// No probe falls due for as long as the test lasts.
	b := startTimed(t, rollout.Timing{Probe: time.Hour}, with(apptest.Host("web"), func(m *saltsim.Minion) { m.RebootTime = time.Second }))
	planned := b.plan(t, "web")
	b.order(t, planned.ID, rollout.Options{Reboot: rollout.RebootIfNeeded})
	wantStatuses(t, b.atRest(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
}

// turningDown has Salt turn down every real run of a state for as long as busy is set.
func turningDown(state string, busy *atomic.Bool) saltsim.Minion {
	return with(apptest.Host("web"), func(m *saltsim.Minion) {
		m.States = map[string]bool{"patch.hooks.drain": true, "patch.hooks.undrain": true}
		m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
			return highstateRunning, busy.Load() && call.Function == "state.apply" && call.Args[0] == state && call.Kwargs["test"] != true
		}
	})
}

func TestEveryStepThatIsTurnedDownIsSentAnewAndRunsOnce(t *testing.T) {
	t.Parallel()
	for _, state := range []string{salt.HookState, "patch.apply", salt.RebootState} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			var busy atomic.Bool
			busy.Store(true)
			b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, turningDown(state, &busy))
			id := b.plan(t, "web").ID
			b.order(t, id, rollout.Options{Reboot: rollout.RebootIfNeeded, DrainHook: "drain", UndrainHook: "undrain"})
			b.waitsFor(t, id, "a state run")
			busy.Store(false)
			wantStatuses(t, b.atRest(t, id), rollout.Succeeded, rollout.HostSucceeded)
			if changes := b.Sim.Changes(); len(changes) != 4 {
				t.Errorf("the minion had the changes %+v, want one drain, apply, reboot and undrain", changes)
			}
		})
	}
}

func TestAMinionThatTurnedItsDrainDownIsNotDrained(t *testing.T) {
	t.Parallel()
	var busy atomic.Bool
	busy.Store(true)
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, turningDown(salt.HookState, &busy))
	id := b.plan(t, "web").ID
	b.order(t, id, rollout.Options{DrainHook: "drain", UndrainHook: "undrain"})
	b.waitsFor(t, id, "a state run")
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, id))
	ended := b.await(t, id, func(r rollout.Rollout) bool { return !r.Hosts[0].Status.InFlight() })
	if wantStatuses(t, ended, rollout.Cancelled, rollout.HostSkipped); ended.Hosts[0].Drained() || len(b.Sim.Changes()) > 0 {
		t.Errorf("got %+v after the changes %+v, want it untouched", ended.Hosts[0], b.Sim.Changes())
	}
}
