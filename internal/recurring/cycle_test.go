package recurring_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

// Production's window is three days after staging's, and each is planned a day ahead.
const (
	stagingPlans    = -23 * time.Hour
	stagingOpens    = time.Minute
	productionPlans = 49 * time.Hour
	productionOpens = 72*time.Hour + time.Minute
)

// cycle has web1 and web2 for staging, and db1 for production. Both rules are approved.
type cycle struct {
	*fixture
	approver            permit.Actor
	staging, production int64
	later               int64
}

func startRunning(t *testing.T) *cycle {
	t.Helper()
	c := &cycle{fixture: start(t)}
	c.approver = c.userWith("second", "view:*", "approve:patch:*")
	c.exec(`INSERT INTO notify_destinations VALUES (gen_random_uuid(), 'team', 'webhook', '{approval_needed,planned,missed}', '{}', '{}')`)
	return c
}

func startCycle(t *testing.T, waitHours int) *cycle {
	t.Helper()
	c := startRunning(t)
	var err error
	c.later, err = c.Windows.Create(t.Context(), c.admin, maintenance.Draft{Name: "Later", Zone: "UTC",
		Weekdays: []string{c.opens.AddDate(0, 0, 3).Weekday().String()}, Opens: "10:00", Closes: "14:00"})
	apptest.Must(t, err)
	c.staging = c.approved(c.rule("Staging", "web*"), recurring.Terms{})
	c.production = c.approved(c.ring("Production", "db*", c.staging, waitHours), recurring.Terms{})
	return c
}

func (c *cycle) rule(name, search string) recurring.Draft {
	draft := c.draft(name, search)
	draft.ChangeReference = "CHG-" + name
	return draft
}

func (c *cycle) ring(name, search string, follows int64, waitHours int) recurring.Draft {
	draft := c.rule(name, search)
	draft.Scope, draft.WindowID, draft.FollowsID, draft.WaitHours = rollout.Scope{}, c.later, follows, waitHours
	return draft
}

func (c *cycle) approved(draft recurring.Draft, terms recurring.Terms) int64 {
	c.t.Helper()
	id := c.create(c.operator, draft)
	apptest.Must(c.t, c.Recurring.Approve(c.t.Context(), c.approver, id, terms))
	return id
}

func (c *cycle) get(id int64) recurring.Recurrence {
	c.t.Helper()
	found, err := c.Recurring.Get(c.t.Context(), c.admin, id)
	apptest.Must(c.t, err)
	return found
}

// await stands in for the half-minutes between the background work's looks, until the latest opening's result is as wanted.
func (c *cycle) await(id int64, what string, holds func(recurring.Result) bool) (latest recurring.Result) {
	c.t.Helper()
	apptest.Eventually(c.t, what, func() bool {
		_, err := c.Recurring.PlanIfDue(c.t.Context(), id)
		apptest.Must(c.t, err)
		results := c.get(id).Results
		if len(results) > 0 {
			latest = results[0]
		}
		return len(results) > 0 && latest.Ahead && holds(latest)
	})
	return latest
}

func (c *cycle) awaitSkip(id int64, text string) {
	c.t.Helper()
	c.await(id, text, func(r recurring.Result) bool { return r.RolloutID == 0 && strings.Contains(r.Message, text) })
}

// reach jumps to a time from staging's first opening, and waits for a rollout's status.
func (c *cycle) reach(offset time.Duration, id int64, status rollout.Status) int64 {
	c.t.Helper()
	c.JumpTo(c.t, c.opens.Add(offset))
	return c.await(id, string(status), func(r recurring.Result) bool { return r.Status == status }).RolloutID
}

func (c *cycle) run(plans time.Duration, id int64, status rollout.Status) int64 {
	c.t.Helper()
	c.reach(plans, id, rollout.Scheduled)
	return c.reach(plans+23*time.Hour+time.Minute, id, status)
}

func (c *cycle) awaitRollout(id int64, what string, holds func(rollout.Rollout) bool) (found rollout.Rollout) {
	c.t.Helper()
	apptest.Eventually(c.t, what, func() bool {
		var err error
		found, err = c.Rollouts.Get(c.t.Context(), c.admin, id)
		apptest.Must(c.t, err)
		return holds(found)
	})
	return found
}

