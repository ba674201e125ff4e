package compliance_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
	"github.com/saltern/saltern/web"
	"github.com/saltern/saltern/web/webtest"
)

// tellStory lives through 90 days under testLimits, and returns the id of the Production group.
// Everything happens at noon, and the hosts are scanned on each day named.
func tellStory(w *world) int64 {
	t, ctx := w.t, w.t.Context()
	production, err := w.Groups.Create(ctx, w.admin, group.Draft{Name: "Production", MinionIDs: []string{"web-1", "web-2", "db-1"}})
	w.must(err)
	regroup := func(name string, members ...string) {
		_, err := w.Groups.Update(ctx, w.admin, production.ID, group.Draft{Name: name, MinionIDs: members})
		w.must(err)
	}
	on := func(number int, events func()) {
		w.goTo(number)
		events()
		w.scan()
	}
	var strict int64

	on(5, func() {
		w.offer(securityFix("openssl"), "web-1", "web-2", "db-1", "dev-1", "old-1")
		w.offer(saltsim.Package{Name: "tzdata", Installed: "2026a", Candidate: "2027a"}, "dev-2")
	})
	on(10, func() { w.rollOut("web-1", "CHG-1001") })
	on(15, func() { w.installByHand("openssl", "dev-1") })
	on(20, func() {
		w.exempt(compliance.Request{Minions: apptest.Names("db-1"), Package: "openssl", Reason: "Not certified yet", Owner: "Équipe données", LastDay: w.day(40)})
		w.Sim.SetBehaviour("old-1", saltsim.Dead)
		w.scanAsItIs("old-1")
		w.answering = []string{"web-1", "web-2", "db-1", "dev-1", "dev-2"}
	})
	on(25, func() {
		w.Sim.Add(host("new-1"))
		w.answering = append(w.answering, "new-1")
		w.pollKeys()
		w.AwaitScans(t)
	})
	on(30, func() {
		w.installByHand("openssl", "web-2")
		w.Sim.Update("web-2", func(m *saltsim.Minion) { m.RebootReasons = []string{"openssl"} })
		regroup("Production", "web-1", "web-2", "db-1", "dev-2")
	})
	on(40, func() {
		w.Sim.Update("old-1", func(m *saltsim.Minion) { m.Key = saltsim.Deleted })
		w.pollKeys()
	})
	on(45, func() {
		w.Sim.Update("web-2", func(m *saltsim.Minion) { m.RebootReasons = nil })
		w.installByHand("openssl", "db-1")
		w.installByHand("tzdata", "dev-2")
		w.offer(securityFix("curl"), "web-1", "dev-1")
	})
	on(50, func() {
		limits := testLimits()
		limits.Security = 5
		strict, err = w.Compliance.SavePolicy(ctx, w.admin, compliance.Policy{Name: "Strict", GroupID: production.ID, Limits: limits})
		w.must(err)
	})
	on(55, func() { w.installByHand("curl", "web-1") })
	on(60, func() {})
	w.Stop()
	on(75, func() { w.Run(t) })
	on(80, func() {
		regroup("Retired", "web-1")
		w.must(w.Compliance.DeletePolicy(ctx, w.admin, strict))
	})
	on(90, func() { w.must(w.Groups.Delete(ctx, w.admin, production.ID)) })
	return production.ID
}

// rollOut patches a minion through a rollout that an operator orders and an approver approves.
func (w *world) rollOut(id, reference string) {
	w.t.Helper()
	ctx, operator := w.t.Context(), w.User(w.t, "operator")
	w.must(w.Rollouts.SetPolicy(ctx, w.admin, rollout.Policy{Approval: "always"}))
	number, err := w.Rollouts.Create(ctx, operator, apptest.Names(id), rollout.Scope{})
	w.must(err)
	await := func(status rollout.Status) (current rollout.Rollout) {
		apptest.Eventually(w.t, "the rollout to be "+string(status), func() bool {
			current, err = w.Rollouts.Get(ctx, operator, number)
			return err == nil && current.Status == status
		})
		return current
	}
	await(rollout.Planned)
	w.must(w.Rollouts.Confirm(ctx, operator, number, rollout.Confirmation{ChangeReference: reference, Confirmed: true}))
	w.must(w.Rollouts.Approve(ctx, w.User(w.t, "approver"), number, await(rollout.AwaitingApproval).Digest))
	await(rollout.Succeeded)
}

