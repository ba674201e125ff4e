package poller_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/poller"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/internal/schedule"
)

// polledStatuses lists the snapshot, as in "a:online b:pending".
func polledStatuses(t *testing.T, env *apptest.Env) string {
	t.Helper()
	return apptest.Scalar[string](t, env.DB, `SELECT coalesce(string_agg(id || ':' || status, ' ' ORDER BY id), '') FROM minions WHERE removed_at IS NULL`)
}

func wantPolled(t *testing.T, env *apptest.Env, want string) {
	t.Helper()
	if got := polledStatuses(t, env); got != want {
		t.Fatalf("the snapshot is %q, want %q", got, want)
	}
}

func awaitPolled(t *testing.T, env *apptest.Env, want string) {
	t.Helper()
	apptest.Eventually(t, want, func() bool { return polledStatuses(t, env) == want })
}

// polledVersions names each row of the snapshot with the transaction that last wrote it.
func polledVersions(t *testing.T, env *apptest.Env) []string {
	t.Helper()
	return apptest.Scalar[[]string](t, env.DB, `SELECT array_agg(version ORDER BY version) FROM (
		SELECT 'minion ' || id || '@' || xmin AS version FROM minions
		UNION ALL SELECT 'key ' || id || '@' || xmin FROM minion_keys
		UNION ALL SELECT 'grains ' || m.id || '@' || g.xmin FROM minion_grains g JOIN minions m ON m.ref = g.minion_ref
		UNION ALL SELECT 'period ' || m.id || '@' || p.xmin FROM minion_periods p JOIN minions m ON m.ref = p.minion_ref) versions`)
}

func pollerStatus(t *testing.T, env *apptest.Env, master string, name fleet.PollerName) fleet.PollerStatus {
	t.Helper()
	statuses, err := env.Fleet.Pollers(t.Context())
	apptest.Must(t, err)
	return statuses[slices.IndexFunc(statuses, func(s fleet.PollerStatus) bool { return s.Master == master && s.Name == name })]
}

func TestPollsWriteOnlyChangedRows(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}, {ID: "b", DeniedTwin: true},
		{ID: "nat", Behaviour: saltsim.BehindNAT}, {ID: "new", Key: saltsim.Pending}, {ID: "dead", Behaviour: saltsim.Dead}}})
	apptest.Must(t, env.Fleet.RecordPresence(t.Context(), salt.DefaultMaster, nil, []string{"dead"}))
	_, err := env.DB.Exec(t.Context(), `UPDATE minions SET next_ping_at = now() + interval '1 hour' WHERE id = 'dead'`)
	apptest.Must(t, err)
	rewritten := func(change func()) string {
		before := polledVersions(t, env)
		change()
		env.Poll(t)
		var rows []string
		for _, version := range polledVersions(t, env) {
			if row, _, _ := strings.Cut(version, "@"); !slices.Contains(before, version) {
				rows = append(rows, row)
			}
		}
		return strings.Join(rows, ", ")
	}

	if got := rewritten(func() { env.Advance(5 * time.Minute) }); got != "" {
		t.Errorf("with nothing changed, the polls wrote %s", got)
	}
	got := rewritten(func() { env.Sim.Update("a", func(m *saltsim.Minion) { m.Grains = map[string]any{"os": "Other"} }) })
	if want := "grains a, minion a"; got != want {
		t.Errorf("after a grain changed, the polls wrote %q, want %q", got, want)
	}
	got = rewritten(func() { env.Sim.Update("new", func(m *saltsim.Minion) { m.Key = saltsim.Rejected }) })
	if want := "key new, minion new"; got != want {
		t.Errorf("after a key moved, the polls wrote %q, want %q", got, want)
	}
}

