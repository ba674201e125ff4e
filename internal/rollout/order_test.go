package rollout_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/group"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/saltsim"
)

func (b bench) listGroup(t *testing.T, name string, ids ...string) int64 {
	t.Helper()
	made, err := b.Groups.Create(t.Context(), b.User(t, permit.Admin), group.Draft{Name: name, MinionIDs: ids})
	apptest.Must(t, err)
	return made.ID
}

// patchedInOrder lists the minions by when they were patched.
func (b bench) patchedInOrder() (ids []string) {
	for _, change := range b.Sim.Changes() {
		if change.Kind == "apply" && !strings.HasPrefix(change.Detail, "patch.hooks.") {
			ids = append(ids, change.Minion)
		}
	}
	return ids
}

func (b bench) wantOptionsRefused(t *testing.T, actor permit.Actor, id int64, options rollout.Options, words string) {
	t.Helper()
	confirmation := confirmed
	confirmation.Options = &options
	if err := b.Rollouts.Confirm(t.Context(), actor, id, confirmation); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), words) {
		t.Errorf("%+v: got %v, want a refusal with %q", options, err, words)
	}
}

func TestAStartTimeIsWaitedForAndLiftsNoFreeze(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("free", "frozen")...)
	id, at := b.plan(t, "free", "frozen").ID, b.Now().Add(30*time.Hour).Truncate(time.Second)
	b.wantOptionsRefused(t, b.operator, id, rollout.Options{StartAt: new(b.Now().Add(-time.Minute))}, "has passed")
	b.wantOptionsRefused(t, b.operator, id, rollout.Options{StartAt: new(b.Now().AddDate(2, 0, 0))}, "within a year")
	b.freeze(t, at.Add(2*time.Hour), "frozen")
	b.order(t, id, rollout.Options{StartAt: &at})

	waiting := b.awaitStatus(t, id, rollout.Scheduled)
	if !waiting.WaitUntil.Equal(at) || !strings.Contains(waiting.Wait.Text, "start time") || len(waiting.Obstacles) != 1 || b.patchedInOrder() != nil {
		t.Fatalf("it holds until %v (%s) with %+v, having patched %v", waiting.WaitUntil, waiting.Wait.Text, waiting.Obstacles, b.patchedInOrder())
	}
	b.Advance(30*time.Hour + time.Minute)
	held := b.await(t, id, func(r rollout.Rollout) bool {
		return r.Status == rollout.Scheduled && r.Counts[rollout.HostSucceeded] == 1 && r.Hosts[1].Stage == ""
	})
	if !slices.Equal(b.patchedInOrder(), []string{"free"}) || held.Hosts[0].StartedAt.Before(at) {
		t.Fatalf("patched %v, from %v", b.patchedInOrder(), held.Hosts[0].StartedAt)
	}
	b.Advance(2 * time.Hour)
	b.awaitStatus(t, id, rollout.Succeeded)
}

func TestAnEmergencyDropsTheStartTimeAndANewPlanKeepsIt(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web"))
	id, at := b.plan(t, "web").ID, b.Now().Add(30*time.Hour).Truncate(time.Second)
	b.order(t, id, rollout.Options{StartAt: &at})
	again, err := b.Rollouts.Replan(t.Context(), b.operator, id)
	apptest.Must(t, err)
	b.awaitStatus(t, again, rollout.Planned)
	if waiting := b.apply(t, again); waiting.Status != rollout.Scheduled || !waiting.WaitUntil.Equal(at) {
		t.Fatalf("the new plan is %s until %v", waiting.Status, waiting.WaitUntil)
	}
	apptest.Must(t, b.Rollouts.Override(t.Context(), b.User(t, permit.Admin), again, "Exploited"))
	b.awaitStatus(t, again, rollout.Succeeded)
}

func TestALaterGroupWaitsForAnEarlierOneThatIsFrozen(t *testing.T) {
	t.Parallel()
	ids := []string{"a-none", "b-both", "c-primary", "d-frozen", "e-replica", "f-canary"}
	b := start(t, apptest.Hosts(ids...)...)
	order := []int64{b.listGroup(t, "replicas", "b-both", "d-frozen", "e-replica"), b.listGroup(t, "empty", "gone"), b.listGroup(t, "primaries", "b-both", "c-primary")}
	id := b.plan(t, ids...).ID
	b.freeze(t, b.Now().Add(6*time.Hour), "d-frozen")
	b.order(t, id, rollout.Options{GroupOrder: order, Canaries: []string{"f-canary"}, MaxInFlight: 1})
	// The order was fixed at the confirmation.
	apptest.Must(t, b.Groups.Delete(t.Context(), b.User(t, permit.Admin), order[0]))

	held := b.awaitStatus(t, id, rollout.Scheduled)
	if got := b.patchedInOrder(); !slices.Equal(got, []string{"f-canary", "e-replica"}) || held.Obstacles[held.Hosts[2].Ref].Why != rollout.Behind {
		t.Fatalf("during the freeze it patched %v, with the obstacles %+v", got, held.Obstacles)
	}
	b.Advance(7 * time.Hour)
	b.awaitStatus(t, id, rollout.Succeeded)
	if got, want := b.patchedInOrder(), []string{"f-canary", "e-replica", "d-frozen", "b-both", "c-primary", "a-none"}; !slices.Equal(got, want) {
		t.Errorf("patched %v, want %v", got, want)
	}
}

