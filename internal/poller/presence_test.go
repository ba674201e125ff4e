package poller_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func pingsOf(env *apptest.Env, id string) int {
	return len(slices.DeleteFunc(env.Sim.Calls("test.ping"), func(call saltsim.Entry) bool { return !slices.Contains(call.Minions, id) }))
}

func TestPresenceIsOnlyAHint(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}, {ID: "edge-01", Behaviour: saltsim.BehindNAT},
		{ID: "dead", Behaviour: saltsim.Dead}, {ID: "frozen", Behaviour: saltsim.Frozen}}})
	wantPolled(t, env, "a:online dead:offline edge-01:online frozen:online")

	results, err := env.Masters[salt.DefaultMaster].Read().Running(t.Context(), []string{"edge-01", "frozen"})
	apptest.Must(t, err)
	answered, silent := fleet.SplitByAnswer(results)
	apptest.Must(t, env.Fleet.RecordPresence(t.Context(), salt.DefaultMaster, answered, silent))
	env.Advance(time.Hour)
	env.Poll(t)
	wantPolled(t, env, "a:online dead:offline edge-01:online frozen:offline")
	if got := apptest.Scalar[[]string](t, env.DB, `SELECT array_agg(id) FROM minions WHERE last_seen_at < now()`); !slices.Equal(got, []string{"frozen"}) {
		t.Errorf("%v have a last-seen time, want only the one that went offline", got)
	}

	env.Sim.SetBehaviour("frozen", saltsim.Healthy)
	env.Sim.SetBehaviour("edge-01", saltsim.Dead)
	env.Poll(t)
	wantPolled(t, env, "a:online dead:offline edge-01:offline frozen:online")
	if pings := pingsOf(env, "a"); pings != 0 {
		t.Errorf("a connected minion was pinged %d times", pings)
	}
}

func TestPingsBackOffForTheLongDead(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "dead", Behaviour: saltsim.Dead}}})
	pingsIn := func(minutes int) int {
		before := pingsOf(env, "dead")
		for range minutes {
			env.Advance(time.Minute)
			apptest.Must(t, env.Pollers.PollNow(t.Context(), fleet.PollPresence, salt.DefaultMaster))
		}
		return pingsOf(env, "dead") - before
	}
	if early, _, late := pingsIn(5), pingsIn(13), pingsIn(20); early != 5 || late != 2 {
		t.Errorf("%d pings in the first 5 minutes and %d in 20 later ones, want 5 and 2", early, late)
	}

	env.Sim.SetBehaviour("dead", saltsim.BehindNAT)
	apptest.Must(t, env.Pollers.RequestPoll(t.Context(), env.User(t, permit.Admin), fleet.PollPresence, ""))
	env.Poll(t)
	wantPolled(t, env, "dead:online")
}

func TestALateSilenceDoesNotOutweighANewerAnswer(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: []saltsim.Minion{{ID: "booting", Behaviour: saltsim.BehindNAT}}})
	apptest.Must(t, env.Pollers.PollNow(t.Context(), fleet.PollKeys, salt.DefaultMaster))
	env.Sim.Update("booting", func(m *saltsim.Minion) {
		m.Override = func(saltsim.Call) (saltsim.Return, bool) {
			// The minion is heard from while Salt still waits for the ping that it missed.
			env.Advance(time.Second)
			if err := env.Fleet.RecordPresence(t.Context(), salt.DefaultMaster, []string{"booting"}, nil); err != nil {
				t.Error(err)
			}
			return saltsim.Return{Value: false}, true
		}
	})
	apptest.Must(t, env.Pollers.PollNow(t.Context(), fleet.PollPresence, salt.DefaultMaster))
	wantPolled(t, env, "booting:online")
}
