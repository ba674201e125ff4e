package rollout_test

import (
	"slices"
	"testing"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

func (b bench) group(t *testing.T, draft group.Draft) int64 {
	t.Helper()
	created, err := b.Groups.Create(t.Context(), b.User(t, permit.Admin), draft)
	apptest.Must(t, err)
	return created.ID
}

// boundBy lists the groups whose rules bind a minion, once they have been brought up to date.
func (b bench) boundBy(t *testing.T, id string) string {
	t.Helper()
	apptest.Must(t, b.Groups.Refresh(t.Context()))
	return apptest.Scalar[string](t, b.DB, `SELECT coalesce(string_agg(g.name, ' ' ORDER BY g.id), '') FROM group_members gm
		JOIN groups g ON g.id = gm.group_id JOIN minions m ON m.ref = gm.minion_ref WHERE m.id = $1 AND gm.until_at IS NULL`, id)
}

// report has the minion report grains, and waits until they are stored.
func (b bench) report(t *testing.T, id, marker string, grains map[string]any) {
	t.Helper()
	grains["marker"] = marker
	b.Sim.Update(id, func(m *saltsim.Minion) { m.Grains = grains })
	apptest.Eventually(t, "the grains "+marker, func() bool {
		apptest.Must(t, b.Pollers.PollNow(t.Context(), fleet.PollGrains, salt.DefaultMaster))
		return apptest.Scalar[bool](t, b.DB, "SELECT EXISTS (SELECT FROM minion_grains WHERE grains->>'marker' = $1)", marker)
	})
}

func TestNoGapInKeysOrGrainsLiftsAGroupsRules(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("db"))
	whole := func() map[string]any {
		return map[string]any{"os": "Debian", "env": "prod", "cloud": map[string]any{"tags": map[string]any{"tier": "gold"}}}
	}
	b.report(t, "db", "whole", whole())
	prod := b.group(t, group.Draft{Name: "prod", Search: "env:prod"})
	for _, draft := range []group.Draft{{Name: "others", Search: "-env:prod"}, {Name: "ungrouped", Search: "-group:prod"}} {
		b.group(t, draft)
	}
	for _, draft := range []group.Draft{{Name: "listed", Pasted: "db"}, {Name: "gold", Search: "cloud:tags:tier:gold"}, {Name: "debian", Search: "os:Debian"},
		{Name: "behind", Search: "updates:>0"}} {
		b.group(t, draft)
	}
	b.exec(t, "INSERT INTO freezes (reason, from_at, until_at, everyone, group_ids) VALUES ('year end', now() - '1 day'::interval, now() + '9 days', false, $1)", []int64{prod})
	id := b.plan(t, "db").ID
	wantStatuses(t, b.apply(t, id), rollout.Scheduled, rollout.HostWaiting)
	want := func(when, groups string) {
		t.Helper()
		if got := b.boundBy(t, "db"); got != groups {
			t.Fatalf("%s it is bound by %q, want %q", when, got, groups)
		}
	}
	const all = "prod listed gold debian behind"
	want("at first", all)

	for _, key := range []saltsim.KeyState{saltsim.Deleted, saltsim.Accepted} {
		b.Sim.Update("db", func(m *saltsim.Minion) { m.Key = key })
		_, err := b.Fleet.SyncKeys(t.Context(), salt.DefaultMaster)
		apptest.Must(t, err)
		want("with its key "+key.String(), all)
	}
	b.report(t, "db", "bare", map[string]any{"cloud": map[string]any{}})
	want("without its grains", all)
	b.report(t, "db", "still bare", map[string]any{})
	want("after a second poll without them", all)
	if got := b.atRest(t, id); got.Status != rollout.Scheduled || b.realRuns("db") != 0 {
		t.Fatalf("the frozen rollout is %s after %d applies", got.Status, b.realRuns("db"))
	}

	admin := b.User(t, permit.Admin)
	if found, err := b.Groups.Get(t.Context(), admin, prod); err != nil || !slices.Equal(found.MissingGrains, []string{"db"}) {
		t.Errorf("got %+v, %v, want db named as missing a grain", found, err)
	}
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), admin, id))
	apptest.Must(t, b.Groups.AcceptMissingGrains(t.Context(), admin, prod))
	if got := b.boundBy(t, "db"); got != "others ungrouped listed gold debian behind" {
		t.Errorf("once an admin has accepted the loss of env it is bound by %q", got)
	}
	changed := whole()
	changed["os"], changed["cloud"] = "Ubuntu", nil
	b.report(t, "db", "changed", changed)
	want("with other values", "prod listed behind")
}

func TestAMinionWhoseGrainsWereNeverReadIsNotTakenToBeInNoGroup(t *testing.T) {
	t.Parallel()
	b := start(t, with(apptest.Host("new"), func(m *saltsim.Minion) {
		m.NoCachedGrains = true
		m.Override = func(call saltsim.Call) (saltsim.Return, bool) {
			return saltsim.Return{Value: "ERROR: no grains"}, call.Function == "grains.items"
		}
	}))
	prod := b.group(t, group.Draft{Name: "prod", Search: "env:prod"})
	apptest.Must(t, b.Rollouts.SetPolicy(t.Context(), b.User(t, permit.Admin), rollout.Policy{Approval: rollout.ApproveNever, StrictGroups: []int64{prod}}))
	planned := b.plan(t, "new")
	if !planned.Outlook.NeedsApproval {
		t.Error("it needs no approval, though it may be in prod")
	}
	b.refuse(t, planned.ID, confirmed, fault.Conflict, rollout.GuardGroups)
}
