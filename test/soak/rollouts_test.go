package soak_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/test/soak"
	rolloutapi "github.com/saltern/saltern/web/api/rollout"
)

const (
	groupSize = 5
	// lostAfter is how long a job may be missing before the operator starts another rollout beside it.
	lostAfter = 5 * time.Second
)

func groupOf(number int) (minions []saltsim.Minion) {
	for i := range groupSize {
		minions = append(minions, saltsim.Minion{ID: fmt.Sprintf("host-%02d-%d", number, i), Synced: true, Packages: []saltsim.Package{{Name: "openssl", Installed: "1"}},
			RunTime: 600 * time.Millisecond, RebootDelay: 200 * time.Millisecond, RebootTime: time.Second})
	}
	return minions
}

// patchAgainAndAgain runs one rollout after another on a group, while it can get a slot.
func (r *run) patchAgainAndAgain(ctx context.Context, group int, random *rand.Rand) {
	for version := 1; ; version++ {
		select {
		case <-r.enough.Done():
			return
		case r.slots <- struct{}{}:
		}
		c := &campaign{run: r, freeSlot: sync.OnceFunc(func() { <-r.slots })}
		task := tasks()[int(r.campaigns.Add(1))%len(tasks())]
		c.prepare(group, version, task, random)
		ended := r.enough.Err() == nil && c.conduct(ctx, "/api/rollouts", rolloutapi.NewRollout{MinionIDs: c.ids, Scope: task.scope})
		if ended && task.goesBack && slices.ContainsFunc(c.order.Report.Minions, func(host rolloutapi.RolloutMinion) bool { return len(host.Result) > 0 }) {
			options := c.order.Options
			options.Reboot, options.KeepVersions = []rollout.RebootPolicy{rollout.RebootNever, rollout.RebootAlways}[random.IntN(2)], false
			c.begin(options)
			ended = c.conduct(ctx, c.path+"/go-back", nil)
		}
		if c.freeSlot(); !ended {
			return
		}
	}
}

// task is what an operator sets out to do, and how the machines come to need it.
type task struct {
	scope    rollout.Scope
	spoil    func(*saltsim.Minion)
	goesBack bool
}

// tasks are taken in turn, so that even a short run has every kind.
func tasks() []task {
	nothing := func(*saltsim.Minion) {}
	return []task{
		{spoil: nothing},
		{spoil: nothing, goesBack: true},
		{scope: rollout.Scope{RestartOnly: true}, spoil: func(m *saltsim.Minion) { m.StaleServices = []string{"cron.service", "nginx.service"} }},
		{scope: rollout.Scope{Repair: true}, spoil: func(m *saltsim.Minion) { m.Package("openssl").HalfConfigured = true }},
		{spoil: nothing},
		{scope: rollout.Scope{Hold: &rollout.Hold{Packages: []string{"openssl"}, Reason: "Certified."}}, spoil: nothing},
		{scope: rollout.Scope{Release: []string{"openssl"}}, spoil: func(m *saltsim.Minion) { m.Package("openssl").Held = true }},
		{scope: rollout.Scope{RemoveKernels: true}, spoil: func(m *saltsim.Minion) { m.OldKernels = []string{"6.1.0-9-amd64"} }},
	}
}

// campaign is an operator seeing one rollout through.
type campaign struct {
	*run
	freeSlot func()
	ids      []string
	order    soak.Order
	path     string
	seen     map[string]seenState
	refusals int
}

// seenState is a state of the rollout or of a minion, and when it was first seen.
type seenState struct {
	state string
	since time.Time
	// due means that the console owes it a next step, and jid is the latest job.
	due bool
	jid string
}

// prepare mends the group's machines, gives them new updates, and spoils some.
func (c *campaign) prepare(group, version int, task task, random *rand.Rand) {
	options := rollout.Options{
		Canary: new(random.IntN(2)), WaveSize: 2 + random.IntN(2), FailureBudget: new(random.IntN(3)), RebootTimeoutMinutes: 1}
	if task.scope.Kind().Installs() {
		options.Reboot = []rollout.RebootPolicy{rollout.RebootAlways, rollout.RebootIfNeeded, rollout.RebootIfNeeded, rollout.RebootNever}[random.IntN(4)]
		options.RestartServices, options.KeepVersions = random.IntN(2) == 0, task.goesBack
	}
	if random.IntN(2) == 0 {
		options.DrainHook, options.HealthHook, options.UndrainHook = "drain", "health", "undrain"
	}
	for _, minion := range groupOf(group) {
		trouble, kernel := random.IntN(25), random.IntN(2) == 0
		c.sim(minion.ID).Update(minion.ID, func(m *saltsim.Minion) {
			installed, candidate := strconv.Itoa(version), strconv.Itoa(version+1)
			m.Packages = []saltsim.Package{{Name: "openssl", Installed: installed, Candidate: candidate, Services: []string{"nginx.service"}},
				{Name: "linux", Installed: installed, NeedsReboot: true}}
			if kernel {
				m.Package("linux").Candidate = candidate
			}
			m.RebootReasons, m.Behaviour = nil, map[int]saltsim.Behaviour{0: saltsim.FailingPostinst, 1: saltsim.ReturnLost}[trouble]
			m.States = map[string]bool{"patch.hooks.drain": trouble != 2, "patch.hooks.health": trouble != 3, "patch.hooks.undrain": trouble != 4}
			m.StaleServices, m.StoppedServices, m.OldKernels, m.FailsOnRestart = nil, nil, nil, map[int][]string{5: {"nginx.service"}}[trouble]
			task.spoil(m)
		})
		c.ids = append(c.ids, minion.ID)
	}
	c.begin(options)
}

