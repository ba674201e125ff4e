package recurring_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/recurring"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func TestWhoMayApproveWhatAndForHowLong(t *testing.T) {
	t.Parallel()
	c := startRunning(t)
	ctx := t.Context()
	id := c.create(c.admin, c.rule("Web", "web*"))
	approve := func(terms recurring.Terms) error { return c.Recurring.Approve(ctx, c.approver, id, terms) }
	wantFault(t, c.Recurring.Approve(ctx, c.admin, id, recurring.Terms{}), fault.Forbidden, "their own")
	wantFault(t, c.Recurring.Approve(ctx, c.operator, id, recurring.Terms{}), fault.Forbidden, "approve:patch")
	wantFault(t, c.Recurring.Approve(ctx, c.userWith("half", "view:*", "approve:patch:web1"), id, recurring.Terms{}), fault.Forbidden, "on web2")
	wantFault(t, approve(recurring.Terms{Digest: "other"}), fault.Conflict, "rule changed")
	wantFault(t, approve(recurring.Terms{Until: c.Now().AddDate(1, 0, 1)}), fault.Invalid, "within a year")
	wantFault(t, approve(recurring.Terms{Until: c.Now().Add(-time.Hour)}), fault.Invalid, "in the future")
	wantFault(t, approve(recurring.Terms{MaxMinions: -1}), fault.Invalid, "ceiling")
	wantFault(t, c.Recurring.Approve(ctx, c.approver, c.create(c.admin, c.draft("Bare", "*")), recurring.Terms{}), fault.Conflict, "no change reference")
	planner := c.create(c.userWith("planner", "view:*", "plan:*"), c.rule("Planned", "*"))
	wantFault(t, c.Recurring.Approve(ctx, c.approver, planner, recurring.Terms{}), fault.Conflict, "apply:patch")
	wantFault(t, c.Recurring.Revoke(ctx, c.approver, id), fault.Conflict, "no standing approval")
	c.wantCount("audit_log WHERE action = 'recurrence.approve' AND outcome = 'refused'", 9)

	apptest.Must(t, approve(recurring.Terms{Digest: c.get(id).Digest}))
	if a := c.get(id).Approval; !a.Stands() || a.MaxMinions != 4 || a.Until.Sub(a.At).Round(time.Hour) != 180*24*time.Hour {
		t.Errorf("got %+v, want four minions for 180 days", a)
	}
	team := c.create(c.userWith("web", "view:*:web*", "plan:patch:web*", "apply:patch:web*"), c.rule("Team", "*"))
	wantFault(t, c.Recurring.Approve(ctx, c.userWith("db-lead", "view:*:db*", "approve:patch:*"), team, recurring.Terms{}), fault.NotFound, "no such")
	lead := c.userWith("web-lead", "view:*:web*", "approve:patch:web*")
	wantFault(t, c.Recurring.Approve(ctx, lead, id, recurring.Terms{}), fault.NotFound, "no such")
	apptest.Must(t, c.Recurring.Approve(ctx, lead, team, recurring.Terms{}))
	unchanged := c.rule("Web", "web*")
	unchanged.Options.Reboot = rollout.RebootNever
	apptest.Must(t, c.Recurring.Update(ctx, c.admin, id, unchanged))
	if !c.get(id).Approval.Stands() {
		t.Error("saving the same rule ended its approval")
	}

	for text, options := range map[string]rollout.Options{"emergency": {OverrideReason: "now"}, "own window": {WindowID: 99}, "needs a canary": {SoakMinutes: 5}} {
		unchanged.Options = options
		wantFault(t, c.Recurring.Update(ctx, c.admin, id, unchanged), fault.Invalid, text)
	}
}

