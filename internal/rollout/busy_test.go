package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/console"
	"github.com/saltern/saltern/internal/console/consoletest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

var highstateRunning = saltsim.Return{Retcode: 1, Value: []string{
	`The function "state.highstate" is running as PID 812 and was started at 2026, Dec 25 10:39:05.187714 with jid 20261225103905187714`}}

func startTimed(t *testing.T, timing rollout.Timing, minions ...saltsim.Minion) bench {
	t.Helper()
	env := consoletest.Start(t, consoletest.Options{Minions: minions, Console: func(options *console.Options) { options.Timing = timing }})
	return bench{env, env.User(t, "operator")}
}

func (b bench) waitsFor(t *testing.T, id int64, what string) {
	t.Helper()
	b.await(t, id, func(r rollout.Rollout) bool { return strings.HasPrefix(r.Hosts[0].Message, "Waiting for "+what) })
}

func TestAHighstateOrAPackageLockIsShownAndWaitedFor(t *testing.T) {
	t.Parallel()
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, consoletest.Host("web"))
	lock := func(holder string) { b.Sim.Update("web", func(m *saltsim.Minion) { m.LockHolder = holder }) }

	b.Sim.Override("web", "state.apply", highstateRunning)
	id := b.create(t, rollout.Scope{}, "web")
	b.waitsFor(t, id, "a state run")
	lock("unattended-upgr (pid 812)")
	b.Sim.ClearOverride("web", "state.apply")
	b.waitsFor(t, id, "unattended-upgr (pid 812), which holds the package lock")
	lock("")
	wantStatuses(t, b.settled(t, id), rollout.Planned, rollout.HostPlanned)

	lock("apt-get (pid 900)")
	b.order(t, id, rollout.Options{})
	b.waitsFor(t, id, "apt-get (pid 900)")
	lock("")
	ended := b.settled(t, id)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded)
	if changes := b.Sim.Changes(); len(changes) != 1 || ended.Hosts[0].Message != "" {
		t.Errorf("the minion had the changes %v and says %q, want one apply and no word of waiting", changes, ended.Hosts[0].Message)
	}
}

func TestTheWaitForABusyMinionEnds(t *testing.T) {
	t.Parallel()
	b := startTimed(t, rollout.Timing{Probe: 100 * time.Millisecond}, consoletest.Host("web"))
	b.Sim.Override("web", "state.apply", highstateRunning)
	id := b.create(t, rollout.Scope{}, "web")
	b.waitsFor(t, id, "a state run")
	b.Advance(11 * time.Minute)
	ended := b.settled(t, id)
	wantStatuses(t, ended, rollout.Failed, rollout.HostPlanFailed)
	wantMessage(t, ended.Hosts[0], "Nothing was changed: it waited 10 minutes for a state run")
}

func TestAMinionThatIsBackFromItsRebootIsNoticedByItsStartAlone(t *testing.T) {
	t.Parallel()
	// No probe falls due for as long as the test lasts.
	b := startTimed(t, rollout.Timing{Probe: time.Hour}, with(consoletest.Host("web"), func(m *saltsim.Minion) { m.RebootTime = time.Second }))
	planned := b.plan(t, "web")
	b.order(t, planned.ID, rollout.Options{Reboot: rollout.RebootIfNeeded})
	wantStatuses(t, b.settled(t, planned.ID), rollout.Succeeded, rollout.HostSucceeded)
}
