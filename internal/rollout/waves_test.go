package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/slicex"
)

func numbered(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("web-%04d", i))
	}
	return ids
}

func (b bench) applied(ids ...string) (applied []string) {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return len(b.Sim.Applies(id)) == 0 })
}

func TestTwoThousandMinionsReachACorrectFinalReport(t *testing.T) {
	t.Parallel()
	ids := numbered(2000)
	minions, want := apptest.Hosts(ids...), map[string]rollout.HostStatus{}
	for i := range minions {
		minion := &minions[i]
		want[minion.ID] = rollout.HostSucceeded
		switch i % 200 {
		case 11:
			minion.Behaviour, want[minion.ID] = saltsim.Dead, rollout.HostPlanFailed
		case 22:
			minion.Behaviour = saltsim.Slow
		case 33:
			minion.Behaviour, want[minion.ID] = saltsim.FailingPostinst, rollout.HostFailed
		case 44:
			minion.Behaviour = saltsim.ReturnLost
		case 55:
			// A site's own state keeps no record to settle a lost return from.
			minion.Behaviour, minion.SiteFormula, want[minion.ID] = saltsim.ReturnLost, true, rollout.HostUnknown
		case 66:
			minion.Packages, want[minion.ID] = nil, rollout.HostUpToDate
		case 77:
			minion.Package("openssl").Candidate = ""
		}
	}
	b := start(t, minions...)
	id := b.create(t, rollout.Scope{}, ids...)
	b.awaitLong(t, id, rollout.Planned)
	if largest := apptest.Scalar[int](t, b.DB, "SELECT max(awaited) FROM rollout_jobs"); largest != 250 {
		t.Errorf("the largest job of the dry run was for %d minions, want 250", largest)
	}
	b.order(t, id, rollout.Options{MaxInFlight: 250})
	b.awaitLong(t, id, rollout.Failed)

	applies := map[string]int{}
	for _, change := range b.Sim.Changes() {
		if change.Kind == saltsim.ChangeApply {
			applies[change.Minion]++
		}
	}
	report := b.await(t, id, func(r rollout.Rollout) bool { return r.Counts[rollout.HostUnknown] <= 10 })
	for _, host := range report.Hosts {
		wantApplies := 1
		if host.Status == rollout.HostPlanFailed || host.Status == rollout.HostUpToDate {
			wantApplies = 0
		}
		if host.Status != want[host.ID] || applies[host.ID] != wantApplies {
			t.Errorf("%s is %s after %d applies (%s), want %s", host.ID, host.Status, applies[host.ID], host.Message(), want[host.ID])
		}
	}
	if len(report.Hosts) != len(ids) {
		t.Errorf("the report has %d minions", len(report.Hosts))
	}
}

// awaitLong is patient for as long as the rollout's minions keep moving.
func (b bench) awaitLong(t *testing.T, id int64, status rollout.Status) {
	t.Helper()
	const query = `SELECT status || (SELECT count(*) FROM rollout_minions WHERE rollout_id = id AND status IN ('planning', 'waiting', 'applying')) FROM rollouts WHERE id = $1`
	for last := ""; last != string(status)+"0"; {
		apptest.Eventually(t, "progress from "+last, func() bool {
			time.Sleep(200 * time.Millisecond)
			before := last
			last = apptest.Scalar[string](t, b.DB, query, id)
			return last != before
		})
	}
}

func TestABadCanaryStopsEverythingUntilAPersonResumes(t *testing.T) {
	t.Parallel()
	ids := numbered(12)
	b := start(t, apptest.Hosts(ids...)...)
	b.Sim.SetBehaviour(ids[0], saltsim.FailingPostinst)
	id := b.plan(t, ids...).ID
	b.order(t, id, rollout.Options{SoakMinutes: 30, FailureBudget: new(5)})

	if paused := b.awaitStatus(t, id, rollout.Paused); !slices.Equal(b.applied(ids...), ids[:1]) || !strings.Contains(paused.Wait.Text, "canary") {
		t.Fatalf("applied to %v, and paused because %q", b.applied(ids...), paused.Wait.Text)
	}

	// The next minion becomes the canary, and has to soak.
	apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, id))
	b.await(t, id, func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "soaking") })
	if !slices.Equal(b.applied(ids...), ids[:2]) {
		t.Fatalf("during the soak, applied to %v", b.applied(ids...))
	}
	b.Advance(31 * time.Minute)
	if ended := b.awaitStatus(t, id, rollout.Failed); ended.Counts[rollout.HostSucceeded] != 11 {
		t.Errorf("ended with %v", ended.Counts)
	}

	b.Sim.Update(ids[0], func(m *saltsim.Minion) { m.Behaviour, m.Packages = saltsim.Healthy, apptest.Host("").Packages })
	retry, err := b.Rollouts.Replan(t.Context(), b.operator, id)
	apptest.Must(t, err)
	replanned := b.atRest(t, retry)
	wantStatuses(t, replanned, rollout.Planned, rollout.HostPlanned)
	if replanned.Options.FailureBudget != nil {
		t.Errorf("a retry of one minion inherits a budget of %d", *replanned.Options.FailureBudget)
	}
}