func (c *cycle) awaitStatus(id int64, status rollout.Status) rollout.Rollout {
	c.t.Helper()
	return c.awaitRollout(id, string(status), func(r rollout.Rollout) bool { return r.Status == status })
}

func (c *cycle) openssl(change func(*saltsim.Package), ids ...string) {
	for _, id := range ids {
		c.Sim.Update(id, func(m *saltsim.Minion) {
			change(&m.Packages[slices.IndexFunc(m.Packages, func(p saltsim.Package) bool { return p.Name == "openssl" })])
		})
	}
}

func (c *cycle) publish(version string) {
	c.openssl(func(p *saltsim.Package) {
		p.StillOffered, p.Candidate, p.Security = append(p.StillOffered, p.Candidate), version, true
	}, "web1", "web2", "db1")
}

func (c *cycle) wantOpenSSL(id, want string) {
	c.t.Helper()
	c.openssl(func(p *saltsim.Package) {
		if p.Installed != want {
			c.t.Errorf("%s has openssl %s, want %s", id, p.Installed, want)
		}
	}, id)
}

func (c *cycle) wantBlock(id int64, want recurring.BlockCode) recurring.Block {
	c.t.Helper()
	rings, err := c.Recurring.Cycle(c.t.Context(), c.admin, id)
	apptest.Must(c.t, err)
	block := rings[slices.IndexFunc(rings, func(r recurring.Ring) bool { return r.ID == id })].Block
	if block.Code != want {
		c.t.Errorf("the block is %+v, want %q", block, want)
	}
	return block
}

func (c *cycle) wantTold(kind, text string, want int) {
	c.t.Helper()
	c.wantCount("notify_deliveries WHERE kind = '"+kind+"' AND title || body LIKE '%"+text+"%'", want)
}

func TestTwoCyclesRunByThemselvesAndProductionGetsWhatStagingProved(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 48)
	c.Replica(t)
	c.wantBlock(c.production, recurring.BlockWaiting)
	for i, versions := range [][2]string{{"3.0.2", "3.0.3"}, {"3.0.3", "3.0.4"}} {
		start := time.Duration(i) * week
		tested := c.run(start+stagingPlans, c.staging, rollout.Succeeded)
		c.publish(versions[1])
		promoted := c.awaitStatus(c.run(start+productionPlans, c.production, rollout.Succeeded), rollout.Succeeded)
		c.wantOpenSSL("web1", versions[0])
		c.wantOpenSSL("db1", versions[0])
		if promoted.Follows.ID != tested || promoted.ConfirmedBy != "operator" || promoted.ApprovedBy != "second" || promoted.ChangeReference != "CHG-Production" {
			t.Errorf("got %+v, want a promotion of %d in both people's names", promoted.Summary, tested)
		}
	}
	for _, id := range []string{"web1", "web2", "db1"} {
		if applies := len(c.Sim.Applies(id)); applies != 2 {
			t.Errorf("%s was patched %d times, want 2", id, applies)
		}
	}
	c.wantTold("planned", "unless someone stops it", 4)
	// For a moment after each jump of the clock, staging's scans are old.
	c.wantCount("notify_deliveries WHERE kind <> 'planned' AND body NOT LIKE '%no good scan%'", 0)
	c.wantCount(`(SELECT DISTINCT action, resource, args->'standing_approval' AS rule FROM audit_log WHERE settles IS NULL AND outcome IS DISTINCT FROM 'refused'
		AND action IN ('rollout.create', 'rollout.confirm', 'patch.apply', 'rollout.finish')) records
		WHERE rule @> '{"owner": "operator", "approver": "second"}' AND rule->>'name' IN ('Staging', 'Production')`, 16)
	c.wantCount("audit_log WHERE action = 'patch.apply' AND settles IS NULL AND NOT args ? 'standing_approval'", 0)

	rings, err := c.Recurring.Cycle(t.Context(), c.admin, c.production)
	apptest.Must(t, err)
	if got := rings[1].Last.Versions(); rings[0].Name != "Staging" || len(got) != 1 || got[0].Version != "3.0.3" || !rings[1].Opening.Start.Equal(c.opens.Add(2*week+72*time.Hour)) {
		t.Errorf("the cycle is %+v", rings)
	}
}

