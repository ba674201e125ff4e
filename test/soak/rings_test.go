package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/test/soak"
	recurringapi "github.com/saltern/saltern/web/api/recurring"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

const ringSize = 2

// plot is what happens in a cycle. In all but the first, production must get nothing.
type plot string

const (
	allIsWell    plot = "all is well"
	stagingFails plot = "staging fails"
	overCeiling  plot = "production is over its ceiling"
	revoked      plot = "production's approval is revoked"
	edited       plot = "production's rule is edited"
)

func ringOf(team int, name string) (minions []saltsim.Minion) {
	for i := range ringSize {
		minions = append(minions, saltsim.Minion{ID: fmt.Sprintf("%s-%d-%d", name, team, i), Synced: true, RunTime: 600 * time.Millisecond})
	}
	return minions
}

// openWindow makes a window that is open throughout the run, and binds nobody.
func (r *run) openWindow(ctx context.Context) int64 {
	var window struct{ ID int64 }
	opens := time.Now().UTC().Add(-time.Hour)
	r.user.insist(ctx, http.MethodPost, "/api/windows", map[string]any{"name": "Now", "zone": "UTC", "weekdays": []string{"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"},
		"opens": opens.Format("15:04"), "closes": opens.Add(12 * time.Hour).Format("15:04")}, &window)
	return window.ID
}

// cycleAgainAndAgain sets up staging and production, and then confirms nothing. A window opens once a day, so each cycle has new rules.
func (r *run) cycleAgainAndAgain(ctx context.Context, team int, window int64, random *rand.Rand) {
	plots := []plot{allIsWell, stagingFails, allIsWell, overCeiling, revoked, allIsWell, edited}
	for round := 0; r.enough.Err() == nil; round++ {
		chosen := plots[(round+team*3)%len(plots)]
		if team == 0 && r.tally.under("cycles")[string(allIsWell)] == 0 {
			chosen = allIsWell
		}
		if !r.cycle(ctx, team, round, window, chosen, random) {
			return
		}
	}
}

// ring is a recurrence, and the rollout that it may come to have.
type ring struct {
	campaign
	recurrence recurringapi.Recurrence
}

func (g *ring) address() string { return "/api/recurrences/" + strconv.FormatInt(g.recurrence.ID, 10) }

// cycle reports whether both rings came to rest.
func (r *run) cycle(ctx context.Context, team, round int, window int64, chosen plot, random *rand.Rand) bool {
	staging, production := r.newRing(team, round, "staging", random), r.newRing(team, round, "production", random)
	// By now production is offered a version that staging never saw.
	for _, id := range production.ids {
		r.sim(id).Update(id, func(m *saltsim.Minion) {
			m.Packages[0].StillOffered, m.Packages[0].Candidate = []string{m.Packages[0].Candidate}, m.Packages[0].Candidate+".1"
		})
	}
	terms := recurringapi.StandingTerms{MaxMinions: ringSize}
	switch production.order.Rule.Covers = chosen == allIsWell || chosen == stagingFails; chosen {
	case stagingFails:
		unlucky := staging.ids[random.IntN(ringSize)]
		r.sim(unlucky).SetBehaviour(unlucky, saltsim.FailingPostinst)
	case overCeiling:
		terms.MaxMinions--
	default:
	}
	staging.create(ctx, window, 0)
	production.create(ctx, window, staging.recurrence.ID)
	r.approver.insist(ctx, http.MethodPost, production.address()+"/approve", terms, nil)
	switch draft := production.recurrence.RecurrenceDraft; chosen {
	case revoked:
		until(ctx, 500*time.Millisecond, func() bool {
			r.approver.doubleClick(ctx, http.MethodPost, production.address()+"/revoke", nil)
			return r.user.try(ctx, http.MethodGet, production.address(), nil, &production.recurrence) && !production.recurrence.Approval.Stands
		})
	case edited:
		draft.LeadHours++
		r.user.insist(ctx, http.MethodPut, production.address(), draft, nil)
	default:
	}
	r.approver.insist(ctx, http.MethodPost, staging.address()+"/approve", nil, nil)

	rested := false
	until(ctx, time.Second, func() bool {
		stagingRests, productionRests := staging.attend(ctx), production.attend(ctx)
		rested = stagingRests && (productionRests || staging.order.Report.Status == string(rollout.Planned) || production.blocked(ctx, staging))
		return rested || !r.full && r.enough.Err() != nil
	})
	production.end(ctx)
	staging.end(ctx)
	production.order.Rule.Follows = staging.order.Report.ID
	r.keep(func(e *soak.Evidence) { e.Orders = append(e.Orders, staging.order, production.order) })
	if rested && (production.order.Report.Status == string(rollout.Succeeded)) == (chosen == allIsWell) {
		r.tally.add("cycles", string(chosen))
	} else if rested {
		r.tally.add("cycles", "spoilt by a fault")
	}
	return rested
}

