//go:build realsalt

package realsalt_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/test/saltlab"
)

// Only the console's clock is moved. Its own background work does the rest.
func TestTheCycleRunsByItselfOnRealMinions(t *testing.T) {
	hello := func(version string) saltlab.Package { return saltlab.Package{Name: "hello", Version: version} }
	lab := saltlab.Start(t, consoleLab())
	options := saltlab.MinionOptions{Installed: []saltlab.Package{hello("1.0")}, Available: []saltlab.Package{hello("2.0")}}
	staging, production := lab.AddMinion(t, "staging", options), lab.AddMinion(t, "production", options)
	publish := func(p saltlab.Package) {
		staging.Publish(t, p)
		production.Publish(t, p)
	}
	for _, minion := range []*saltlab.Minion{staging, production} {
		minion.ServeRepository(t)
		minion.Call(t, "state.apply", nil, "patch.setup")
	}
	midnight := time.Now().UTC().Truncate(24 * time.Hour).Add(24 * time.Hour)
	var ahead atomic.Int64
	ahead.Store(int64(time.Until(midnight)))
	now := func() time.Time { return time.Now().Add(time.Duration(ahead.Load())) }
	env := &apptest.Env{Console: startConsole(t, lab, func(c *salt.Config) { c.Now = now }, func(o *app.Options) { o.Now = now })}
	env.AwaitScans(t)

	owner, approver := env.User(t, "operator"), env.User(t, "approver")
	var follows int64
	for _, ring := range []struct{ name, opens, closes string }{{"staging", "07:00", "09:00"}, {"production", "18:00", "20:00"}} {
		window, err := env.Windows.Create(t.Context(), env.User(t, permit.Admin), maintenance.Draft{Name: ring.name, Zone: "UTC", Opens: ring.opens, Closes: ring.closes,
			Weekdays: []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"}})
		apptest.Must(t, err)
		draft := recurring.Draft{Name: ring.name, Search: "id:" + ring.name, WindowID: window, LeadHours: 6, ChangeReference: "CHG-1"}
		if draft.FollowsID = follows; follows != 0 {
			draft.WaitHours = 8
		}
		follows, err = env.Recurring.Create(t.Context(), owner, draft)
		apptest.Must(t, err)
		apptest.Must(t, env.Recurring.Approve(t.Context(), approver, follows, recurring.Terms{}))
	}

	at := func(day, hour int, rows string) {
		t.Helper()
		ahead.Store(int64(time.Until(midnight.Add(time.Duration(24*day+hour) * time.Hour))))
		env.Rescan(t)
		for deadline := time.Now().Add(5 * time.Minute); !apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM "+rows+")"); time.Sleep(300 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("no %s, but %s", rows, apptest.Scalar[string](t, env.DB,
					"SELECT concat((SELECT json_agg(r) FROM recurrence_results r), (SELECT json_agg(r) FROM rollouts r), (SELECT json_agg(h) FROM rollout_minions h))"))
			}
		}
	}
	downloaded := func(id int) string {
		return fmt.Sprintf("rollout_minions WHERE rollout_id = %d AND status = 'waiting' AND stage = '' AND download->>'state' = 'downloaded'", id)
	}
	ended := func(id int, status string) string {
		return fmt.Sprintf("rollouts WHERE id = %d AND status = '%s' AND NOT EXISTS (SELECT FROM rollout_minions WHERE stage <> '')", id, status)
	}
	wantInstalled := func(want string) {
		t.Helper()
		got := production.Installed(t)["hello"]
		if t.Logf("Salt %s: staging has %s, and production %s", lab.SaltVersion(t), staging.Installed(t)["hello"], got); got != want {
			t.Fatalf("production has hello %s, want %s", got, want)
		}
	}
	for day, versions := range [][2]string{{"2.0", "3.0"}, {"3.0", "4.0"}} {
		at(day, 2, downloaded(2*day+1))
		at(day, 7, ended(2*day+1, "succeeded"))
		next := hello(versions[1])
		if day == 1 {
			next.Postinst = "exit 1"
		}
		publish(next)
		at(day, 13, downloaded(2*day+2))
		production.Withdraw(t, "hello", versions[0])
		production.Run(t, "apt-get", "clean")
		production.Refresh(t)
		at(day, 18, ended(2*day+2, "succeeded"))
		wantInstalled(versions[0])
	}
	at(2, 2, downloaded(5))
	at(2, 7, ended(5, "failed"))
	at(2, 18, "recurrence_results WHERE rollout_id IS NULL AND message LIKE '%staging has failed%'")
	wantInstalled("3.0")
}
