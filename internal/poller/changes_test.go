package poller_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

// runWhenDue has a poller run as it does when its time comes, and returns its calls of a function.
func runWhenDue(t *testing.T, env *apptest.Env, name fleet.PollerName, function string) []saltsim.Entry {
	t.Helper()
	rests := func() bool {
		return apptest.Scalar[bool](t, env.DB, `SELECT lease IS NULL AND due_at > now() FROM tasks WHERE kind = $1`, name.Task())
	}
	apptest.Eventually(t, "the poller to rest", rests)
	seen := len(env.Sim.Calls(function))
	apptest.Must(t, schedule.Wake(t.Context(), env.DB, name.Task(), salt.DefaultMaster))
	apptest.Eventually(t, "the poller's run", rests)
	return env.Sim.Calls(function)[seen:]
}

// followingEvents returns a console on which a poller has read everything since the event stream opened.
func followingEvents(t *testing.T, name fleet.PollerName) *apptest.Env {
	t.Helper()
	t.Parallel()
	env := eventsOnly(t, apptest.Hosts("a", "b", "c", "d")...)
	_, err := env.DB.Exec(t.Context(), `DELETE FROM tasks WHERE kind = 'jobs.after_gap'`)
	apptest.Must(t, err)
	apptest.Must(t, env.Pollers.PollNow(t.Context(), name, salt.DefaultMaster))
	return env
}

func TestGrainsAreReadWhenEventsTellOfAChange(t *testing.T) {
	env := followingEvents(t, fleet.PollGrains)
	wantRead := func(when, want string) {
		t.Helper()
		var ids []any
		for _, call := range runWhenDue(t, env, fleet.PollGrains, "cache.grains") {
			ids = append(ids, call.Kwargs["tgt"].([]any)...)
		}
		if got := fmt.Sprint(ids); got != want {
			t.Errorf("%s, the grains of %s were read, want %s", when, got, want)
		}
	}
	wantRead("with nothing changed", "[]")

	env.Sim.Update("b", func(m *saltsim.Minion) { m.Grains = map[string]any{"os": "Other"} })
	env.Sim.Emit("minion/refresh/b", map[string]any{"Minion data cache refresh": "b"})
	jid := salt.NewJID(env.Now())
	env.Sim.Emit("salt/job/"+jid+"/ret/c", map[string]any{"jid": jid, "fun": "state.highstate", "id": "c", "return": ""})
	awaitEventsApplied(t, env, "a")
	wantRead("after a start, a refresh and a state run", "[a b c]")
	if os := apptest.Scalar[string](t, env.DB, `SELECT os FROM minions WHERE id = 'b'`); os != "Other" {
		t.Errorf("the changed grain is %q", os)
	}
	wantRead("after that", "[]")

	apptest.Must(t, env.Pollers.RequestPoll(t.Context(), env.User(t, permit.Admin), fleet.PollGrains, ""))
	wantRead("after a run on request", "[]")
	env.Advance(3 * time.Hour)
	wantRead("three hours on", "[a b c d]")
}

func TestEventsCountOnlyWhileTheStreamIsWhole(t *testing.T) {
	env := followingEvents(t, fleet.PollGrains)
	suffice := func() bool {
		suffice, err := env.Fleet.EventsSuffice(t.Context(), fleet.PollGrains, salt.DefaultMaster, time.Hour)
		apptest.Must(t, err)
		return suffice
	}
	for _, step := range []struct {
		name  string
		spoil func()
	}{
		{"a gap", func() {
			before := env.Now()
			apptest.Must(t, env.Sim.RestartAPI())
			apptest.Eventually(t, "a new stream", func() bool {
				return apptest.Scalar[bool](t, env.DB, `SELECT coalesce(events_since > $1, false) FROM masters`, before)
			})
			awaitEventsApplied(t, env, "a")
		}},
		{"a failed poll", func() {
			env.Sim.Inject(saltsim.Fault{Function: "cache.grains", Status: http.StatusInternalServerError, Times: -1})
			_ = env.Pollers.PollNow(t.Context(), fleet.PollGrains, salt.DefaultMaster)
		}},
		{"a silent stream", func() {
			_, err := env.DB.Exec(t.Context(), `UPDATE masters SET events_heard_at = now() - interval '3 minutes'`)
			apptest.Must(t, err)
		}},
	} {
		env.Sim.ClearFaults()
		apptest.Must(t, env.Pollers.PollNow(t.Context(), fleet.PollGrains, salt.DefaultMaster))
		if !suffice() {
			t.Errorf("before %s, events do not suffice", step.name)
		}
		if step.spoil(); suffice() {
			t.Errorf("after %s, events suffice", step.name)
		}
	}
}

func TestFingerprintsAreReadWhenAKeyMayHaveChanged(t *testing.T) {
	env := followingEvents(t, fleet.PollKeys)
	for _, step := range []struct {
		name   string
		change func()
		want   int
	}{
		{"nothing", func() {}, 0},
		{"a key that came without an event", func() { env.Sim.PlantKey(saltsim.Rejected, "b") }, 1},
		{"nothing again", func() {}, 0},
		{"a minion's start", func() { awaitEventsApplied(t, env, "a") }, 1},
		{"five minutes", func() { env.Advance(5 * time.Minute) }, 1},
	} {
		step.change()
		if got := len(runWhenDue(t, env, fleet.PollKeys, "key.finger")); got != step.want {
			t.Errorf("after %s, fingerprints were read %d times, want %d", step.name, got, step.want)
		}
	}
}

func TestJobsAreListedOnlyForWhatEventsDoNotHold(t *testing.T) {
	env := followingEvents(t, fleet.PollJobs)
	for user, want := range map[string]int{"saltern": 0, "root": 1} {
		jid := salt.NewJID(env.Now())
		env.Sim.Emit("salt/run/"+jid+"/new", map[string]any{"jid": jid, "fun": "runner.state.orchestrate", "user": user})
		awaitEventsApplied(t, env, "a")
		if got := len(runWhenDue(t, env, fleet.PollJobs, "jobs.list_jobs")); got != want {
			t.Errorf("a runner job of %s led to %d listings, want %d", user, got, want)
		}
	}
}

func TestAStartLeavesThePollersTheirTimes(t *testing.T) {
	t.Parallel()
	env := eventsOnly(t, apptest.Hosts("a")...)
	apptest.Eventually(t, "the pollers to rest", func() bool {
		return apptest.Scalar[bool](t, env.DB, `SELECT bool_and(lease IS NULL AND due_at > now()) FROM tasks WHERE kind LIKE 'poll.%'`)
	})
	env.Stop()
	_, err := env.DB.Exec(t.Context(), `DELETE FROM tasks WHERE kind = 'poll.jobs'`)
	apptest.Must(t, err)
	apptest.Must(t, env.Pollers.Start(t.Context()))
	due := apptest.Scalar[[]string](t, env.DB, `SELECT ARRAY(SELECT kind FROM tasks WHERE kind IN ('poll.jobs', 'poll.grains', 'poll.patches') AND due_at <= now())`)
	if !slices.Equal(due, []string{"poll.jobs"}) {
		t.Errorf("%v are due, want only the one that had no time", due)
	}
}