// expectedDay was worked out from the story on paper, not by running the code.
type expectedDay struct {
	number                     int
	everyone, production       compliance.Counts
	percent, productionPercent float64
	policies                   []string
	exemptions                 int
	// verdicts are those of the hosts that are not plainly up to date.
	verdicts map[string]string
}

func expectedDays() []expectedDay {
	type counts = compliance.Counts
	const unscanned = "unknown: It has not been scanned for 13 days; the limit is 12."
	return []expectedDay{
		{17, counts{Compliant: 3, DueSoon: 3}, counts{Compliant: 1, DueSoon: 2}, 100, 100, []string{"Default"}, 0, map[string]string{
			"web-2": "due_soon: openssl has waited 12 days; the limit is 14.",
			"db-1":  "due_soon: openssl has waited 12 days; the limit is 14.",
			"old-1": "due_soon: openssl has waited 12 days; the limit is 14.",
			"dev-2": "compliant: tzdata has waited 12 days; the limit is 30."}},
		{28, counts{Compliant: 4, Overdue: 1, Exempt: 1, Unknown: 1}, counts{Compliant: 1, Overdue: 1, Exempt: 1}, 66.6, 50, []string{"Default"}, 1, map[string]string{
			"web-2": "overdue: openssl has waited 23 days; the limit is 14.",
			"db-1":  "exempt: openssl is late but exempt, and that ends in 12 days.",
			"old-1": "unknown: It does not answer; the last good scan was 13 days ago.",
			"dev-2": "compliant: tzdata has waited 23 days; the limit is 30."}},
		{42, counts{Compliant: 3, Overdue: 3}, counts{Compliant: 1, Overdue: 3}, 50, 25, []string{"Default"}, 0, map[string]string{
			"web-2": "overdue: A reboot has waited 12 days; the limit is 10.",
			"db-1":  "overdue: openssl has waited 37 days; the limit is 14.",
			"dev-2": "overdue: tzdata has waited 37 days; the limit is 30."}},
		{53, counts{Compliant: 5, Overdue: 1}, counts{Compliant: 3, Overdue: 1}, 83.3, 75, []string{"Default", "Strict"}, 0, map[string]string{
			"web-1": "overdue: curl has waited 8 days; the limit is 5.",
			"dev-1": "compliant: curl has waited 8 days; the limit is 14."}},
		{65, counts{Compliant: 5, Overdue: 1}, counts{Compliant: 4}, 83.3, 100, []string{"Default", "Strict"}, 0, map[string]string{
			"dev-1": "overdue: curl has waited 20 days; the limit is 14."}},
		{73, counts{Unknown: 6}, counts{Unknown: 4}, 0, 0, []string{"Default", "Strict"}, 0, map[string]string{
			"web-1": unscanned, "web-2": unscanned, "db-1": unscanned, "dev-1": unscanned, "dev-2": unscanned, "new-1": unscanned}},
	}
}