func TestAFailureInStagingStopsProductionUntilARetryPasses(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web2")
	failed := c.run(stagingPlans, c.staging, rollout.Failed)
	c.JumpTo(t, c.opens.Add(productionPlans))
	c.awaitSkip(c.production, "Staging has failed in rollout 1")
	if block := c.wantBlock(c.production, recurring.BlockFailed); block.RolloutID != failed {
		t.Errorf("the block points to rollout %d, want %d", block.RolloutID, failed)
	}
	c.wantTold("missed", "Staging has failed", 1)
	c.wantCount("rollouts", 1)

	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure, p.HalfConfigured, p.Installed = false, false, "3.0.1" }, "web2")
	retry, err := c.Rollouts.Replan(t.Context(), c.admin, failed)
	apptest.Must(t, err)
	c.awaitStatus(retry, rollout.Planned)
	c.wantBlock(c.production, recurring.BlockFailed)
	apptest.Must(t, c.Rollouts.Confirm(t.Context(), c.admin, retry, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, Options: &rollout.Options{}}))
	c.awaitStatus(retry, rollout.Succeeded)
	c.await(c.production, "a plan", func(r recurring.Result) bool { return r.Status == rollout.Scheduled })
	c.reach(productionOpens, c.production, rollout.Succeeded)
	c.wantOpenSSL("db1", "3.0.2")
}

// mend does by hand what an upgrade failed to.
func mend(p *saltsim.Package) {
	p.FailsToConfigure, p.HalfConfigured, p.Installed = false, false, "3.0.2"
}

func TestAVersionThatDidHarmIsNeverPromoted(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web2")
	failed := c.run(stagingPlans, c.staging, rollout.Failed)
	c.openssl(mend, "web2")
	retry, err := c.Rollouts.Replan(t.Context(), c.operator, failed)
	apptest.Must(t, err)
	c.awaitStatus(retry, rollout.Succeeded)
	c.JumpTo(t, c.opens.Add(productionPlans))
	c.awaitSkip(c.production, "nothing to promote")

	// Nor does another minion's later success clear it.
	c.openssl(func(p *saltsim.Package) { p.Installed = "3.0.1" }, "web1")
	c.run(week+stagingPlans, c.staging, rollout.Succeeded)
	c.JumpTo(t, c.opens.Add(week+productionPlans))
	c.awaitSkip(c.production, "nothing to promote")
	c.wantOpenSSL("db1", "3.0.1")
}

func TestAVersionThatFailsAfterItWasPromotedHoldsThatPlan(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	c.run(stagingPlans, c.staging, rollout.Succeeded)
	promoted := c.reach(productionPlans, c.production, rollout.Scheduled)
	c.freeze(productionOpens-time.Hour, productionOpens+5*time.Hour)
	c.JumpTo(t, c.opens.Add(productionOpens+6*time.Hour))
	c.at(productionOpens+6*time.Hour+time.Minute, c.production)
	c.wantCount("recurrence_results WHERE told <> ''", 1)

	c.openssl(func(p *saltsim.Package) { p.Installed, p.FailsToConfigure = "3.0.1", true }, "web2")
	failed := c.run(week+stagingPlans, c.staging, rollout.Failed)
	c.openssl(mend, "web2")
	retry, err := c.Rollouts.Replan(t.Context(), c.operator, failed)
	apptest.Must(t, err)
	c.awaitStatus(retry, rollout.Succeeded)
	c.JumpTo(t, c.opens.Add(week+productionOpens))
	c.awaitRollout(promoted, "a hold", func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "has since failed") })
	c.wantOpenSSL("db1", "3.0.1")
}

func TestAVersionThatWasGoneBackFromHoldsThePlanThatHasIt(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	staged := c.run(stagingPlans, c.staging, rollout.Succeeded)
	promoted := c.reach(productionPlans, c.production, rollout.Scheduled)
	back, err := c.Rollouts.GoBack(t.Context(), c.operator, staged, []string{"web2"}, nil, nil)
	apptest.Must(t, err)
	c.awaitStatus(back, rollout.Planned)
	apptest.Must(t, c.Rollouts.Confirm(t.Context(), c.operator, back, rollout.Confirmation{ChangeReference: "CHG-2", Confirmed: true}))
	c.awaitStatus(back, rollout.Succeeded)
	if suspect, err := c.Rollouts.PlansSuspect(t.Context(), c.operator, promoted, []int64{staged}); err != nil || !suspect {
		t.Errorf("the plan is suspect: %t, %v", suspect, err)
	}
	c.JumpTo(t, c.opens.Add(productionOpens))
	c.awaitRollout(promoted, "a hold", func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "has failed in rollout") })
	c.wantOpenSSL("db1", "3.0.1")
}

