package poller_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// eventsOnly returns a running console whose next polls are a day away.
func eventsOnly(t *testing.T, minions ...saltsim.Minion) *apptest.Env {
	t.Helper()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: minions})
	const day = 24 * 60 * 60
	apptest.Must(t, env.Pollers.SetCadences(t.Context(), env.User(t, permit.Admin),
		map[fleet.PollerName]int{fleet.PollKeys: day, fleet.PollPresence: day, fleet.PollGrains: day}))
	env.Run(t)
	env.AwaitScans(t)
	apptest.Eventually(t, "the event stream", func() bool { return env.Sim.Stats().EventStreams == 1 })
	awaitEventsApplied(t, env, minions[0].ID)
	return env
}

// awaitEventsApplied returns once the events so far, and the polls that they caused, are done with.
// It restarts an online minion, whose start event comes after them.
func awaitEventsApplied(t *testing.T, env *apptest.Env, id string) {
	t.Helper()
	mark := salt.NewJID(time.Now())
	env.Sim.Update(id, func(m *saltsim.Minion) { m.Grains = map[string]any{"os": mark} })
	env.Sim.RestartMinion(id)
	apptest.Eventually(t, "the restarted minion's new grains", func() bool {
		return apptest.Scalar[bool](t, env.DB, `SELECT EXISTS (SELECT FROM minions WHERE os = $1) AND NOT EXISTS (
			SELECT FROM tasks WHERE kind IN ('poll.keys', 'poll.presence') AND (lease IS NOT NULL OR due_at <= now()))`, mark)
	})
}

func TestEventsUpdateTheSnapshot(t *testing.T) {
	t.Parallel()
	env := eventsOnly(t, apptest.Hosts("a", "b")...)

	env.Sim.Add(saltsim.Minion{ID: "new", Key: saltsim.Pending})
	awaitPolled(t, env, "a:online b:online new:pending")

	writer, err := env.Masters[salt.DefaultMaster].Keys()
	apptest.Must(t, err)
	apptest.Must(t, writer.Delete(t.Context(), salt.Pending, []string{"new"}))
	awaitPolled(t, env, "a:online b:online")
	awaitEventsApplied(t, env, "a")

	for _, answer := range []func(){
		func() { env.Sim.RestartMinion("b") },
		func() {
			_, err := env.Masters[salt.DefaultMaster].Read().Running(t.Context(), []string{"b"})
			apptest.Must(t, err)
		},
	} {
		// Long dead, so that nothing but an event brings it back.
		_, err := env.DB.Exec(t.Context(), `UPDATE minions SET online = false, missed_pings = 9, presence_at = now() WHERE id = 'b'`)
		apptest.Must(t, err)
		answer()
		awaitPolled(t, env, "a:online b:online")
		env.AwaitScans(t)
	}
}

func TestAGapInTheEventsIsCaughtUp(t *testing.T) {
	t.Parallel()
	env := eventsOnly(t, apptest.Hosts("a", "b")...)
	env.Sim.Inject(saltsim.Fault{Path: "/events", Times: -1, Status: http.StatusNotFound})
	apptest.Must(t, env.Sim.RestartAPI())
	admin := env.User(t, permit.Admin)
	apptest.Eventually(t, "the stream to show as closed", func() bool {
		health, err := env.Pollers.Health(t.Context(), admin)
		apptest.Must(t, err)
		return health[0].EventsSince == nil && health[0].EventsError != "" && env.Sim.Stats().EventStreams == 0
	})
	env.Sim.Add(saltsim.Minion{ID: "new", Key: saltsim.Pending})
	env.Sim.SetBehaviour("b", saltsim.Dead)

	env.Sim.ClearFaults()
	awaitPolled(t, env, "a:online b:offline new:pending")
}

func TestEventsDoNotHammerTheMaster(t *testing.T) {
	t.Parallel()
	env := eventsOnly(t, apptest.Host("a"), saltsim.Minion{ID: "new", Key: saltsim.Pending}, saltsim.Minion{ID: "nat", Behaviour: saltsim.BehindNAT})
	auth := func(id, action string) { env.Sim.Emit("salt/auth", map[string]any{"id": id, "act": action}) }
	callsDuring := func(work func()) (listings, others int) {
		count := func() (int, int) {
			return len(env.Sim.Calls("key.list_all")), len(env.Sim.Calls("manage.present")) + len(env.Sim.Calls("test.ping"))
		}
		listingsBefore, othersBefore := count()
		work()
		awaitEventsApplied(t, env, "a")
		listings, others = count()
		return listings - listingsBefore, others - othersBefore
	}

	if listings, others := callsDuring(func() { env.Poll(t) }); listings != 1 || others != 2 {
		t.Errorf("one round of polls led to %d listings and %d presence calls, want its own 1 and 2", listings, others)
	}
	if listings, others := callsDuring(func() {
		for range 1000 {
			auth("a", "accept")
			auth("new", "pend")
			auth("late", "full")
		}
	}); listings+others != 0 {
		t.Errorf("auth events with no news led to %d listings and %d presence calls", listings, others)
	}
	for _, want := range []int{1, 0} {
		if listings, _ := callsDuring(func() { auth("ghost\x00", "pend") }); listings != want {
			t.Errorf("a key that the master does not list led to %d listings, want %d", listings, want)
		}
	}

	began := time.Now()
	listings, _ := callsDuring(func() {
		for i := range 2000 {
			auth(fmt.Sprint("storm", i), "pend")
		}
	})
	if ration := 10 + int(time.Since(began)/(5*time.Second)); listings == 0 || listings > ration {
		t.Errorf("2,000 new ids led to %d listings, want 1 to %d", listings, ration)
	}
}

func TestAMinionThatIgnoresAnyJobGoesOffline(t *testing.T) {
	t.Parallel()
	env := eventsOnly(t, apptest.Hosts("a", "busy", "frozen", "quick")...)
	env.Sim.SetBehaviour("frozen", saltsim.Frozen)
	env.Sim.Update("busy", func(m *saltsim.Minion) { m.Lag = time.Minute })
	pingsBefore := pingsOf(env, "quick")
	jid := salt.NewJID(env.Now())
	env.Sim.Emit("salt/job/"+jid+"/new", map[string]any{"jid": jid, "fun": "cmd.run", "user": "root", "minions": []string{"busy", "frozen", "quick"}})
	env.Sim.Emit("salt/job/"+jid+"/ret/quick", map[string]any{"jid": jid, "fun": "cmd.run", "id": "quick", "return": ""})
	awaitEventsApplied(t, env, "a")

	env.Advance(time.Minute)
	awaitPolled(t, env, "a:online busy:online frozen:offline quick:online")
	if pings := pingsOf(env, "quick") - pingsBefore; pings != 0 {
		t.Errorf("the minion that answered was pinged %d times", pings)
	}
}