func TestPauseAndCancelLetMinionsInFlightFinish(t *testing.T) {
	t.Parallel()
	ids := numbered(3)
	b := start(t, apptest.Hosts(ids...)...)
	id := b.plan(t, ids...).ID
	b.Sim.HoldApplies(ids[0])
	b.Sim.HoldApplies(ids[1])
	b.order(t, id, rollout.Options{MaxInFlight: 1})
	interrupt := func(minion int, stop func() error) {
		apptest.Eventually(t, "an apply to start", func() bool { return len(b.Sim.Running(ids[minion])) > 0 })
		apptest.Must(t, stop())
		b.Sim.Release(ids[minion])
		b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[minion].Status == rollout.HostSucceeded })
	}

	interrupt(0, func() error { return b.Rollouts.Pause(t.Context(), b.operator, id) })
	wantStatuses(t, b.atRest(t, id), rollout.Paused, rollout.HostSucceeded, rollout.HostWaiting, rollout.HostWaiting)
	apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, id))
	interrupt(1, func() error { return b.Rollouts.Cancel(t.Context(), b.operator, id) })
	wantStatuses(t, b.atRest(t, id), rollout.Cancelled, rollout.HostSucceeded, rollout.HostSucceeded, rollout.HostSkipped)
	if len(b.Sim.Calls("saltutil.kill_job")) != 0 || b.realRuns(ids[2]) != 0 {
		t.Error("a job was killed, or a minion started after the cancellation")
	}
}

var hooks = rollout.Options{DrainHook: "drain", HealthHook: "health", UndrainHook: "undrain"}

// hooked is a member of a cluster whose hooks all pass but those named.
func hooked(id string, failing ...string) saltsim.Minion {
	minion := apptest.Host(id)
	minion.Grains, minion.States = map[string]any{"k8s": map[string]any{"cluster": id[:1]}}, map[string]bool{}
	for _, hook := range []string{"drain", "health", "undrain"} {
		minion.States["patch.hooks."+hook] = !slices.Contains(failing, hook)
	}
	return minion
}

// story is what was really done to a minion, in order.
func (b bench) story(id string) string {
	var steps []string
	for _, change := range b.Sim.Changes() {
		if hook, isHook := strings.CutPrefix(change.Detail, "patch.hooks."); change.Minion == id && isHook {
			steps = append(steps, hook)
		} else if change.Minion == id {
			steps = append(steps, string(change.Kind))
		}
	}
	return strings.Join(steps, " ")
}

func TestHooksSurroundTheApplyAndTheReboot(t *testing.T) {
	t.Parallel()
	noKernel := with(hooked("e-no-kernel"), func(m *saltsim.Minion) { m.Package("linux-image").Candidate = "" })
	broken := with(hooked("f-broken"), func(m *saltsim.Minion) { m.Behaviour = saltsim.FailingPostinst })
	lost := with(hooked("g-returns-lost"), func(m *saltsim.Minion) { m.Behaviour = saltsim.ReturnLost })
	b := start(t, hooked("a-good"), hooked("b-drain", "drain"), hooked("c-health", "health"), hooked("d-undrain", "undrain"), noKernel, broken, lost)
	id := b.plan(t, "a-good", "b-drain", "c-health", "d-undrain", "e-no-kernel", "f-broken", "g-returns-lost").ID
	options := hooks
	options.Reboot = rollout.RebootIfNeeded
	b.order(t, id, options)

	ended := b.awaitStatus(t, id, rollout.Failed)
	for i, want := range []struct {
		story     string
		status    rollout.HostStatus
		unsettled bool
	}{
		{"drain apply reboot health undrain", rollout.HostSucceeded, false},
		{"drain undrain", rollout.HostSkipped, false},
		{"drain apply reboot health", rollout.HostFailed, true},
		{"drain apply reboot health undrain", rollout.HostFailed, true},
		{"drain apply health undrain", rollout.HostSucceeded, false},
		{"drain apply", rollout.HostFailed, true},
		{"drain apply reboot health undrain", rollout.HostSucceeded, false},
	} {
		if host := ended.Hosts[i]; b.story(host.ID) != want.story || host.Status != want.status || host.Unsettled() != want.unsettled {
			t.Errorf("%s: %q, %s, unsettled %t (%s); want %+v", host.ID, b.story(host.ID), host.Status, host.Unsettled(), host.Message(), want)
		}
	}
	if noted := slicex.Count(ended.Events, func(event rollout.Event) bool { return event.Text == "Wave 1 began to reboot." }); noted != 1 {
		t.Errorf("the timeline has the reboots %d times: %+v", noted, ended.Events)
	}
	for _, entry := range b.trail(t, id) {
		if entry.Result == "open" {
			t.Errorf("the audit entry for %s %s has no outcome", entry.Name, entry.JID)
		}
	}
}