// newRing gives its machines an update. Its Plan is what the rule allows, and owes nothing to the console.
func (r *run) newRing(team, round int, name string, random *rand.Rand) *ring {
	g := &ring{campaign: campaign{run: r, seen: map[string]seenState{}, order: soak.Order{Plan: map[string][]salt.Change{},
		Before: map[string]saltsim.Minion{}, Claimed: map[string]saltsim.Minion{}, Rule: &soak.StandingRule{Owner: "admin", Approver: "second", Covers: true},
		Options: rollout.Options{WaveSize: 1 + random.IntN(ringSize), FailureBudget: new(ringSize), HealthHook: []string{"", "health"}[random.IntN(2)]}}}}
	g.recurrence.Name, g.recurrence.Search = fmt.Sprintf("%s %d %d", name, team, round), fmt.Sprintf("%s-%d-*", name, team)
	update := salt.Change{Package: "openssl", Old: strconv.Itoa(round + 1), New: strconv.Itoa(round + 2)}
	for _, minion := range ringOf(team, name) {
		r.sim(minion.ID).Update(minion.ID, func(m *saltsim.Minion) {
			m.Packages = []saltsim.Package{{Name: update.Package, Installed: update.Old, Candidate: update.New}}
			m.Behaviour, m.States = saltsim.Healthy, map[string]bool{"patch.hooks.health": true}
		})
		g.ids, g.order.Plan[minion.ID] = append(g.ids, minion.ID), []salt.Change{update}
		g.order.Before[minion.ID], _ = r.sim(minion.ID).Minion(minion.ID)
	}
	return g
}

// create finds the recurrence by its name, as an answer can be lost.
func (g *ring) create(ctx context.Context, window, follows int64) {
	draft := recurringapi.RecurrenceDraft{Name: g.recurrence.Name, Search: g.recurrence.Search, WindowID: window, LeadHours: 1,
		Options: g.order.Options, ChangeReference: "CHG-2", FollowsID: follows}
	until(ctx, 500*time.Millisecond, func() bool {
		g.user.doubleClick(ctx, http.MethodPost, "/api/recurrences", draft)
		var list recurringapi.RecurrenceList
		g.user.try(ctx, http.MethodGet, "/api/recurrences", nil, &list)
		i := slices.IndexFunc(list.Recurrences, func(found recurringapi.Recurrence) bool { return found.Name == draft.Name })
		if i >= 0 {
			g.recurrence = list.Recurrences[i]
		}
		return i >= 0
	})
}

// read reports whether the console answered.
func (g *ring) read(ctx context.Context) bool {
	var found recurringapi.Recurrence
	if !g.user.try(ctx, http.MethodGet, g.address(), nil, &found) {
		return false
	}
	if g.recurrence = found; len(found.Results) == 0 || found.Results[0].RolloutID == nil {
		return true
	}
	var report rolloutapi.Rollout
	if g.path = "/api/rollouts/" + strconv.FormatInt(*found.Results[0].RolloutID, 10); !g.user.try(ctx, http.MethodGet, g.path, nil, &report) {
		return false
	}
	g.order.Report = report
	g.noteClaims(report)
	return true
}

// attend settles and resumes as an operator would, and reports whether the rollout has ended or is left to a person.
func (g *ring) attend(ctx context.Context) bool {
	if !g.read(ctx) || g.path == "" {
		return false
	}
	if report := g.order.Report; report.Status != string(rollout.Planned) {
		return g.act(ctx, report)
	}
	return g.order.Report.Hold != nil || !g.recurrence.Approval.Stands
}

// blocked reports whether the ring has taken note that the one before it failed. It has that one's minions scanned if a fault has spoilt their scans.
func (g *ring) blocked(ctx context.Context, earlier *ring) bool {
	var cycle recurringapi.Cycle
	if !g.user.try(ctx, http.MethodGet, g.address()+"/cycle", nil, &cycle) || cycle.Rings[1].Block == nil {
		return false
	}
	block := cycle.Rings[1].Block
	if block.Code == "ring_unhealthy" {
		g.user.try(ctx, http.MethodPost, "/api/scans", map[string]any{"minion_ids": earlier.ids}, nil)
	}
	return block.Code == "ring_failed" && len(g.recurrence.Results) > 0 && g.recurrence.Results[0].Message == block.Message
}

// end pauses the recurrence first, so that what is read of it is all that it will do.
func (g *ring) end(ctx context.Context) {
	until(ctx, 500*time.Millisecond, func() bool {
		g.user.try(ctx, http.MethodPost, g.address()+"/pause", nil, nil)
		return g.read(ctx) && g.recurrence.State == "paused"
	})
}
