package rollout_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app"
	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/saltsim"
)

// refuse checks that a confirmation is refused by exactly these guards, is audited, and sends no state run.
func (b bench) refuse(t *testing.T, id int64, confirmation rollout.Confirmation, kind fault.Kind, guards ...salt.Guard) {
	t.Helper()
	before := len(b.Sim.StateRuns())
	err := b.Rollouts.Confirm(t.Context(), b.operator, id, confirmation)
	slices.Sort(guards)
	if got := guardsOf(err); !fault.Is(err, kind) || !slices.Equal(got, guards) {
		t.Fatalf("refused by %v (%v), want %v with status %d", got, err, guards, kind)
	}
	if queued := apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM rollout_minions WHERE rollout_id = $1 AND wave IS NOT NULL AND started_at IS NULL", id); queued > 0 {
		t.Errorf("%d minions were queued", queued)
	}
	if sent := len(b.Sim.StateRuns()) - before; sent != 0 {
		t.Errorf("%d state runs were sent", sent)
	}
	trail := b.trail(t, id)
	if last := trail[len(trail)-1]; last.Name != "rollout.confirm" || last.Result != "refused" {
		t.Errorf("the last audit entry is %s %s, want a refused confirmation", last.Name, last.Result)
	}
}

func TestGuardsOnTheRequestSendNothing(t *testing.T) {
	t.Parallel()
	var ids []string
	for i := range 9 {
		ids = append(ids, fmt.Sprintf("web-%d", i))
	}
	b := start(t, apptest.Hosts(ids...)...)
	id := b.plan(t, ids...).ID

	b.refuse(t, id, rollout.Confirmation{ChangeReference: "CHG-1", AllowMany: true}, fault.Invalid, salt.GuardConfirm)
	for _, reference := range []string{"", " \t", "\u200b", "two\nlines", "nul\x00", strings.Repeat("x", 201)} {
		b.refuse(t, id, rollout.Confirmation{ChangeReference: reference, Confirmed: true, AllowMany: true}, fault.Invalid, salt.GuardChangeReference)
	}
	b.refuse(t, id, confirmed, fault.Invalid, salt.GuardBatchSize)
	b.refuse(t, id, rollout.Confirmation{}, fault.Invalid, salt.GuardConfirm, salt.GuardChangeReference, salt.GuardBatchSize)

	// Eight need no override, and the refusals have not used the pass up.
	apptest.Must(t, b.Rollouts.Drop(t.Context(), b.operator, id, fleet.Name{ID: "web-8"}))
	if got := b.apply(t, id); got.Status != rollout.Succeeded || b.realRuns("web-0") != 1 || b.realRuns("web-8") != 0 {
		t.Errorf("the rollout is %s, with %d runs on a kept minion and %d on the dropped one", got.Status, b.realRuns("web-0"), b.realRuns("web-8"))
	}
}

