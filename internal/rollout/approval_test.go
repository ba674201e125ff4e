package rollout_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
)

func wantFault(t *testing.T, what string, err error, code string) {
	t.Helper()
	if err == nil || fault.From(err).Code != code {
		t.Errorf("%s gave %v, want %s", what, err, code)
	}
}

func (b bench) waitingFor(t *testing.T, actor permit.Actor) int {
	t.Helper()
	waiting, err := b.Rollouts.Count(t.Context(), actor, rollout.Query{NeedsMe: true})
	apptest.Must(t, err)
	return waiting
}

func TestMoreThanEightMinionsNeedASecondPerson(t *testing.T) {
	t.Parallel()
	ids, ctx := numbered(10), t.Context()
	b := start(t, apptest.Hosts(ids...)...)
	approver, admin := b.User(t, "approver"), b.User(t, "admin")
	id := b.plan(t, ids...).ID
	wantFault(t, "approving before confirmation", b.Rollouts.Approve(ctx, approver, id, ""), "wrong_status")
	apptest.Must(t, b.Rollouts.Confirm(ctx, admin, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, AllowMany: true}))
	read := b.awaitStatus(t, id, rollout.AwaitingApproval)

	partial := b.Limited(t, "view:*", "approve:patch:web-000[0-8]")
	partial.UserID = approver.UserID
	if got := []int{b.waitingFor(t, approver), b.waitingFor(t, admin), b.waitingFor(t, partial)}; !slices.Equal(got, []int{1, 0, 0}) {
		t.Errorf("it waits for the approver, its confirmer and a partial approver %v times", got)
	}
	creator := admin
	creator.UserID = b.operator.UserID
	wantFault(t, "the confirmer approving", b.Rollouts.Approve(ctx, admin, id, ""), "own_rollout")
	wantFault(t, "the planner approving", b.Rollouts.Approve(ctx, creator, id, ""), "own_rollout")
	wantFault(t, "approving without the right on every minion", b.Rollouts.Approve(ctx, partial, id, ""), "forbidden")
	wantFault(t, "resuming in place of approval", b.Rollouts.Resume(ctx, admin, id), "wrong_status")
	apptest.Must(t, b.Rollouts.Override(ctx, admin, id, "actively exploited"))
	wantFault(t, "approving what was read before a widening", b.Rollouts.Approve(ctx, approver, id, read.Digest), "plan_changed")
	if applied := b.applied(ids...); len(applied) != 0 {
		t.Fatalf("applied to %v without approval", applied)
	}

	apptest.Must(t, b.Rollouts.Drop(ctx, b.operator, id, fleet.Name{ID: ids[9]}))
	apptest.Must(t, b.Rollouts.Approve(ctx, approver, id, b.awaitStatus(t, id, rollout.AwaitingApproval).Digest))
	if ended := b.awaitStatus(t, id, rollout.Succeeded); ended.ApprovedBy != "approver" || !slices.Equal(b.applied(ids...), ids[:9]) {
		t.Errorf("approved by %q, applied to %v", ended.ApprovedBy, b.applied(ids...))
	}
}

func TestThePolicyCanOnlyBeMadeStricterByAGroup(t *testing.T) {
	t.Parallel()
	ids, ctx := numbered(9), t.Context()
	b := start(t, apptest.Hosts(append(ids, "db-01")...)...)
	admin := b.User(t, "admin")
	databases, err := b.Groups.Create(ctx, admin, group.Draft{Name: "databases", Search: "db-"})
	apptest.Must(t, err)
	wantFault(t, "an operator changing the policy", b.Rollouts.SetPolicy(ctx, b.operator, rollout.Policy{Approval: rollout.ApproveNever}), "forbidden")
	wantFault(t, "a broken pattern", b.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: rollout.ApproveNever, ReferencePattern: "CHG-("}), "bad_policy")

	for _, c := range []struct {
		rule     rollout.ApprovalRule
		minions  []string
		approval bool
	}{{rollout.ApproveAlways, ids[:1], true}, {rollout.ApproveNever, []string{"db-01"}, true}, {rollout.ApproveNever, ids, false}} {
		apptest.Must(t, b.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: c.rule, StrictGroups: []int64{databases.ID}, ReferencePattern: "CHG-[0-9]+|INC[0-9]+"}))
		id := b.plan(t, c.minions...).ID
		b.refuse(t, id, rollout.Confirmation{ChangeReference: "CHG-1 or so", Confirmed: true, AllowMany: true}, fault.Invalid, salt.GuardChangeReference)
		apptest.Must(t, b.Rollouts.Confirm(ctx, b.operator, id, rollout.Confirmation{ChangeReference: "CHG-1", Confirmed: true, AllowMany: true}))
		if got := b.atRest(t, id).Status; (got == rollout.AwaitingApproval) != c.approval {
			t.Fatalf("under %s, a rollout of %v is %s", c.rule, c.minions, got)
		}
		if c.approval {
			wantFault(t, "declining without a reason", b.Rollouts.Decline(ctx, admin, id, ""), "reason_required")
			apptest.Must(t, b.Rollouts.Decline(ctx, admin, id, "not this week"))
			wantStatuses(t, b.atRest(t, id), rollout.Cancelled, rollout.HostSkipped)
		}
	}
	wantFault(t, "deleting a group that demands approval", b.Groups.Delete(ctx, admin, databases.ID), "group_in_use")
}

