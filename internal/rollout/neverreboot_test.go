package rollout_test

import (
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func (b bench) neverReboot(t *testing.T, groups ...int64) {
	t.Helper()
	apptest.Must(t, b.Rollouts.SetRebootRules(t.Context(), b.User(t, permit.Admin), rollout.RebootRules{NeverGroups: groups}))
}

func TestNoOptionOrKindRebootsAGroupThatIsNeverRebooted(t *testing.T) {
	t.Parallel()
	b := start(t, hooked("db"), hooked("web"))
	admin, databases := b.User(t, permit.Admin), b.listGroup(t, "databases", "db")
	b.neverReboot(t, databases)
	wantFault(t, "deleting the group", b.Groups.Delete(t.Context(), admin, databases), "group_in_use")
	wantFault(t, "a group that does not exist", b.Rollouts.SetRebootRules(t.Context(), admin, rollout.RebootRules{NeverGroups: []int64{999}}), "bad_policy")
	planned, options := b.plan(t, "db", "web"), hooks
	if !planned.Hosts[0].NeverRebooted() || planned.Hosts[1].NeverRebooted() {
		t.Fatalf("the plan does not say who stays up: %+v", planned.Hosts)
	}
	options.Reboot, options.OverrideReason = rollout.RebootAlways, "Exploited"
	confirmation := confirmed
	confirmation.Options = &options
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), admin, planned.ID, confirmation))

	db := b.awaitStatus(t, planned.ID, rollout.Succeeded).Hosts[0]
	if b.story("db") != "drain apply health undrain" || b.story("web") != "drain apply reboot health undrain" || !db.OwesReboot() || !db.Has(rollout.RebootBarred) {
		t.Fatalf("db had %q and web %q: %+v", b.story("db"), b.story("web"), db)
	}
	_, err := b.Rollouts.PlanReboots(t.Context(), b.operator, planned.ID)
	wantFault(t, "planning its reboot", err, "nothing_to_reboot")

	only := b.atRest(t, b.create(t, rollout.Scope{RebootOnly: true}, "db")).ID
	b.order(t, only, hooks)
	ended := b.awaitStatus(t, only, rollout.Failed)
	wantStatuses(t, ended, rollout.Failed, rollout.HostIncomplete)
	if b.story("db") != "drain apply health undrain" || !ended.Hosts[0].OwesReboot() || len(ended.Undone()) > 0 {
		t.Errorf("after a reboot-only rollout, db has had %q: %+v", b.story("db"), ended.Hosts[0])
	}
}

func TestABanThatComesMidTurnStillStopsTheReboot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scope rollout.Scope
		story string
		ends  rollout.Status
	}{
		"patch":  {rollout.Scope{}, "drain apply health undrain", rollout.Succeeded},
		"reboot": {rollout.Scope{RebootOnly: true}, "drain undrain", rollout.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, hooked("db"))
			id, options := b.atRest(t, b.create(t, c.scope, "db")).ID, hooks
			options.Reboot = rollout.RebootAlways
			b.Sim.HoldApplies("db")
			b.order(t, id, options)
			b.await(t, id, func(r rollout.Rollout) bool { return r.Hosts[0].Drained() })
			b.neverReboot(t, b.listGroup(t, "databases", "db"))
			b.Sim.Release("db")
			if db := b.awaitStatus(t, id, c.ends).Hosts[0]; b.story("db") != c.story || !db.Has(rollout.RebootBarred) || db.Unsettled() {
				t.Errorf("it had %q: %s", b.story("db"), db.Message())
			}
		})
	}
}

func TestLiftingTheBanRebootsNothingThatWasConfirmedUnderIt(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("db"))
	b.neverReboot(t, b.listGroup(t, "databases", "db"))
	id := b.plan(t, "db").ID
	b.order(t, id, rollout.Options{Reboot: rollout.RebootAlways, StartAt: new(b.Now().Add(6 * time.Hour))})
	b.neverReboot(t)
	b.Advance(7 * time.Hour)
	if db := b.awaitStatus(t, id, rollout.Succeeded).Hosts[0]; b.story("db") != "apply" || !db.AwaitsRebootRollout() {
		t.Errorf("it had %q: %+v", b.story("db"), db)
	}
}

func TestAMinionWithoutGrainsMayBeInAGroupThatIsNeverRebooted(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("known"), with(apptest.Host("unread"), func(m *saltsim.Minion) { m.NoCachedGrains = true }))
	databases, err := b.Groups.Create(t.Context(), b.User(t, permit.Admin), group.Draft{Name: "databases", Search: "grain:role:db"})
	apptest.Must(t, err)
	b.neverReboot(t, databases.ID)
	id := b.plan(t, "known", "unread").ID
	b.Stop()
	b.exec(t, "DELETE FROM minion_grains WHERE minion_ref = (SELECT ref FROM minions WHERE id = 'unread')")
	if hosts := b.awaitStatus(t, id, rollout.Planned).Hosts; hosts[0].NeverRebooted() || !hosts[1].NeverRebooted() {
		t.Errorf("got %+v", hosts)
	}
}
