package rollout_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestARolloutLargerThanItsFrontKeepsItsWavesAndItsBudget(t *testing.T) {
	t.Parallel()
	ids := numbered(130)
	minions := apptest.Hosts(ids...)
	// They are in the second wave and the third, so the first has left the front before the second fails.
	minions[45].Packages[0].FailsToConfigure, minions[85].Packages[0].FailsToConfigure = true, true
	b := start(t, minions...)
	b.AwaitScans(t)
	plan := b.plan(t, ids...)
	b.order(t, plan.ID, rollout.Options{Canary: new(1), WaveSize: 40, MaxInFlight: 10, FailureBudget: new(1)})
	paused := b.await(t, plan.ID, func(r rollout.Rollout) bool { return r.Status == rollout.Paused && r.Counts[rollout.HostApplying] == 0 })
	if paused.Counts[rollout.HostFailed] != 2 || paused.Counts[rollout.HostWaiting] < 9 {
		t.Errorf("it paused with %v", paused.Counts)
	}
	for _, host := range paused.Hosts {
		if host.StartedAt != nil && slices.ContainsFunc(paused.Hosts, func(earlier rollout.Host) bool {
			return *earlier.Wave < *host.Wave && (earlier.FinishedAt == nil || earlier.FinishedAt.After(*host.StartedAt))
		}) {
			t.Errorf("%s started before an earlier wave had ended", host.ID)
		}
	}
	listed, err := b.Rollouts.List(t.Context(), b.operator, rollout.Query{})
	if apptest.Must(t, err); fmt.Sprint(listed[0].Counts) != fmt.Sprint(paused.Counts) {
		t.Errorf("the list counts %v, and the rollout %v", listed[0].Counts, paused.Counts)
	}
}

func TestARolloutReadsOnlyItsOwnKeysUntilOneDiffers(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("web-01", "web-02", "other")...)
	b.AwaitScans(t)
	b.Stop()
	listings := func() int { return len(b.Sim.Calls("key.list_all")) }
	before := listings()
	keys, err := b.Fleet.AcceptedKeys(t.Context(), salt.DefaultMaster, []string{"web-01", "web-02"})
	if apptest.Must(t, err); len(keys) != 2 || !keys["web-01"].Is(b.Sim.Fingerprint(saltsim.Accepted, "web-01")) || listings() != before {
		t.Errorf("it found %v with %d listings", keys, listings()-before)
	}

	old := keys["web-01"].Fingerprint
	b.Sim.ReplaceKey("web-01")
	b.Sim.Update("web-02", func(m *saltsim.Minion) { m.Key = saltsim.Rejected })
	for _, id := range []string{"web-01", "web-02"} {
		keys, err = b.Fleet.AcceptedKeys(t.Context(), salt.DefaultMaster, []string{id})
		if apptest.Must(t, err); keys["web-01"].Is(old) || keys["web-02"].ID != "" {
			t.Errorf("asked for %s, it goes by the stored keys: %v", id, keys)
		}
	}
}