func TestABadReplyLosesNoRowAndMarksNobodyOffline(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}, {ID: "nat", Behaviour: saltsim.BehindNAT}, {ID: "new", Key: saltsim.Pending}}})
	const content = `SELECT concat((SELECT string_agg(concat_ws(' ', id, status, fingerprint, previous_fingerprint, removed_at, os, ip), ',' ORDER BY id) FROM minions),
		(SELECT string_agg(k::text, ',' ORDER BY id) FROM minion_keys k), (SELECT string_agg(md5(grains::text), ',' ORDER BY minion_ref) FROM minion_grains))`
	before := apptest.Scalar[string](t, env.DB, content)
	body := func(text string) saltsim.Fault { return saltsim.Fault{Status: http.StatusOK, Body: text} }
	replies := map[string]saltsim.Fault{
		"an error string":         body(`{"return": ["Exception occurred in runner: boom"]}`),
		"a wheel's error string":  body(`{"return": [{"data": {"success": true, "return": "boom"}}]}`),
		"an empty body":           body(`{}`),
		"an empty object":         body(`{"return": [{}]}`),
		"a wheel's empty object":  body(`{"return": [{"data": {"success": true, "return": {}}}]}`),
		"null":                    body(`{"return": [null]}`),
		"truncated JSON":          body(`{"return": [{"a": fal`),
		"a connection cut midway": {AfterRunning: true, Cut: true},
		"a proxy's error":         {Status: http.StatusBadGateway},
	}
	pollers := map[string]fleet.PollerName{"key.list_all": fleet.PollKeys, "key.finger": fleet.PollKeys,
		"manage.present": fleet.PollPresence, "test.ping": fleet.PollPresence, "cache.grains": fleet.PollGrains}
	for function, poller := range pollers {
		for name, reply := range replies {
			reply.Function, reply.Times = function, -1
			env.Sim.Inject(reply)
			err := env.Pollers.PollNow(t.Context(), poller, salt.DefaultMaster)
			env.Sim.ClearFaults()

			// An object that names nobody is how Salt says that its cache is empty.
			emptyCache := function == "cache.grains" && (strings.Contains(name, "wheel") || name == "an empty object")
			if shown := pollerStatus(t, env, salt.DefaultMaster, poller).Error; (shown == "") != emptyCache || fault.Is(err, fault.Internal) {
				t.Errorf("%s gave %s: the poll returned %v and shows %q", function, name, err, shown)
			}
			if after := apptest.Scalar[string](t, env.DB, content); after != before {
				t.Fatalf("%s gave %s, and the snapshot went from\n%s\nto\n%s", function, name, before, after)
			}
		}
	}
	env.Poll(t)
	if shown := pollerStatus(t, env, salt.DefaultMaster, fleet.PollKeys).Error; shown != "" {
		t.Errorf("after a good poll the error is still %q", shown)
	}
}

func TestAKeyThatLacksItsFingerprintStaysAsItWas(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}, {ID: "b"}}})
	before := polledVersions(t, env)
	env.Sim.Inject(saltsim.Fault{Function: "key.finger", Times: -1, Status: http.StatusOK,
		Body: fmt.Sprintf(`{"return": [{"data": {"success": true, "return": {"minions": {"a": %q}}}}]}`, env.Sim.Fingerprint(saltsim.Accepted, "a"))})
	env.Poll(t)
	if after := polledVersions(t, env); !slices.Equal(before, after) {
		t.Errorf("the rows went from %v to %v", before, after)
	}
}

func TestADeletedKeyKeepsItsHistory(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}, {ID: "b"}}})
	const history = `SELECT concat_ws(' ', ref, last_seen_at IS NOT NULL, previous_fingerprint <> '', (SELECT grains->>'os' FROM minion_grains WHERE minion_ref = ref),
		(SELECT count(*) || '/' || count(until_at) FROM minion_periods WHERE minion_ref = ref)) FROM minions WHERE id = 'b'`
	ref := apptest.Scalar[string](t, env.DB, `SELECT ref::text FROM minions WHERE id = 'b'`)

	env.Sim.Update("b", func(m *saltsim.Minion) { m.Key = saltsim.Deleted })
	env.Poll(t)
	wantPolled(t, env, "a:online")
	if got, want := apptest.Scalar[string](t, env.DB, history), ref+" t f Debian 1/1"; got != want {
		t.Errorf("after the delete its history is %q, want %q", got, want)
	}

	env.Sim.Update("b", func(m *saltsim.Minion) { m.Key = saltsim.Accepted })
	env.Sim.ReplaceKey("b")
	env.Poll(t)
	wantPolled(t, env, "a:online b:online")
	if got, want := apptest.Scalar[string](t, env.DB, history), ref+" t t Debian 2/1"; got != want {
		t.Errorf("back with another key its history is %q, want %q", got, want)
	}
}

func TestAConsoleStartedWithSaltDownRecoversAloneWithoutEvents(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: []saltsim.Minion{{ID: "a"}, {ID: "new", Key: saltsim.Pending}}})
	env.Sim.Inject(saltsim.Fault{Path: "/events", Times: -1, Hang: true})
	env.Sim.StopAPI()
	env.Run(t)
	apptest.Eventually(t, "the failure to show", func() bool {
		return strings.Contains(pollerStatus(t, env, salt.DefaultMaster, fleet.PollKeys).Error, "Cannot reach salt-api")
	})

	apptest.Must(t, env.Sim.StartAPI())
	awaitPolled(t, env, "a:online new:pending")
	apptest.Eventually(t, "grains, and every error to clear", func() bool {
		return apptest.Scalar[bool](t, env.DB, `SELECT EXISTS (SELECT FROM minions WHERE os = 'Debian') AND NOT EXISTS (SELECT FROM pollers WHERE last_error <> '')`)
	})
}