func TestGuardsOnTheMinionSendNothing(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a b", "busy", "dead", "excluding", "failing", "held", "rekeyed", "shared", "slow", "twice")...)

	t.Run("an id that is not exact", func(t *testing.T) {
		planned := b.plan(t, "a b")
		if len(b.Sim.StateRuns()) != 0 || !strings.Contains(planned.Hosts[0].Message(), "whitespace") {
			t.Errorf("state runs %v, message %q", b.Sim.StateRuns(), planned.Hosts[0].Message())
		}
		b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardExactIDs, salt.GuardDryRun)
	})
	t.Run("a dry run that has not finished", func(t *testing.T) {
		b.Sim.Hold("slow")
		defer b.Sim.Release("slow")
		id := b.create(t, rollout.Scope{}, "slow")
		apptest.Eventually(t, "the dry run to start", func() bool { return len(b.Sim.Running("slow")) > 0 })
		b.refuse(t, id, confirmed, fault.Conflict, salt.GuardDryRun)
	})
	t.Run("a pass voided by a later failed dry run", func(t *testing.T) {
		first := b.plan(t, "failing")
		b.Sim.Update("failing", func(m *saltsim.Minion) { m.RefreshFails = true })
		second := b.plan(t, "failing")
		b.refuse(t, second.ID, confirmed, fault.Conflict, salt.GuardDryRun)
		b.refuse(t, first.ID, confirmed, fault.Conflict, salt.GuardDryRun)
	})
	t.Run("a pass used up by its own apply or another's", func(t *testing.T) {
		first, second := b.plan(t, "twice"), b.plan(t, "twice")
		wantStatuses(t, b.apply(t, first.ID), rollout.Succeeded, rollout.HostSucceeded)
		b.refuse(t, first.ID, confirmed, fault.Conflict, salt.GuardDryRun)
		b.refuse(t, second.ID, confirmed, fault.Conflict, salt.GuardDryRun)
	})
	t.Run("another rollout's lock", func(t *testing.T) {
		first, second := b.plan(t, "shared"), b.plan(t, "shared")
		b.Sim.HoldApplies("shared")
		defer b.Sim.Release("shared")
		apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, first.ID, confirmed))
		apptest.Eventually(t, "the apply to start", func() bool { return len(b.Sim.Running("shared")) > 0 })
		b.refuse(t, second.ID, confirmed, fault.Conflict, salt.GuardDryRun, salt.GuardIdle)
		wantStatuses(t, b.plan(t, "shared"), rollout.Failed, rollout.HostPlanFailed)
	})
	t.Run("a state run started outside the console", func(t *testing.T) {
		planned := b.plan(t, "busy")
		b.Sim.Override("busy", "saltutil.running", saltsim.Return{Value: []any{map[string]any{"jid": "20260101000000000000", "fun": "state.apply", "arg": []any{"patch.apply"}}}})
		b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardIdle)
	})
	t.Run("a minion that cannot be asked", func(t *testing.T) {
		planned := b.plan(t, "dead")
		b.Sim.SetBehaviour("dead", saltsim.Dead)
		b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardIdle)
	})
	t.Run("an exclusion added since the dry run", func(t *testing.T) {
		planned := b.plan(t, "excluding")
		b.exclude(t, "excluding", "linux-*")
		b.refuse(t, planned.ID, confirmed, fault.Conflict, rollout.GuardExclusion)

		wantStatuses(t, b.apply(t, b.plan(t, "excluding").ID), rollout.Succeeded, rollout.HostSucceeded)
		if openssl, kernel := b.installed("excluding", "openssl"), b.installed("excluding", "linux-image"); openssl != "3.0.2" || kernel != "6.1.1" {
			t.Errorf("openssl is %s and the excluded kernel %s", openssl, kernel)
		}
	})
	t.Run("another machine behind the id", func(t *testing.T) {
		planned := b.plan(t, "rekeyed")
		b.Sim.ReplaceKey("rekeyed")
		b.refuse(t, planned.ID, confirmed, fault.Conflict, rollout.GuardKey)
	})
	t.Run("a master that cannot be asked, and then a dry run that is too old", func(t *testing.T) {
		planned := b.plan(t, "held")
		b.Sim.StopAPI()
		b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardIdle)
		apptest.Must(t, b.Sim.StartAPI())
		b.Advance(61 * time.Minute)
		b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardDryRun)
	})
}

func TestAReadOnlyConsoleNeitherPlansNorApplies(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Stop()

	config := b.Masters[salt.DefaultMaster].Config()
	config.ReadOnly = true
	master, err := salt.NewMaster(config)
	apptest.Must(t, err)
	b.Console, err = app.New(t.Context(), app.Options{DB: b.DB, Masters: salt.Masters{salt.DefaultMaster: master}, Logger: b.Logger, Now: b.Now})
	apptest.Must(t, err)

	b.refuse(t, planned.ID, confirmed, fault.Conflict, salt.GuardReadOnly)
	if _, err := b.Rollouts.Create(t.Context(), b.operator, apptest.Names("web-01"), rollout.Scope{}); fault.From(err).Code != "read_only" {
		t.Errorf("creating a rollout gave %v, want read_only", err)
	}
}

func TestTwentySimultaneousConfirmationsSendOneApply(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	consoles := []*app.Console{b.Console, b.Replica(t)}
	plans := []int64{b.plan(t, "web-01").ID, b.plan(t, "web-01").ID}

	errs := make([]error, 20)
	var clicks sync.WaitGroup
	for i := range errs {
		clicks.Go(func() { errs[i] = consoles[i%2].Rollouts.Confirm(t.Context(), b.operator, plans[i/10], confirmed) })
	}
	clicks.Wait()
	for _, id := range plans {
		b.atRest(t, id)
	}

	refusals := slices.DeleteFunc(slices.Clone(errs), func(err error) bool { return !fault.Is(err, fault.Conflict) })
	if len(refusals) != 19 || !slices.Contains(errs, nil) || b.realRuns("web-01") != 1 {
		t.Errorf("%d refusals and %d applies, want 19 and 1: %v", len(refusals), b.realRuns("web-01"), errs)
	}
}

func TestGuardsAreCheckedAgainAtTheMomentOfSending(t *testing.T) {
	t.Parallel()
	cases := map[string]func(b bench, id string){
		"key_changed":     func(b bench, id string) { b.Sim.ReplaceKey(id) },
		"Could not check": func(b bench, id string) { b.Sim.SetBehaviour(id, saltsim.Dead) },
		"in progress": func(b bench, id string) {
			b.Sim.Update(id, func(m *saltsim.Minion) {
				m.Runs = []saltsim.Run{{ID: "other", Kind: "apply", State: "running", Started: b.Now()}}
			})
		},
		"Plan outdated": func(b bench, id string) {
			b.Sim.Reboot(id)
			b.withdrawAll(id)
		},
	}
	idOf := func(reason string) string { return "host-" + strings.ReplaceAll(reason, " ", "-") }
	var ids []string
	for reason := range cases {
		ids = append(ids, idOf(reason))
	}
	b := start(t, apptest.Hosts(ids...)...)
	planned := b.plan(t, ids...)
	b.Stop()
	b.order(t, planned.ID, rollout.Options{FailureBudget: new(len(ids))})
	for reason, change := range cases {
		change(b, idOf(reason))
	}
	b.Replica(t)

	hosts := b.awaitStatus(t, planned.ID, rollout.Failed).Hosts
	for reason := range cases {
		host := hosts[slices.IndexFunc(hosts, func(host rollout.Host) bool { return host.ID == idOf(reason) })]
		if said := strings.ReplaceAll(host.Message(), host.ID, ""); host.Status != rollout.HostSkipped || !strings.Contains(said, reason) || b.realRuns(host.ID) != 0 {
			t.Errorf("%s is %s after %d applies: %q", host.ID, host.Status, b.realRuns(host.ID), host.Message())
		}
	}
}

