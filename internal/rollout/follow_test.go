package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
)

func TestAJobIsReadWhenAnEventTellsOfItsEnd(t *testing.T) {
	t.Parallel()
	ids := numbered(12)
	env := apptest.Start(t, apptest.Options{Minions: apptest.Hosts(ids...),
		Salt:    func(config *salt.Config) { config.JobPollInterval = time.Hour },
		Console: func(options *app.Options) { options.Timing.Probe = time.Hour }})
	b := bench{env, env.User(t, "operator")}
	for _, id := range ids {
		b.Sim.Hold(id)
	}
	id := b.create(t, rollout.Scope{}, ids...)
	apptest.Eventually(t, "the dry run to start", func() bool { return len(b.Sim.StateRuns()) > 0 })
	b.Advance(10 * time.Minute)
	apptest.Eventually(t, "the next look to be minutes away", func() bool {
		return apptest.Scalar[bool](t, b.DB, "SELECT EXISTS (SELECT FROM tasks WHERE kind = 'rollout.follow' AND due_at > now() + '5 minutes')")
	})
	for _, id := range ids {
		b.Sim.Release(id)
	}
	wantStatuses(t, b.atRest(t, id), rollout.Planned, slices.Repeat([]rollout.HostStatus{rollout.HostPlanned}, len(ids))...)
}
