package recurring_test

import (
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestARingsFailureOutlastsTheRetentionOfRollouts(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	first := c.run(stagingPlans, c.staging, rollout.Succeeded)
	c.publish("3.0.3")
	lastPass := c.run(week+stagingPlans, c.staging, rollout.Succeeded)
	c.publish("3.0.4")
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web2")
	failed := c.run(2*week+stagingPlans, c.staging, rollout.Failed)

	c.Stop()
	c.Advance(100 * week)
	apptest.Must(t, c.Rollouts.Prune(t.Context()))
	for id, want := range map[int64]bool{first: false, lastPass: true, failed: true} {
		if kept := apptest.Scalar[bool](t, c.DB, "SELECT EXISTS (SELECT FROM rollouts WHERE id = $1)", id); kept != want {
			t.Errorf("rollout %d is kept: %t", id, kept)
		}
	}
	c.wantCount("audit_log WHERE action = 'recurrence.prune' AND resource = 'recurrence:1'", 1)
	if block := c.wantBlock(c.production, recurring.BlockFailed); block.RolloutID != failed {
		t.Errorf("the block points to rollout %d, want %d", block.RolloutID, failed)
	}
}