func TestALaterGroupWaitsUntilAnEarlierOneIsSettled(t *testing.T) {
	t.Parallel()
	b := start(t, hooked("primary"), hooked("replica", "health"))
	id, options := b.plan(t, "primary", "replica").ID, hooks
	options.GroupOrder, options.FailureBudget = []int64{b.listGroup(t, "replicas", "replica")}, new(5)
	b.exec(t, "INSERT INTO notify_destinations VALUES (gen_random_uuid(), 'team', 'webhook', '{paused}', '{}', '{}')")
	b.order(t, id, options)
	b.await(t, id, func(r rollout.Rollout) bool { return strings.Contains(r.Wait.Text, "earlier group is not settled") })
	if story := b.story("primary"); story != "" {
		t.Fatalf("the primary had %q while its replica was down", story)
	}
	apptest.Must(t, b.Rollouts.Settle(t.Context(), b.operator, id, rollout.Settlement{Minion: fleet.Name{ID: "replica"}, Succeeded: true, Reason: "Back in service"}))
	b.awaitStatus(t, id, rollout.Succeeded)
	if told := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM notify_deliveries WHERE title LIKE '%is held up'"); told != 1 {
		t.Errorf("the wait was told of %d times, want once", told)
	}
}

func TestAChosenCanaryIsWaitedFor(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a", "b", "c")...)
	id := b.plan(t, "a", "b", "c").ID
	b.freeze(t, b.Now().Add(6*time.Hour), "c")
	b.order(t, id, rollout.Options{Canaries: []string{"c"}, MaxInFlight: 1})
	if b.awaitStatus(t, id, rollout.Scheduled); b.patchedInOrder() != nil {
		t.Fatalf("%v went ahead of the canary", b.patchedInOrder())
	}
	b.Advance(7 * time.Hour)
	if b.awaitStatus(t, id, rollout.Succeeded); !slices.Equal(b.patchedInOrder(), []string{"c", "a", "b"}) {
		t.Errorf("patched %v", b.patchedInOrder())
	}
}

func TestStoredChoicesOutliveTheirCanariesAndGroups(t *testing.T) {
	t.Parallel()
	b := start(t, append(apptest.Hosts("a", "b", "c"), with(apptest.Host("idle"), func(m *saltsim.Minion) { m.Packages = nil }))...)
	deleted := b.listGroup(t, "replicas", "c")
	apptest.Must(t, b.Groups.Delete(t.Context(), b.User(t, permit.Admin), deleted))
	id, err := b.Rollouts.CreateFrom(t.Context(), b.operator, rollout.Draft{Minions: apptest.Names("a", "b", "c", "idle"),
		Options: rollout.Options{Canaries: []string{"idle", "retired"}, SoakMinutes: 30, GroupOrder: []int64{deleted}}}, nil)
	apptest.Must(t, err)
	b.awaitStatus(t, id, rollout.Planned)
	soaking := b.apply(t, id)
	if got := b.patchedInOrder(); !slices.Equal(got, []string{"c"}) || *soaking.Options.Canary != 1 || !strings.Contains(soaking.Wait.Text, "soaking") {
		t.Errorf("patched %v, and then: %s", got, soaking.Wait.Text)
	}
}

func TestChoicesThatCannotHoldAreRefusedAndHiddenOnesAreNotShown(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("db-1", "db-2", "web-1")...)
	replicas, primaries, web := b.listGroup(t, "replicas", "db-1"), b.listGroup(t, "primaries", "db-2"), b.listGroup(t, "web", "web-1")
	id := b.plan(t, "db-1", "db-2", "web-1").ID
	for words, options := range map[string]rollout.Options{
		"No minion is called db-3":      {Canaries: []string{"db-3"}},
		"named twice":                   {Canaries: []string{"db-1", "db-1"}},
		"2 canaries are chosen":         {Canaries: []string{"db-1", "db-2"}, Canary: new(1)},
		"db-2 cannot be a canary":       {Canaries: []string{"db-2"}, GroupOrder: []int64{replicas, primaries}},
		"only one place":                {GroupOrder: []int64{web, web}},
		"place 2 of the order does not": {GroupOrder: []int64{web, 999}},
	} {
		b.wantOptionsRefused(t, b.operator, id, options, words)
	}

	scoped := b.Limited(t, "view:minion:web-*", "view:rollout:web-*", "plan:patch:web-*", "apply:patch:web-*")
	own := b.plan(t, "web-1").ID
	b.wantOptionsRefused(t, scoped, own, rollout.Options{Canaries: []string{"db-1"}}, "No minion is called db-1")
	b.wantOptionsRefused(t, scoped, own, rollout.Options{GroupOrder: []int64{replicas}}, "does not exist")
	b.order(t, id, rollout.Options{Canaries: []string{"db-1"}, GroupOrder: []int64{replicas, web}, StartAt: new(b.Now().Add(24 * time.Hour))})
	seen, err := b.Rollouts.Get(t.Context(), scoped, id)
	apptest.Must(t, err)
	if len(seen.Options.Canaries) > 0 || !slices.Equal(seen.Options.GroupOrder, []int64{web}) || seen.OrderedGroup(seen.Hosts[0]) != web {
		t.Errorf("a reader of web-* sees %+v", seen.Options)
	}
}