func TestWhatEndsAnApprovalAlsoStopsThePlanThatItConfirmed(t *testing.T) {
	t.Parallel()
	role := func(name string, permissions ...string) func(*cycle, int64) error {
		return func(c *cycle, _ int64) error {
			return c.Accounts.UpdateRole(c.t.Context(), c.admin, account.RoleDraft{Name: name, Permissions: permissions})
		}
	}
	for reason, end := range map[string]func(c *cycle, id int64) error{
		"second revoked it": func(c *cycle, id int64) error { return c.Recurring.Revoke(c.t.Context(), c.approver, id) },
		"was deleted":       func(c *cycle, id int64) error { return c.Recurring.Delete(c.t.Context(), c.admin, id) },
		"The rule was edited": func(c *cycle, id int64) error {
			return c.Recurring.Update(c.t.Context(), c.operator, id, c.rule("Web", "*"))
		},
		"a group in its search": func(c *cycle, _ int64) error {
			_, err := c.Groups.Update(c.t.Context(), c.admin, apptest.Scalar[int64](c.t, c.DB, "SELECT id FROM groups"), group.Draft{Name: "web", Search: "*"})
			return err
		},
		"its window": func(c *cycle, _ int64) error {
			c.window.Closes = "23:00"
			return c.Windows.Update(c.t.Context(), c.admin, c.windowID, c.window)
		},
		"for fewer minions": func(c *cycle, id int64) error {
			return c.Recurring.Approve(c.t.Context(), c.approver, id, recurring.Terms{MaxMinions: 1})
		},
		"ran out": func(c *cycle, _ int64) error {
			c.JumpTo(c.t, c.opens.Add(-11*time.Hour))
			return nil
		},
		"second, may no longer approve":      role("second", "view:*", "approve:patch:web1"),
		"first, no longer holds apply:patch": role("first", "view:*", "plan:*"),
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			c := startRunning(t)
			c.operator = c.userWith("first", "view:*", "plan:*", "apply:patch:*")
			_, err := c.Groups.Create(t.Context(), c.admin, group.Draft{Name: "web", Search: "web*"})
			apptest.Must(t, err)
			id := c.approved(c.rule("Web", "group:web"), recurring.Terms{Until: c.opens.Add(-12 * time.Hour)})
			planned := c.reach(stagingPlans, id, rollout.Scheduled)
			apptest.Must(t, end(c, id))
			stopped := c.awaitStatus(planned, rollout.AwaitingApproval)
			if wantText(t, stopped.Wait.Text, reason); stopped.ApprovedBy != "" || stopped.Rule.Standing() {
				t.Errorf("it is still approved: %+v", stopped.Summary)
			}

			// A right that comes back brings no approval back, and a person can still approve the plan itself.
			apptest.Must(t, role("second", "view:*", "approve:patch:*")(c, id))
			apptest.Must(t, role("first", "view:*", "plan:*", "apply:patch:*")(c, id))
			c.wantCount("standing_approvals WHERE ended_at IS NULL AND max_minions > 1", 0)
			c.JumpTo(t, c.opens.Add(stagingOpens))
			c.wantOpenSSL("web1", "3.0.1")
			apptest.Must(t, c.Rollouts.Approve(t.Context(), c.approver, planned, stopped.Digest))
			c.awaitStatus(planned, rollout.Succeeded)
		})
	}
}

func TestAPlanOutsideTheRuleWaitsAndSaysWhy(t *testing.T) {
	t.Parallel()
	c := startRunning(t)
	c.Sim.Update("web2", func(m *saltsim.Minion) { m.SiteFormula = true })
	c.Sim.Update("db1", func(m *saltsim.Minion) {
		m.Packages = append(m.Packages, saltsim.Package{Name: "old", Installed: "1", Obsolete: true}, saltsim.Package{Name: "new", Installed: "1", Candidate: "2", KeptBack: true})
	})
	everything := func(name, search string, full bool) recurring.Draft {
		draft := c.rule(name, search)
		draft.Scope = rollout.Scope{Full: full}
		return draft
	}
	c.Sim.Add(apptest.Hosts("app1", "app2")...)
	c.Rescan(t)
	reasons := map[int64]string{
		c.approved(everything("Many", "app*", false), recurring.Terms{MaxMinions: 1}): "It has 2 minions, and the approval is for at most 1.",
		c.approved(everything("Removal", "db1", true), recurring.Terms{}):             "It removes a package from 1 minion.",
		c.approved(everything("Unpinned", "web*", false), recurring.Terms{}):          "not pinned, on 1 minion.",
	}
	c.JumpTo(t, c.opens.Add(stagingOpens))
	for id, reason := range reasons {
		wantText(t, c.await(id, reason, func(r recurring.Result) bool { return r.Wait.Text != "" }).Wait.Text, reason)
		c.wantTold("approval_needed", reason, 1)
	}
	c.JumpTo(t, c.opens.Add(5*time.Hour))
	for id := range reasons {
		c.at(5*time.Hour+time.Minute, id)
	}
	c.wantTold("missed", "Nobody confirmed", 3)
	c.wantCount("rollouts WHERE status = 'planned'", 3)
	c.wantCount("audit_log WHERE action = 'patch.apply'", 0)
}

