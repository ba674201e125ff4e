//go:build !quick

package web_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/demo"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// demoRings returns some of the demo's staging and production minions that run one system, and have nothing wrong with them.
func demoRings(t *testing.T) (staging, production []saltsim.Minion) {
	for _, m := range saltsim.Instant(demo.Estate(400, time.Now())) {
		sound := m.Key == saltsim.Accepted && m.Behaviour == saltsim.Healthy && m.Synced && !m.SiteFormula && !m.OldFormula && !m.NoCachedGrains && m.FixSource == "" && !m.RefreshFails &&
			m.Grains["example"] == nil
		if !sound || m.SharedGrains["osfinger"] != "Debian-12" || slices.ContainsFunc(m.Packages, func(p saltsim.Package) bool { return p.Held || p.HalfConfigured }) {
			continue
		}
		m.Packages = append(slices.Clone(m.Packages), saltsim.Package{Name: "shop", Installed: "1", Candidate: "2", Security: true})
		if m.Grains["env"] == "staging" && len(staging) < 2 {
			staging = append(staging, m)
		} else if m.Grains["env"] == "prod" && len(production) < 3 {
			production = append(production, m)
		}
	}
	if len(staging) < 2 || len(production) < 3 {
		t.Fatalf("the demo has only %d and %d such minions", len(staging), len(production))
	}
	return staging, production
}

func TestTwoPeopleSetUpTheDemosCycleAndItRunsByItself(t *testing.T) {
	t.Parallel()
	staging, production := demoRings(t)
	env := apptest.Start(t, apptest.Options{Minions: slices.Concat(staging, production), Downloads: true})
	apptest.Must(t, demo.Furnish(t.Context(), env.Console))
	// It begins on a Sunday, when neither Wednesday's nor Saturday's plan is due.
	sunday := env.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, 7-int(env.Now().UTC().Weekday()))
	env.JumpTo(t, sunday)
	site := webtest.Serve(t, env.Console, web.Options{})
	browser := site.Browse(t, "operator")
	inspect := func() {
		t.Helper()
		for _, problem := range browser.Inspect() {
			t.Error(problem)
		}
	}
	fill := func(name, window string) {
		browser.Type("#name", name)
		browser.Type("#search", "group:"+name)
		browser.Type("#change_reference", "CHG-"+name)
		webtest.Evaluate[bool](browser, fmt.Sprintf(`[...window_id.options].find(o => o.text.startsWith(%q)).selected = true`, window))
		browser.Click("button", "Save recurring rollout")
		browser.WaitFor("#standing-approval", "Each plan waits for a person")
	}
	browser.Open("/rollouts/recurring/new")
	fill("Staging", "Staging midweek")
	browser.Click("a", "Cycle")
	browser.Click("a", "Add a ring")
	browser.WaitFor("#wait_hours")
	inspect()
	fill("Production", "Production weekend")

	browser = site.Browse(t, "approver")
	for id := range 2 {
		browser.Open(fmt.Sprint("/rollouts/recurring/", id+1))
		inspect()
		browser.Click("#standing-approval input[type=checkbox]")
		browser.Click("button", "Approve the rule")
		browser.WaitFor("#standing-approval", "It confirms its own plans as operator")
	}

	// at has the recurrences looked at, as they are every half-minute, until a query holds.
	at := func(day, hour int, query string) {
		t.Helper()
		env.JumpTo(t, sunday.Add(time.Duration(24*day+hour)*time.Hour))
		apptest.Eventually(t, query, func() bool {
			for id := range int64(2) {
				_, err := env.Recurring.PlanIfDue(t.Context(), id+1)
				apptest.Must(t, err)
			}
			return apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM "+query+")")
		})
	}
	shop := func(minions []saltsim.Minion, change func(*saltsim.Package)) {
		for _, m := range minions {
			env.Sim.Update(m.ID, func(m *saltsim.Minion) { change(m.Package("shop")) })
		}
	}
	wantShop := func(want int) {
		t.Helper()
		shop(production, func(p *saltsim.Package) {
			if p.Installed != fmt.Sprint(want) {
				t.Errorf("production has version %s, want %d", p.Installed, want)
			}
		})
	}
	downloaded := func(id int) string {
		return fmt.Sprintf(`rollouts WHERE id = %d AND status = 'scheduled' AND NOT EXISTS (
			SELECT FROM rollout_minions WHERE rollout_id = id AND status = 'waiting' AND download->>'state' IS DISTINCT FROM 'downloaded')`, id)
	}
	ended := func(id int) string { return fmt.Sprintf("rollouts WHERE id = %d AND finished_at IS NOT NULL", id) }
	for cycle := range 2 {
		at(7*cycle+2, 0, downloaded(2*cycle+1))
		at(7*cycle+3, 10, ended(2*cycle+1))
		shop(slices.Concat(staging, production), func(p *saltsim.Package) {
			p.StillOffered, p.Candidate, p.Security = []string{p.Candidate}, fmt.Sprint(cycle+3), true
		})
		at(7*cycle+5, 0, downloaded(2*cycle+2))
		shop(production, func(p *saltsim.Package) { p.StillOffered = nil })
		at(7*cycle+6, 3, ended(2*cycle+2))
		wantShop(cycle + 2)
	}
	shop(staging[:1], func(p *saltsim.Package) { p.FailsToConfigure = true })
	at(16, 0, downloaded(5))
	at(17, 10, ended(5))
	at(20, 3, "recurrence_results WHERE message LIKE '%Staging has failed%'")
	wantShop(3)

	browser = site.Browse(t, "approver")
	browser.Open("/rollouts/recurring/2/cycle")
	browser.WaitFor("#ring-1", "Rollout 5", "Failed")
	browser.WaitFor("#ring-2", "Blocked.", "Staging has failed", "Rollout 4", "shop")
	inspect()
}
