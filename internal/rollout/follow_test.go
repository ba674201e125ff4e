package rollout_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestAJobIsReadWhenAnEventTellsOfItsEnd(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Minions: []saltsim.Minion{apptest.Host("web-01")},
		Salt:    func(config *salt.Config) { config.JobPollInterval = time.Hour },
		Console: func(options *app.Options) { options.Timing.Probe = time.Hour }})
	b := bench{env, env.User(t, "operator")}
	id := b.plan(t, "web-01").ID
	b.Sim.HoldApplies("web-01")
	b.order(t, id, rollout.Options{})
	apptest.Eventually(t, "the apply to start", func() bool { return b.realRuns("web-01") > 0 })
	b.Advance(10 * time.Minute)
	apptest.Eventually(t, "the next look to be minutes away", func() bool {
		return apptest.Scalar[bool](t, b.DB, "SELECT EXISTS (SELECT FROM tasks WHERE kind = 'rollout.follow' AND due_at > now() + '5 minutes')")
	})
	b.Sim.Release("web-01")
	wantStatuses(t, b.settled(t, id), rollout.Succeeded, rollout.HostSucceeded)
}