func TestAVersionThatFailsOnlyInARetryHoldsThePlanThatHasIt(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	staged := c.run(stagingPlans, c.staging, rollout.Succeeded)
	promoted := c.reach(productionPlans, c.production, rollout.Scheduled)
	c.freeze(productionOpens-time.Hour, productionOpens+5*time.Hour)
	c.openssl(func(p *saltsim.Package) { p.Installed, p.FailsToConfigure = "3.0.1", true }, "web2")
	c.Sim.Update("web2", func(m *saltsim.Minion) { m.RefreshFails = true })
	unplanned := c.reach(week+stagingPlans, c.staging, rollout.Failed)
	c.Sim.Update("web2", func(m *saltsim.Minion) { m.RefreshFails = false })
	retry, err := c.Rollouts.Replan(t.Context(), c.operator, unplanned)
	apptest.Must(t, err)
	c.awaitStatus(retry, rollout.Planned)
	apptest.Must(t, c.Rollouts.Confirm(t.Context(), c.operator, retry, rollout.Confirmation{ChangeReference: "CHG-2", Confirmed: true}))
	c.JumpTo(t, c.opens.Add(week+stagingOpens))
	c.awaitStatus(retry, rollout.Failed)
	if suspect, err := c.Rollouts.PlansSuspect(t.Context(), c.operator, promoted, []int64{staged, unplanned}); err != nil || !suspect {
		t.Errorf("the plan is suspect: %t, %v", suspect, err)
	}
}

func (c *cycle) freeze(from, until time.Duration) {
	c.t.Helper()
	_, err := c.DB.Exec(c.t.Context(), "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('audit', $1, $2, true, '{}')", c.opens.Add(from), c.opens.Add(until))
	apptest.Must(c.t, err)
}

func TestAFailureOutlastsIdleOpeningsAndAPassBesideIt(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web2")
	c.run(stagingPlans, c.staging, rollout.Failed)
	c.exec("INSERT INTO recurrence_results (recurrence_id, day, opens_at, at, message) SELECT 1, day + 100 + n, opens_at, at, 'Skipped' FROM recurrence_results, generate_series(1, 25) n")
	c.wantBlock(c.production, recurring.BlockFailed)
	c.exec("DELETE FROM recurrence_results WHERE message = 'Skipped'")

	c.openssl(mend, "web2")
	c.reach(week+stagingPlans, c.staging, rollout.Succeeded)
	c.wantBlock(c.production, "")
	c.exec("UPDATE rollouts SET finished_at = (SELECT finished_at FROM rollouts WHERE id = 2) WHERE id = 1")
	c.wantBlock(c.production, recurring.BlockFailed)
}

func TestARetryNeitherWithdrawsAProofNorEscapesItsRing(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 74)
	c.Sim.Update("web1", func(m *saltsim.Minion) {
		m.Packages = append(m.Packages, saltsim.Package{Name: "big", Installed: "1", Candidate: "2", Security: true, KeptBack: true})
	})
	incomplete := c.run(stagingPlans, c.staging, rollout.Failed)
	c.Sim.Update("web1", func(m *saltsim.Minion) { m.Package("big").KeptBack = false })
	idle, err := c.Rollouts.Replan(t.Context(), c.operator, incomplete)
	apptest.Must(t, err)
	c.awaitStatus(idle, rollout.Planned)

	again, err := c.Rollouts.Replan(t.Context(), c.operator, c.run(productionPlans, c.production, rollout.Scheduled))
	apptest.Must(t, err)
	c.awaitStatus(again, rollout.Planned)
	apptest.Must(t, c.Rollouts.Confirm(t.Context(), c.operator, again, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true}))
	held := c.awaitRollout(again, "the wait", func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "has had its time") })
	if held.Rule.Standing() {
		t.Error("the retry goes by the standing approval")
	}
}