func TestAHangingMasterDelaysNoOther(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true, Minions: []saltsim.Minion{{ID: "a"}},
		OtherMasters: map[string][]saltsim.Minion{"alpha": {{ID: "stuck"}}, "zulu": {{ID: "a"}}}})
	env.Sims["alpha"].Inject(saltsim.Fault{Times: -1, Hang: true})
	env.Run(t)
	awaitPolled(t, env, "a:online a:online")
	env.Sims["zulu"].Add(saltsim.Minion{ID: "new", Key: saltsim.Pending})
	awaitPolled(t, env, "a:online a:online new:pending")

	if stuck := pollerStatus(t, env, "alpha", fleet.PollKeys); stuck.RunningSince == nil || stuck.LastSuccess != nil {
		t.Errorf("the hanging master's poller is %+v, want it still running", stuck)
	}
	env.Sims["alpha"].StopAPI()
	apptest.Eventually(t, "its failure to show", func() bool { return pollerStatus(t, env, "alpha", fleet.PollKeys).Error != "" })
	if other := pollerStatus(t, env, "zulu", fleet.PollKeys); other.Error != "" {
		t.Errorf("a healthy master shows %q", other.Error)
	}
}

func TestEveryKindOfChangeWakesFollowers(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: []saltsim.Minion{{ID: "a"}}})
	env.Fleet.AfterChange(schedule.Kind("follower"))
	for _, step := range []struct {
		name   string
		change func(*saltsim.Minion)
		woken  bool
	}{
		{"nothing", func(*saltsim.Minion) {}, false},
		{"grains", func(m *saltsim.Minion) { m.Grains = map[string]any{"os": "Other"} }, true},
		{"presence", func(m *saltsim.Minion) { m.Behaviour = saltsim.Dead }, true},
		{"one more missed ping", func(*saltsim.Minion) {}, false},
		{"keys", func(m *saltsim.Minion) { m.Key = saltsim.Rejected }, true},
	} {
		env.Sim.Update("a", step.change)
		env.Advance(time.Minute)
		env.Poll(t)
		tasks, err := env.DB.Exec(t.Context(), `DELETE FROM tasks WHERE kind = 'follower' AND subject = 'default'`)
		apptest.Must(t, err)
		if woken := tasks.RowsAffected() == 1; woken != step.woken {
			t.Errorf("%s changed: woken = %v", step.name, woken)
		}
	}
}

func TestCadencesChangeWithoutARestart(t *testing.T) {
	t.Parallel()
	env := apptest.Start(t, apptest.Options{Stopped: true})
	var runs atomic.Int32
	env.Pollers.Add(poller.Poller{Name: "extra", Interval: time.Hour, Run: func(context.Context, string) error { runs.Add(1); return nil }})
	apptest.Must(t, env.Pollers.Start(t.Context()))
	env.Run(t)
	admin, operator := env.User(t, permit.Admin), env.User(t, "operator")
	awaitRun := func(count int32, nextWithin string) {
		t.Helper()
		apptest.Eventually(t, "a run, with the next due within "+nextWithin, func() bool {
			return runs.Load() == count && apptest.Scalar[bool](t, env.DB,
				`SELECT coalesce(due_at BETWEEN now() AND now() + $1::text::interval, false) FROM tasks WHERE kind = 'poll.extra'`, nextWithin)
		})
	}
	awaitRun(1, "1 hour")
	apptest.Must(t, env.Pollers.RequestPoll(t.Context(), admin, "extra", ""))
	awaitRun(2, "1 hour")
	apptest.Must(t, env.Pollers.SetCadences(t.Context(), admin, map[fleet.PollerName]int{"extra": 300}))
	awaitRun(3, "5 minutes")

	for _, seconds := range []int{0, -1, 119, 86401, 1 << 40} {
		if err := env.Pollers.SetCadences(t.Context(), admin, map[fleet.PollerName]int{fleet.PollKeys: 20, "extra": seconds}); !fault.Is(err, fault.Invalid) {
			t.Errorf("%d seconds: got %v, want a refusal", seconds, err)
		}
	}
	for kind, errs := range map[fault.Kind][]error{
		fault.Forbidden: {env.Pollers.SetCadences(t.Context(), operator, map[fleet.PollerName]int{fleet.PollKeys: 20}), env.Pollers.RequestPoll(t.Context(), operator, "extra", "")},
		fault.NotFound:  {env.Pollers.RequestPoll(t.Context(), admin, "nothing", ""), env.Pollers.RequestPoll(t.Context(), admin, "extra", "nowhere")},
	} {
		for _, err := range errs {
			if !fault.Is(err, kind) {
				t.Errorf("got %v, want status %d", err, kind)
			}
		}
	}

	env.Stop()
	apptest.Must(t, env.Pollers.Start(t.Context()))
	cadences, err := env.Pollers.Cadences(t.Context(), admin)
	apptest.Must(t, err)
	interval := cadences[len(cadences)-1].Interval
	stored := apptest.Scalar[string](t, env.DB, `SELECT string_agg(name || '=' || interval_seconds, ' ' ORDER BY name) FROM pollers WHERE name IN ('extra', 'keys')`)
	if interval != 5*time.Minute || stored != "extra=300 keys=60" {
		t.Errorf("after a restart the interval is %s and the table has %s", interval, stored)
	}
}