func TestNinetyDays(t *testing.T) {
	w := start(t, host("web-1"), host("web-2"), host("db-1"), host("dev-1"), host("dev-2"), host("old-1"))
	production := tellStory(w)
	ctx := t.Context()
	trend, err := w.Compliance.Trend(ctx, w.admin, 0, 365)
	w.must(err)
	productionTrend, err := w.Compliance.Trend(ctx, w.admin, production, 365)
	w.must(err)
	site := webtest.Serve(t, w.Console, web.Options{})

	for _, want := range expectedDays() {
		t.Run(fmt.Sprint("day ", want.number), func(t *testing.T) {
			on := w.day(want.number)
			verdicts := w.verdicts(on)
			equal(t, "hosts", len(verdicts), want.everyone.Total())
			for id, verdict := range verdicts {
				equal(t, id, verdict, cmp.Or(want.verdicts[id], "compliant: Nothing is waiting."))
			}
			evidence, err := w.Compliance.Evidence(ctx, w.admin, compliance.Filter{Day: on, Group: production})
			w.must(err)
			var policies []string
			for _, policy := range evidence.Policies {
				policies = append(policies, policy.Name)
			}
			equal(t, "the group's name", evidence.Group.Name, "Production")
			equal(t, "policies", policies, want.policies)
			equal(t, "exemptions", len(evidence.Exemptions), want.exemptions)
			equal(t, "the trend", trend.Points[want.number], compliance.Point{Day: on, Counts: want.everyone})
			equal(t, "Production's trend", productionTrend.Points[want.number].Counts, want.production)
			outlets := outlets{site.As(t, "manager")}
			outlets.agree(t, compliance.Filter{Day: on}, want.everyone, want.percent)
			outlets.agree(t, compliance.Filter{Day: on, Group: production}, want.production, want.productionPercent)
		})
	}

	t.Run("time to patch", func(t *testing.T) {
		// Security updates waited 5, 10, 10, 25 and 40 days, and tzdata 40. dev-1's, of 10, was not in Production.
		equal(t, "security", trend.Security, compliance.TimeToPatch{Fixed: 5, Median: 10 * day, P90: 40 * day})
		equal(t, "all", trend.All, compliance.TimeToPatch{Fixed: 6, Median: 10 * day, P90: 40 * day})
		equal(t, "Production", productionTrend.All, compliance.TimeToPatch{Fixed: 5, Median: 25 * day, P90: 40 * day})
		equal(t, "the findings behind it", len(w.findings(compliance.FindingQuery{OnlyFixed: true, FixedDays: 365, Class: "security"})), 5)
	})
	t.Run("burn-down", func(t *testing.T) {
		burnDown, err := w.Compliance.BurnDown(ctx, w.admin, 0, "openssl", 365)
		w.must(err)
		for number, want := range map[int]int{4: 0, 5: 5, 10: 4, 17: 3, 30: 2, 42: 1, 53: 0, 90: 0} {
			equal(t, fmt.Sprint("day ", number), burnDown.Points[number].NotFixed, want)
			behind := w.hosts(compliance.HostQuery{Filter: compliance.Filter{Day: w.day(number)}, By: compliance.ByWaiting, Key: "openssl"})
			equal(t, fmt.Sprint("the hosts behind day ", number), len(behind), want)
		}
	})
	t.Run("findings", func(t *testing.T) {
		number := func(at *time.Time) int { return int(at.Sub(w.noon) / day) }
		var got []string
		for _, f := range w.findings(compliance.FindingQuery{Filter: compliance.Filter{Day: w.day(42), Group: production}, FixedDays: 42}) {
			got = append(got, fmt.Sprintf("%s %s: %s, seen %d, due %d, fixed %d by %+v", f.Minion.ID, f.Title(), f.Status, number(&f.Since), number(f.Due), number(f.FixedAt), f.Fix))
		}
		equal(t, "on day 42", got, []string{
			"db-1 openssl: overdue, seen 5, due 19, fixed 45 by <nil>",
			"dev-2 tzdata: overdue, seen 5, due 35, fixed 45 by <nil>",
			"web-1 openssl: fixed, seen 5, due 19, fixed 10 by &{RolloutID:1 ChangeReference:CHG-1001 ConfirmedBy:operator ApprovedBy:approver Unconfirmed:false}",
			"web-2 openssl: fixed_late, seen 5, due 19, fixed 30 by <nil>",
			"web-2 Reboot: overdue, seen 30, due 40, fixed 45 by <nil>",
		})
	})
}