// bindEveryone makes a daily window of one hour that next opens in about so many hours.
func (b bench) bindEveryone(t *testing.T, inHours int) {
	t.Helper()
	opens := b.Now().UTC().Add(time.Duration(inHours) * time.Hour)
	minute := opens.Hour()*60 + opens.Minute()
	rule := maintenance.Schedule{Zone: "UTC", Weekdays: []time.Weekday{0, 1, 2, 3, 4, 5, 6}, Opens: minute, Closes: (minute + 60) % (24 * 60)}
	b.exec(t, "INSERT INTO windows (name, rule, everyone, group_ids) VALUES ('nightly', $1, true, '{}')", rule)
}

func TestAScheduledPlanIsRecheckedWaitsForItsWindowAndContinuesInTheNext(t *testing.T) {
	t.Parallel()
	ids := numbered(3)
	b := start(t, apptest.Hosts(ids...)...)
	b.bindEveryone(t, 10)
	id := b.plan(t, ids...).ID
	b.order(t, id, rollout.Options{MaxInFlight: 1, FailureBudget: new(0)})
	b.awaitStatus(t, id, rollout.Scheduled)

	b.withdrawAll(ids[0])
	b.Advance(7 * time.Hour)
	warned := b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[0].Outdated() && r.Hosts[2].Stage == "" })
	wantStatuses(t, warned, rollout.Scheduled, rollout.HostWaiting, rollout.HostWaiting, rollout.HostWaiting)

	b.Sim.HoldApplies(ids[1])
	b.Advance(3*time.Hour + time.Minute)
	apptest.Eventually(t, "an apply in the window", func() bool { return b.realRuns(ids[1]) > 0 })
	b.Advance(time.Hour)
	b.Sim.Release(ids[1])
	closed := b.awaitStatus(t, id, rollout.Scheduled)
	wantStatuses(t, closed, rollout.Scheduled, rollout.HostSkipped, rollout.HostSucceeded, rollout.HostWaiting)
	if !strings.HasPrefix(closed.Hosts[0].Message(), "Plan outdated") {
		t.Errorf("the outdated minion says %q", closed.Hosts[0].Message())
	}

	b.Advance(23 * time.Hour)
	wantStatuses(t, b.awaitStatus(t, id, rollout.Failed), rollout.Failed, rollout.HostSkipped, rollout.HostSucceeded, rollout.HostSucceeded)
	if b.realRuns(ids[0]) != 0 {
		t.Error("the outdated plan was sent")
	}
}

func TestOnlyAnOverrideWithAReasonBreaksAFreeze(t *testing.T) {
	t.Parallel()
	b, ctx := start(t, apptest.Hosts("web-01", "web-02")...), t.Context()
	b.exec(t, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('year end', now() - '1 day'::interval, now() + '9 days', true, '{}')")
	id, admin := b.plan(t, "web-01").ID, b.User(t, "admin")
	emergency := confirmed
	emergency.Options = &rollout.Options{OverrideReason: "urgent"}
	wantFault(t, "an operator's override", b.Rollouts.Confirm(ctx, b.operator, id, emergency), "forbidden")
	wantStatuses(t, b.apply(t, id), rollout.Scheduled, rollout.HostWaiting)

	again, err := b.Rollouts.Replan(ctx, b.operator, id)
	apptest.Must(t, err)
	b.awaitStatus(t, id, rollout.Cancelled)
	wantStatuses(t, b.apply(t, b.atRest(t, again).ID), rollout.Scheduled, rollout.HostWaiting)
	wantFault(t, "an operator's later override", b.Rollouts.Override(ctx, b.operator, again, "urgent"), "forbidden")
	wantFault(t, "an override without a reason", b.Rollouts.Override(ctx, admin, again, " "), "reason_required")
	apptest.Must(t, b.Rollouts.Override(ctx, admin, again, "actively exploited"))
	b.awaitStatus(t, again, rollout.Succeeded)

	// An approval does not stretch to an override made after it.
	apptest.Must(t, b.Rollouts.SetPolicy(ctx, admin, rollout.Policy{Approval: rollout.ApproveAlways}))
	approved := b.plan(t, "web-02").ID
	b.order(t, approved, rollout.Options{})
	apptest.Must(t, b.Rollouts.Override(ctx, admin, approved, "actively exploited"))
	if got := b.atRest(t, approved); got.Status != rollout.AwaitingApproval || got.ApprovedBy != "" || b.realRuns("web-02") != 0 {
		t.Errorf("after the override it is %s, approved by %q", got.Status, got.ApprovedBy)
	}
}

func TestAConfirmationOutlastsItsRequest(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	id := b.plan(t, "web-01").ID
	request, closeTab := context.WithCancel(t.Context())
	closeTab()
	apptest.Must(t, b.Rollouts.Confirm(request, b.operator, id, confirmed))
	wantStatuses(t, b.atRest(t, id), rollout.Succeeded, rollout.HostSucceeded)
}