func TestARingThatMissedAnOpeningStillGetsWhatWasProvedThen(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	apptest.Must(t, c.Recurring.Pause(t.Context(), c.operator, c.production))
	first := c.run(stagingPlans, c.staging, rollout.Succeeded)
	for _, id := range []string{"web1", "web2", "db1"} {
		c.Sim.Update(id, func(m *saltsim.Minion) {
			m.Packages = append(m.Packages, saltsim.Package{Name: "curl", Installed: "8.1", Candidate: "8.2", Security: true})
		})
	}
	second := c.run(week+stagingPlans, c.staging, rollout.Succeeded)
	apptest.Must(t, c.Recurring.Resume(t.Context(), c.operator, c.production))
	promoted := c.awaitStatus(c.run(week+productionPlans, c.production, rollout.Succeeded), rollout.Succeeded)
	if chain := promoted.Scope.Promotion.Chain(); len(promoted.Hosts[0].Result) != 2 || !slices.Equal(chain, []int64{second, first}) {
		t.Errorf("production got %v from %v, want openssl and curl from both openings", promoted.Hosts[0].Result, chain)
	}
}

func TestARingWaitsItsTimeAndForStagingToBeWell(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 74)
	c.run(stagingPlans, c.staging, rollout.Succeeded)
	id := c.run(productionPlans, c.production, rollout.Scheduled)
	holds := func(text string) {
		t.Helper()
		c.awaitRollout(id, text, func(r rollout.Rollout) bool { return r.Wait.Text == text })
		c.wantOpenSSL("db1", "3.0.1")
	}
	holds("Waiting until the earlier ring has had its time.")

	c.Sim.SetBehaviour("web1", saltsim.Dead)
	c.Rescan(t)
	block := c.wantBlock(c.production, recurring.BlockUnhealthy)
	if len(block.Minions) != 1 || block.Minions[0].ID != "web1" {
		t.Errorf("the block names %v, want web1", block.Minions)
	}
	c.reach(75*time.Hour, c.production, rollout.Scheduled)
	holds(block.Message)
	c.wantTold("missed", "is offline%starts no minion", 1)

	c.Sim.SetBehaviour("web1", saltsim.Healthy)
	c.Rescan(t)
	c.awaitStatus(id, rollout.Succeeded)
}

func TestAWaitThatOutlastsTheOpeningIsToldOf(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 77)
	c.run(stagingPlans, c.staging, rollout.Succeeded)
	c.JumpTo(t, c.opens.Add(productionPlans))
	c.awaitSkip(c.production, "passed too late")
	c.wantTold("missed", "passed too late", 1)
	// The following week, staging has nothing new.
	c.reach(week+stagingPlans, c.staging, rollout.Succeeded)
	c.run(week+productionPlans, c.production, rollout.Succeeded)
	c.wantOpenSSL("db1", "3.0.2")
}

func TestAThirdRingGetsWhatTheSecondHadAndStopsForTheFirst(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	c.Sim.Add(apptest.Host("edge1"))
	c.Rescan(t)
	draft := c.ring("Edge", "edge*", c.production, 0)
	var err error
	draft.WindowID, err = c.Windows.Create(t.Context(), c.admin, maintenance.Draft{Name: "Last", Zone: "UTC",
		Weekdays: []string{c.opens.AddDate(0, 0, 5).Weekday().String()}, Opens: "10:00", Closes: "14:00"})
	apptest.Must(t, err)
	edge := c.approved(draft, recurring.Terms{})
	first, second := c.run(stagingPlans, c.staging, rollout.Succeeded), c.run(productionPlans, c.production, rollout.Succeeded)
	third := c.awaitStatus(c.run(productionPlans+48*time.Hour, edge, rollout.Succeeded), rollout.Succeeded)
	if c.wantOpenSSL("edge1", "3.0.2"); !slices.Equal(third.Scope.Promotion.Chain(), []int64{second, first}) {
		t.Errorf("its versions came through %v, want %d and %d", third.Scope.Promotion.Chain(), second, first)
	}
	c.publish("3.0.3")
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web1")
	c.run(week+stagingPlans, c.staging, rollout.Failed)
	wantText(t, c.wantBlock(edge, recurring.BlockFailed).Message, "Staging has failed")
}