func TestARolloutPausesWhenItsOwnerLosesTheRightOrSaltStaysAway(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	b.Stop()
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))
	b.exec(t, "UPDATE users SET disabled = true WHERE username = 'operator'")
	b.Replica(t)

	paused := b.awaitStatus(t, planned.ID, rollout.Paused)
	wantStatuses(t, paused, rollout.Paused, rollout.HostWaiting)
	if !strings.Contains(paused.Wait.Text, "operator, is disabled") {
		t.Errorf("paused because %q", paused.Wait.Text)
	}

	admin := b.User(t, "admin")
	b.Sim.StopAPI()
	apptest.Must(t, b.Rollouts.Resume(t.Context(), admin, planned.ID))
	wantStatuses(t, b.awaitStatus(t, planned.ID, rollout.Paused), rollout.Paused, rollout.HostWaiting)
	if b.realRuns("web-01") != 0 {
		t.Fatal("an apply was sent")
	}

	apptest.Must(t, b.Sim.StartAPI())
	apptest.Must(t, b.Rollouts.Resume(t.Context(), admin, planned.ID))
	b.awaitStatus(t, planned.ID, rollout.Succeeded)
}

func TestNoApplyIsSentWithoutItsAuditIntent(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("web-01"))
	planned := b.plan(t, "web-01")
	_, err := b.DB.Exec(t.Context(), "ALTER TABLE audit_log ADD CONSTRAINT full_disk CHECK (action <> 'patch.apply')")
	apptest.Must(t, err)
	apptest.Must(t, b.Rollouts.Confirm(t.Context(), b.operator, planned.ID, confirmed))

	// The confirmation looks once, and so does each attempt to send.
	apptest.Eventually(t, "a second attempt", func() bool { return len(b.Sim.Calls("saltutil.running")) >= 3 })
	if b.realRuns("web-01") != 0 {
		t.Error("an apply was sent that the audit log does not hold")
	}
}

func TestActingNeedsTheRightOnEveryMinion(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("db-01", "web-01")...)
	both, hidden := b.plan(t, "db-01", "web-01"), b.plan(t, "db-01")
	scoped := b.Limited(t, "view:minion:web-*", "view:rollout:*", "plan:patch:*", "apply:patch:*")
	ctx := t.Context()

	_, createHidden := b.Rollouts.Create(ctx, scoped, apptest.Names("db-01"), rollout.Scope{})
	_, createAsViewer := b.Rollouts.Create(ctx, b.User(t, "viewer"), apptest.Names("web-01"), rollout.Scope{})
	_, getHidden := b.Rollouts.Get(ctx, scoped, hidden.ID)
	for name, check := range map[string]struct {
		err  error
		want fault.Kind
	}{
		"plan a hidden minion":   {createHidden, fault.Invalid},
		"plan as a viewer":       {createAsViewer, fault.Forbidden},
		"read a hidden rollout":  {getHidden, fault.NotFound},
		"apply a hidden rollout": {b.Rollouts.Confirm(ctx, scoped, hidden.ID, confirmed), fault.NotFound},
		"apply a mixed rollout":  {b.Rollouts.Confirm(ctx, scoped, both.ID, confirmed), fault.Forbidden},
		"cancel a mixed rollout": {b.Rollouts.Cancel(ctx, scoped, both.ID), fault.Forbidden},
		"apply as an approver":   {b.Rollouts.Confirm(ctx, b.User(t, "approver"), both.ID, confirmed), fault.Forbidden},
	} {
		if !fault.Is(check.err, check.want) {
			t.Errorf("%s: %v, want status %d", name, check.err, check.want)
		}
	}
	listed, err := b.Rollouts.List(ctx, scoped, rollout.Query{})
	apptest.Must(t, err)
	if len(listed) != 1 || listed[0].Total != 1 || !slices.Equal(listed[0].Sample, []string{"web-01"}) {
		t.Errorf("the scoped user lists %+v, want one rollout with only web-01", listed)
	}
	if b.realRuns("web-01")+b.realRuns("db-01") != 0 {
		t.Error("an apply was sent")
	}
}