// begin starts a new order, from the machines as they are.
func (c *campaign) begin(options rollout.Options) {
	c.order, c.seen, c.refusals = soak.Order{Before: map[string]saltsim.Minion{}, Claimed: map[string]saltsim.Minion{}, Options: options}, map[string]seenState{}, 0
	for _, id := range c.ids {
		c.order.Before[id], _ = c.sim(id).Minion(id)
	}
}

// conduct has a rollout planned, and reports whether it came to its end.
func (c *campaign) conduct(ctx context.Context, path string, request any) bool {
	if !c.user.insist(ctx, http.MethodPost, path, request, &c.order.Report) {
		return false
	}
	defer func() {
		if c.order.Plan != nil {
			c.keep(func(e *soak.Evidence) { e.Orders = append(e.Orders, c.order) })
		}
	}()
	c.path = "/api/rollouts/" + strconv.FormatInt(c.order.Report.ID, 10)
	for sleep(ctx, time.Second) {
		var report rolloutapi.Rollout
		if !c.user.try(ctx, http.MethodGet, c.path, nil, &report) {
			continue
		}
		c.order.Report = report
		lost := c.observe(report)
		if c.act(ctx, report) {
			return true
		}
		if lost {
			// The console rightly waits minutes for such a job. Only the full run sits that out.
			if c.freeSlot(); !c.full && c.enough.Err() != nil {
				return false
			}
		}
	}
	c.t.Errorf("rollout %d did not end: %+v", c.order.Report.ID, c.order.Report)
	return false
}

// observe notes claims of success and standstills, and reports whether the rollout awaits a job that never reached the master.
func (c *campaign) observe(report rolloutapi.Rollout) (lost bool) {
	busy, whole := false, report.Status
	c.noteClaims(report)
	for _, host := range report.Minions {
		now := seenState{state: host.Status + " " + text(host.Stage) + " " + text(host.JID), due: host.Stage != nil, jid: text(host.JID)}
		now = c.note(host.ID, now)
		_, accepted := c.proxy.job(now.jid)
		lost = lost || now.due && now.jid != "" && !accepted && time.Since(now.since) > lostAfter
		busy, whole = busy || now.due, whole+now.state
	}
	c.note("its next step", seenState{state: whole, due: !busy})
	return lost
}

func (c *campaign) noteClaims(report rolloutapi.Rollout) {
	for _, host := range report.Minions {
		if _, claimed := c.order.Claimed[host.ID]; !claimed && (host.Status == "succeeded" || host.Status == "up_to_date") {
			c.order.Claimed[host.ID], _ = c.sim(host.ID).Minion(host.ID)
			// The first release's rollouts have no kind.
			c.tally.add("successes", cmp.Or(report.Kind, "patch"))
		}
	}
}

// note times how long something that was due has stood still. A job that never
// arrived cannot move, so there it is enough that the console keeps asking.
func (c *campaign) note(name string, now seenState) seenState {
	before := c.seen[name]
	if moved, _ := c.proxy.job(before.jid); before.due {
		if moved.Before(before.since) {
			moved = before.since
		}
		c.tally.stood(fmt.Sprintf("%s: %s (%.40s)", c.path, name, before.state), moved)
	}
	if now.since = before.since; now.state != before.state {
		now.since = time.Now()
	}
	c.seen[name] = now
	return now
}

// act does what an impatient operator would, and reports whether nothing is left to do.
func (c *campaign) act(ctx context.Context, report rolloutapi.Rollout) bool {
	settled := true
	for _, host := range report.Minions {
		if host.Unsettled {
			c.user.try(ctx, http.MethodPost, c.path+"/minions/"+host.ID+"/settle", rolloutapi.Settlement{Reason: "Looked at it."}, nil)
		}
		settled = settled && !host.Unsettled && host.Stage == nil
	}
	switch status := rollout.Status(report.Status); status {
	case rollout.Planned:
		c.confirm(ctx, report)
	case rollout.Paused:
		c.user.doubleClick(ctx, http.MethodPost, c.path+"/resume", nil)
	default:
		return status.Finished() && settled
	}
	return false
}

func (c *campaign) confirm(ctx context.Context, report rolloutapi.Rollout) {
	// A guard can refuse for good, as when a dry run whose creation seemed to fail has voided the pass.
	if c.refusals++; c.refusals > 15 {
		c.user.try(ctx, http.MethodPost, c.path+"/cancel", nil, nil)
		return
	}
	c.order.Plan, c.order.Steps = map[string][]salt.Change{}, map[string][]salt.Step{}
	for _, host := range report.Minions {
		c.order.Plan[host.ID], c.order.Steps[host.ID] = host.Changes, host.Steps
	}
	c.user.doubleClick(ctx, http.MethodPost, c.path+"/apply", rolloutapi.Confirmation{ChangeReference: "CHG-1", Confirmed: true, Options: &c.order.Options})
}

func text(optional *string) string {
	if optional == nil {
		return ""
	}
	return *optional
}