func TestWhatARingMayFollow(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	ctx := t.Context()
	reboots := c.rule("Reboots", "*")
	reboots.Scope = rollout.Scope{RebootOnly: true}
	scoped, waiting := c.ring("a", "db*", c.staging, 0), c.rule("b", "*")
	scoped.Scope, waiting.WaitHours = rollout.Scope{Packages: []string{"bash"}}, 1
	for text, draft := range map[string]recurring.Draft{
		"that exists": c.ring("c", "db*", 99, 0), "installs nothing": c.ring("d", "db*", c.create(c.operator, reboots), 0),
		"no scope of its own": scoped, "needs a recurring rollout": waiting, "Wait from 0": c.ring("e", "db*", c.staging, -1),
	} {
		_, err := c.Recurring.Create(ctx, c.operator, draft)
		wantFault(t, err, fault.Invalid, text)
	}
	_, err := c.Recurring.Create(ctx, c.userWith("narrow", "view:*:db*", "plan:patch:db*"), c.ring("f", "db*", c.staging, 0))
	wantFault(t, err, fault.Invalid, "that exists")
	for _, leader := range []int64{c.staging, c.production} {
		wantFault(t, c.Recurring.Update(ctx, c.operator, c.staging, c.ring("Staging", "web*", leader, 0)), fault.Invalid, "cannot follow itself")
	}
	wantFault(t, c.Recurring.Delete(ctx, c.operator, c.staging), fault.Conflict, "follows this one")

	wider := c.rule("Staging", "web*")
	wider.Scope = rollout.Scope{}
	apptest.Must(t, c.Recurring.Update(ctx, c.operator, c.staging, wider))
	c.wantCount("standing_approvals WHERE ended_at IS NULL", 0)
}

func TestWhatIsTooNewIsHeldBackAndFailsNoRing(t *testing.T) {
	t.Parallel()
	c := startCycle(t, 0)
	draft := c.rule("Staging", "web*")
	draft.Scope.MinAgeDays = 1
	apptest.Must(t, c.Recurring.Update(t.Context(), c.operator, c.staging, draft))
	for _, id := range []int64{c.staging, c.production} {
		apptest.Must(t, c.Recurring.Approve(t.Context(), c.approver, id, recurring.Terms{}))
	}
	add := func(name string) {
		for _, id := range []string{"web1", "web2", "db1"} {
			c.Sim.Update(id, func(m *saltsim.Minion) {
				m.Packages = append(m.Packages, saltsim.Package{Name: name, Installed: "1", Candidate: "2", Security: true})
			})
		}
	}
	want := func(id int64, outcome string) {
		t.Helper()
		host := c.awaitStatus(id, rollout.Succeeded).Hosts[0]
		if got := fmt.Sprint(host.Result, host.Shortfall); got != outcome {
			t.Errorf("rollout %d: got %s, want %s", id, got, outcome)
		}
	}
	c.JumpTo(t, c.opens.Add(stagingPlans-12*time.Hour))
	add("scanned")
	c.JumpTo(t, c.opens.Add(stagingPlans-11*time.Hour))
	// Only the dry run's own refresh shows this one.
	c.Sim.Update("web1", func(m *saltsim.Minion) {
		m.Packages = append(m.Packages, saltsim.Package{Name: "unseen", Installed: "1", Published: "2", Security: true})
	})
	want(c.run(stagingPlans, c.staging, rollout.Succeeded), "[{openssl 3.0.1 3.0.2}] Held back until old enough: scanned, unseen.")
	add("later")
	want(c.run(productionPlans, c.production, rollout.Succeeded), "[{openssl 3.0.1 3.0.2}] Newer than what was tested, and left out: later, scanned.")
	c.wantCount("audit_log WHERE action = 'patch.dry_run' AND outcome = 'failed'", 0)
	want(c.run(week+stagingPlans, c.staging, rollout.Succeeded), "[{later 1 2} {scanned 1 2} {unseen 1 2}] ")

	add("last")
	id, err := c.Rollouts.Create(t.Context(), c.operator, apptest.Names("web1"), rollout.Scope{SecurityOnly: true, MinAgeDays: 1})
	apptest.Must(t, err)
	if held := c.awaitStatus(id, rollout.Failed); held.Hosts[0].Status != rollout.HostExcluded || held.Wait.Text != "Nothing was installed: the updates are still too new." {
		t.Errorf("with nothing old enough, it is %s: %s", held.Hosts[0].Status, held.Wait.Text)
	}
}
