package rollout_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestAMinionThatMissesEveryQuickCallIsStillPatched(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("slow"))
	b.Sim.Update("slow", func(m *saltsim.Minion) { m.Lag = time.Minute })
	b.Sim.Hold("slow")
	id := b.create(t, rollout.Scope{}, "slow")
	b.await(t, id, func(r rollout.Rollout) bool {
		return r.Status != rollout.Planning || len(b.Sim.Calls("saltutil.find_job")) > 2
	})
	b.Sim.Release("slow")
	wantStatuses(t, b.atRest(t, id), rollout.Planned, rollout.HostPlanned)

	if wantStatuses(t, b.apply(t, id), rollout.Succeeded, rollout.HostSucceeded); b.realRuns("slow") != 1 {
		t.Errorf("it was sent %d applies", b.realRuns("slow"))
	}
	if apptest.Scalar[bool](t, b.DB, "SELECT last_seen_at IS NOT NULL FROM minions") {
		t.Error("it was taken for offline on the way")
	}
}

func TestAMinionThatHasLongBeenSilentIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("dead"), func(m *saltsim.Minion) { m.Behaviour = saltsim.Dead }))
	b.exec(t, "UPDATE minions SET missed_pings = 5")
	wantStatuses(t, b.plan(t, "dead"), rollout.Failed, rollout.HostPlanFailed)
	if probes := b.Sim.Calls("saltutil.find_job"); len(probes) != 1 {
		t.Errorf("it was asked %d times", len(probes))
	}
}