func TestAnApprovalConfirmsOnlyAPlanOfItsOwnRule(t *testing.T) {
	t.Parallel()
	c := startRunning(t)
	same, edited := c.create(c.operator, c.rule("Same", "web*")), c.create(c.operator, c.rule("Edited", "db*"))
	c.reach(stagingPlans, same, rollout.Planned)
	c.await(edited, "a plan", func(r recurring.Result) bool { return r.Status == rollout.Planned })
	apptest.Must(t, c.Recurring.Update(t.Context(), c.operator, edited, c.rule("Edited", "nothing")))
	for _, id := range []int64{same, edited} {
		apptest.Must(t, c.Recurring.Approve(t.Context(), c.approver, id, recurring.Terms{}))
	}
	wantText(t, c.await(edited, "a refusal", func(r recurring.Result) bool { return r.Wait.Text != "" }).Wait.Text, "before the rule was last edited")
	id := c.await(same, "a confirmation", func(r recurring.Result) bool { return r.Status == rollout.Scheduled }).RolloutID

	// A renewal leaves the plan alone, a pause holds it, and an approver can stop it.
	apptest.Must(t, c.Recurring.Approve(t.Context(), c.approver, same, recurring.Terms{MaxMinions: 2}))
	apptest.Must(t, c.Recurring.Pause(t.Context(), c.operator, same))
	c.JumpTo(t, c.opens.Add(stagingOpens))
	c.awaitRollout(id, "a hold", func(r rollout.Rollout) bool {
		return r.Wait.Text == "Its recurring rollout is paused. Minions start once that is resumed."
	})
	apptest.Must(t, c.Rollouts.Decline(t.Context(), c.approver, id, "Not this week"))
	c.awaitStatus(id, rollout.Cancelled)
	c.wantCount("audit_log WHERE action = 'patch.apply'", 0)
	if !c.get(same).Approval.Stands() {
		t.Error("stopping one plan ended the approval")
	}
}

func TestAPausedRolloutKeepsTheNextFromConfirmingItself(t *testing.T) {
	t.Parallel()
	c := startRunning(t)
	draft := c.rule("Web", "web*")
	draft.Options.Canary = new(1)
	id := c.approved(draft, recurring.Terms{Until: c.opens.Add(20 * 24 * time.Hour)})
	c.openssl(func(p *saltsim.Package) { p.FailsToConfigure = true }, "web1")
	c.run(stagingPlans, id, rollout.Paused)
	c.wantTold("approval_needed", "will soon lose", 0)
	c.JumpTo(t, c.opens.Add(week+stagingOpens))
	wantText(t, c.await(id, "a refusal", func(r recurring.Result) bool { return r.Wait.Text != "" }).Wait.Text, "is paused, so this one does not confirm itself")
	c.wantOpenSSL("web2", "3.0.1")
	c.wantTold("approval_needed", "will soon lose", 1)
}

func TestARestoreEndsTheApprovals(t *testing.T) {
	t.Parallel()
	c := startRunning(t)
	id := c.approved(c.rule("Web", "web*"), recurring.Terms{})
	_, err := recurring.StopAfterRestore(t.Context(), c.DB)
	apptest.Must(t, err)
	apptest.Must(t, c.Recurring.Resume(t.Context(), c.operator, id))
	wantText(t, c.get(id).Approval.EndReason, "restored from a backup")
}

func TestWhatEndsWhileAMinionIsWaitedForStopsItsApply(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*cycle){
		"the approval": func(c *cycle) { apptest.Must(c.t, c.Recurring.Revoke(c.t.Context(), c.approver, c.staging)) },
		"the owner":    func(c *cycle) { c.exec("UPDATE users SET disabled = true WHERE username = 'operator'") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCycle(t, 0)
			id := c.reach(stagingPlans, c.staging, rollout.Scheduled)
			var asked atomic.Bool
			c.Sim.Inject(saltsim.Fault{Delay: 2 * time.Second, Times: -1, When: func(call saltsim.Call) bool {
				return call.Function == "saltutil.running" && !asked.Swap(true)
			}})
			c.JumpTo(t, c.opens.Add(stagingOpens))
			apptest.Eventually(t, "the minions to be looked at", asked.Load)
			end(c)
			c.awaitRollout(id, "the rollout to stop", func(r rollout.Rollout) bool { return !r.Status.Active() })
			if applies := len(c.Sim.Applies("web1")) + len(c.Sim.Applies("web2")); applies > 0 {
				t.Errorf("%d minions were patched", applies)
			}
		})
	}
}
