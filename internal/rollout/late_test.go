package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestAResultReadLongAfterTheWindowLeadsToNoRebootAndNoFalseRetry(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	b.bindEveryone(t, 0)
	id := b.plan(t, "web-01").ID
	b.Sim.HoldApplies("web-01")
	b.order(t, id, rollout.Options{Reboot: rollout.RebootAlways})
	apptest.Eventually(t, "the apply to start", func() bool { return b.realRuns("web-01") > 0 })
	b.Stop()
	b.Sim.Release("web-01")
	b.Advance(6 * time.Hour)
	b.Replica(t)

	if host := b.awaitStatus(t, id, rollout.Failed).Hosts[0]; b.story(host.ID) != "apply" || !strings.Contains(host.Message(), "not rebooted") {
		t.Errorf("it had %q: %s", b.story(host.ID), host.Message())
	}
	_, err := b.Rollouts.Replan(t.Context(), b.operator, id)
	wantFault(t, "retrying a minion that lacks only its reboot", err, "nothing_to_retry")
}

func TestAnotherMachineCannotSettleAnUnknownReboot(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("web-01"), func(m *saltsim.Minion) { m.StaysDown = true }))
	id := b.plan(t, "web-01").ID
	b.order(t, id, rollout.Options{Reboot: rollout.RebootAlways})
	apptest.Eventually(t, "the reboot", func() bool { return len(b.Sim.Reboots("web-01")) > 0 })
	b.Advance(16 * time.Minute)
	b.awaitStatus(t, id, rollout.Failed)

	b.Sim.ReplaceKey("web-01")
	b.Sim.SetBehaviour("web-01", saltsim.Healthy)
	probes := len(b.Sim.Calls("saltutil.find_job"))
	apptest.Eventually(t, "the newcomer to be asked", func() bool { return len(b.Sim.Calls("saltutil.find_job")) >= probes+3 })
	wantStatuses(t, b.atRest(t, id), rollout.Failed, rollout.HostUnknown)
}

func TestTwoPlansToRebootAMinionRebootItOnce(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	plan := func() int64 { return b.atRest(t, b.create(t, rollout.Scope{RebootOnly: true}, "web-01")).ID }
	for _, id := range []int64{plan(), plan()} {
		b.order(t, id, rollout.Options{Reboot: rollout.RebootAlways})
		b.awaitStatus(t, id, rollout.Succeeded)
	}
	if b.story("web-01") != "reboot" {
		t.Errorf("it had %q", b.story("web-01"))
	}
}

func TestTheBudgetSparesAMinionThatIsStillInItsRecheck(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a-fails", "b-rechecks", "c-left-out")...)
	id := b.plan(t, "a-fails", "b-rechecks", "c-left-out").ID
	apptest.Must(t, b.Rollouts.Drop(t.Context(), b.operator, id, fleet.Name{ID: "c-left-out"}))
	b.Sim.SetBehaviour("a-fails", saltsim.FailingPostinst)
	b.Sim.Reboot("b-rechecks")
	b.Sim.Hold("b-rechecks")
	b.order(t, id, rollout.Options{})
	b.awaitStatus(t, id, rollout.Paused)
	b.Sim.Release("b-rechecks")

	b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[1].Status == rollout.HostWaiting })
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, id))
	var undone []string
	for _, host := range b.atRest(t, id).Undone() {
		undone = append(undone, host.ID)
	}
	if b.realRuns("b-rechecks") != 0 || !slices.Equal(undone, []string{"a-fails", "b-rechecks"}) {
		t.Errorf("%d applies after the pause; a retry would be for %v", b.realRuns("b-rechecks"), undone)
	}
}