func TestAnUnhealthyMinionKeepsItsClustersSlotAcrossRolloutsAndACancel(t *testing.T) {
	t.Parallel()
	b := start(t, hooked("a1", "health"), hooked("a2"), hooked("a3"), hooked("b1"))
	first, second := b.plan(t, "a1", "a2").ID, b.plan(t, "a3", "b1").ID
	options := hooks
	options.SpreadGrain = "k8s:clutser"
	confirmation := confirmed
	confirmation.Options = &options
	if err := b.Rollouts.Confirm(t.Context(), b.operator, first, confirmation); !fault.Is(err, fault.Invalid) {
		t.Fatalf("a misspelt grain gave %v", err)
	}
	options.SpreadGrain = "k8s:cluster"
	b.order(t, first, options)
	b.awaitStatus(t, first, rollout.Paused)
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, first))

	// The second rollout sets no limit of its own.
	b.order(t, second, rollout.Options{})
	wantStatuses(t, b.atRest(t, second), rollout.Running, rollout.HostWaiting, rollout.HostSucceeded)

	apptest.Must(t, b.Rollouts.Settle(t.Context(), b.operator, first, rollout.Settlement{Minion: fleet.Name{ID: "a1"}, Reason: "restarted and uncordoned"}))
	b.awaitStatus(t, second, rollout.Succeeded)
}

func TestARebootIsDoneOnlyWithANewBootIDAndIsNeverResent(t *testing.T) {
	t.Parallel()
	waiting := func(id string) saltsim.Minion {
		return with(apptest.Host(id), func(m *saltsim.Minion) { m.RebootReasons = []string{"linux-image"} })
	}
	b := start(t, with(waiting("a-stays-down"), func(m *saltsim.Minion) { m.StaysDown = true }),
		with(waiting("b-no-reply"), func(m *saltsim.Minion) { m.Behaviour = saltsim.ReturnLost }), apptest.Host("c-needs-none"))
	id := b.atRest(t, b.create(t, rollout.Scope{RebootOnly: true}, "a-stays-down", "b-no-reply", "c-needs-none")).ID
	if err := b.Rollouts.Confirm(t.Context(), b.Limited(t, "view:*", "apply:patch:*"), id, confirmed); !fault.Is(err, fault.Forbidden) {
		t.Fatalf("rebooting without reboot:patch gave %v", err)
	}
	b.order(t, id, rollout.Options{})

	rebooting := b.await(t, id, func(r rollout.Rollout) bool {
		return r.Counts[rollout.HostSucceeded]+r.Counts[rollout.HostUpToDate] == 2
	})
	wantStatuses(t, rebooting, rollout.Running, rollout.HostRebooting, rollout.HostSucceeded, rollout.HostUpToDate)
	b.Advance(16 * time.Minute)
	wantStatuses(t, b.awaitStatus(t, id, rollout.Failed), rollout.Failed, rollout.HostUnknown, rollout.HostSucceeded, rollout.HostUpToDate)
	b.Sim.SetBehaviour("a-stays-down", saltsim.Healthy)
	b.awaitStatus(t, id, rollout.Succeeded)

	if got := []string{b.story("a-stays-down"), b.story("b-no-reply"), b.story("c-needs-none")}; !slices.Equal(got, []string{"reboot", "reboot", ""}) {
		t.Errorf("the minions had %q", got)
	}
}

func TestTheMastersOwnMinionGoesLast(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("a-salt"), func(m *saltsim.Minion) {
		m.Grains = map[string]any{"master": "Salt.example.com", "fqdn": "salt.example.com"}
	}),
		apptest.Host("web-01"))
	id := b.plan(t, "a-salt", "web-01").ID
	hosts := b.apply(t, id).Hosts
	if !hosts[0].HostsControl || hosts[1].HostsControl || hosts[0].StartedAt.Before(*hosts[1].FinishedAt) {
		t.Errorf("the master's minion: %+v\nthe other: %+v", hosts[0], hosts[1])
	}
}
