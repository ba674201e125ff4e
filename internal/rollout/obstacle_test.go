package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

// awaitingApproval confirms a plan of more than eight minions, and returns what approves it.
func (b bench) awaitingApproval(t *testing.T, id int64, options rollout.Options) (approve func()) {
	t.Helper()
	confirmation := confirmed
	confirmation.AllowMany, confirmation.Options = true, &options
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, id, confirmation))
	return func() { apptest.Must(t, b.Rollouts.Approve(t.Context(), b.User(t, "approver"), id, "")) }
}

func (b bench) freeze(t *testing.T, until time.Time, ids ...string) {
	t.Helper()
	admin := b.User(t, permit.Admin)
	frozen, err := b.Groups.Create(t.Context(), admin, group.Draft{Name: "frozen", MinionIDs: ids})
	apptest.Must(t, err)
	_, err = b.Windows.CreateFreeze(t.Context(), admin, maintenance.FreezeDraft{Reason: "Stocktake", Binding: maintenance.Binding{GroupIDs: []int64{frozen.ID}},
		From: b.Now().Add(-time.Hour).Format(time.RFC3339), Until: until.Format(time.RFC3339)})
	apptest.Must(t, err)
}

func TestFrozenMinionsHoldNoOtherBackAndAFrozenCanaryIsReplaced(t *testing.T) {
	t.Parallel()
	ids := numbered(9)
	b := start(t, apptest.Hosts(ids...)...)
	id := b.plan(t, ids...).ID
	approve := b.awaitingApproval(t, id, rollout.Options{Canary: new(2), WaveSize: 2, SoakMinutes: 30})
	thaw := b.Now().Add(6 * time.Hour).Truncate(time.Second)
	b.freeze(t, thaw, ids[0], ids[2])
	approve()

	b.await(t, id, func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "soaking") })
	if got, want := b.applied(ids...), []string{ids[1], ids[3]}; !slices.Equal(got, want) {
		t.Fatalf("the canaries were %v, want %v", got, want)
	}
	b.Advance(31 * time.Minute)
	held := b.awaitStatus(t, id, rollout.Scheduled)
	if held.Counts[rollout.HostSucceeded] != 7 || len(b.applied(ids[0], ids[2])) > 0 || len(held.Obstacles) != 2 {
		t.Fatalf("during the freeze: %v, with the obstacles %+v", held.Counts, held.Obstacles)
	}
	if obstacle := held.Obstacles[held.Hosts[2].Ref]; obstacle.Why != rollout.Closed || !obstacle.Opens.Equal(thaw) {
		t.Errorf("got %+v, want it closed until %v", obstacle, thaw)
	}
	b.Advance(6 * time.Hour)
	b.awaitStatus(t, id, rollout.Succeeded)
}

func TestAFailedReliefCanaryStopsTheRest(t *testing.T) {
	t.Parallel()
	ids := numbered(9)
	b := start(t, apptest.Hosts(ids...)...)
	id := b.plan(t, ids...).ID
	approve := b.awaitingApproval(t, id, rollout.Options{FailureBudget: new(5)})
	b.freeze(t, b.Now().Add(6*time.Hour), ids[0])
	b.Sim.SetBehaviour(ids[1], saltsim.FailingPostinst)
	approve()
	if b.awaitStatus(t, id, rollout.Paused); !slices.Equal(b.applied(ids...), ids[1:2]) {
		t.Errorf("applied to %v", b.applied(ids...))
	}
}

func TestANewExclusionSkipsOnlyTheMinionsWhosePlansItTouches(t *testing.T) {
	t.Parallel()
	ids := numbered(9)
	minions := apptest.Hosts(ids...)
	minions[4].Packages = append(minions[4].Packages, saltsim.Package{Name: "libpq5", Source: "postgresql-15", Installed: "15.1", Candidate: "15.2"})
	minions[5].Packages = append(minions[5].Packages, saltsim.Package{Name: "libpq5", Source: "postgresql-15", Installed: "15.2"})
	minions[6].SiteFormula = true
	b := start(t, minions...)
	b.AwaitScans(t)
	id := b.plan(t, ids...).ID
	approve := b.awaitingApproval(t, id, rollout.Options{FailureBudget: new(0)})
	for _, minion := range ids {
		b.exclude(t, minion, "bash")
		b.exclude(t, minion, "postgresql-*")
	}
	b.exclude(t, ids[0], "linux-*")
	touched := map[string]string{ids[0]: "linux-*", ids[4]: "postgresql-*", ids[6]: "bash postgresql-*"}

	foreseen := b.awaitStatus(t, id, rollout.AwaitingApproval)
	approve()
	for _, host := range b.awaitStatus(t, id, rollout.Failed).Hosts {
		status, runs := rollout.HostSucceeded, 1
		if touched[host.ID] != "" {
			status, runs = rollout.HostSkipped, 0
		}
		if patterns := strings.Join(foreseen.Obstacles[host.Ref].Patterns, " "); host.Status != status || b.realRuns(host.ID) != runs || patterns != touched[host.ID] {
			t.Errorf("%s is %s after %d runs (%s), and was foreseen to be barred by %q", host.ID, host.Status, b.realRuns(host.ID), host.Message(), patterns)
		}
	}
}

func TestASearchLeavesAnUnsupportedMinionOutByName(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"), with(apptest.Host("b-current"), func(m *saltsim.Minion) { m.Packages = nil }),
		with(apptest.Host("windows"), func(m *saltsim.Minion) { m.Behaviour = saltsim.UnsupportedOS }))
	b.AwaitScans(t)
	matched := func(ids ...string) (int64, error) {
		return b.Rollouts.CreateFrom(t.Context(), b.operator, rollout.Draft{Minions: apptest.Names(ids...), Matched: true}, nil)
	}
	if _, err := matched("windows"); err == nil || fault.From(err).Code != rollout.CodeAllUnsupported {
		t.Errorf("with nothing else to plan, got %v", err)
	}
	id, err := matched("b-current", "windows")
	apptest.Must(t, err)
	wantStatuses(t, b.atRest(t, id), rollout.Succeeded, rollout.HostUpToDate, rollout.HostUnsupported)
	id, err = matched("a", "windows")
	apptest.Must(t, err)
	ended := b.apply(t, b.atRest(t, id).ID)
	wantStatuses(t, ended, rollout.Succeeded, rollout.HostSucceeded, rollout.HostUnsupported)
	if len(ended.Undone()) > 0 || slices.ContainsFunc(b.Sim.StateRuns(), func(run saltsim.Entry) bool {
		return run.Args[0] == "patch.apply" && slices.Contains(run.Minions, "windows")
	}) {
		t.Error("the unsupported minion was sent a run, or would be retried")
	}
	// Whoever names it is told that it failed.
	wantStatuses(t, b.plan(t, "windows"), rollout.Failed, rollout.HostPlanFailed)
}
