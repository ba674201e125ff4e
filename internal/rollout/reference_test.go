package rollout_test

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/changecheck/changechecktest"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
)

// checkChanges has every rollout ask a desk, at which the bench's change is approved.
func (b bench) checkChanges(t *testing.T) *changechecktest.Desk {
	t.Helper()
	desk := changechecktest.NewDesk(t)
	desk.Set(confirmed.ChangeReference, "Approved")
	apptest.Must(t, b.Changes.Set(t.Context(), b.User(t, permit.Admin), desk.Draft()))
	return desk
}

func TestTheReferenceNeedsAYesAtTheConfirmationAndAtTheStart(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("a", "b")...)
	desk, id := b.checkChanges(t), b.plan(t, "a", "b").ID
	if err := b.Rollouts.Confirm(t.Context(), b.User(t, "viewer"), id, confirmed); err == nil || desk.Calls.Load() > 0 {
		t.Fatalf("someone who may not confirm got %v, and caused %d calls", err, desk.Calls.Load())
	}
	desk.Set("CHG-1", "Draft")
	err := b.Rollouts.Confirm(t.Context(), b.operator, id, confirmed)
	if !slices.Equal(guardsOf(err), []salt.Guard{rollout.GuardChangeCheck}) || !strings.Contains(err.Error(), `is "Draft", not Approved`) {
		t.Fatalf("a draft change got %v", err)
	}

	desk.Set("CHG-1", "Approved")
	b.order(t, id, rollout.Options{WaveSize: 1})
	b.awaitStatus(t, id, rollout.Succeeded)
	checks := slices.DeleteFunc(b.trail(t, id), func(entry audit.Entry) bool { return entry.Name != "rollout.check_reference" })
	if desk.Calls.Load() != 3 || len(checks) != 1 {
		t.Errorf("it made %d calls and audited %d starts, want one for each confirmation and one for the start", desk.Calls.Load(), len(checks))
	}
}

func TestAChangeThatIsWithdrawnWhileTheRolloutWaitsPausesIt(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(*testing.T, bench, int64) (end func()){
		"for approval": func(t *testing.T, b bench, id int64) func() {
			t.Helper()
			apptest.Must(t, b.Rollouts.SetPolicy(t.Context(), b.User(t, permit.Admin), rollout.Policy{Approval: rollout.ApproveAlways}))
			return b.awaitingApproval(t, id, rollout.Options{})
		},
		"for a second opening": func(t *testing.T, b bench, id int64) func() {
			t.Helper()
			b.freeze(t, b.Now().Add(6*time.Hour), "b")
			b.order(t, id, rollout.Options{})
			b.awaitStatus(t, id, rollout.Scheduled)
			return func() { b.Advance(7 * time.Hour) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := start(t, apptest.Hosts("a", "b")...)
			desk, id := b.checkChanges(t), b.plan(t, "a", "b").ID
			end := wait(t, b, id)
			desk.Set("CHG-1", "Cancelled")
			end()
			if paused := b.awaitStatus(t, id, rollout.Paused); !strings.Contains(paused.Wait.Text, `"Cancelled"`) || b.realRuns("b") > 0 {
				t.Fatalf("it paused with %q, after %d runs", paused.Wait.Text, b.realRuns("b"))
			}
			apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, id))
			if b.awaitStatus(t, id, rollout.Paused); b.realRuns("b") > 0 {
				t.Fatal("resuming went round the check")
			}
			desk.Set("CHG-1", "Approved")
			apptest.Must(t, b.Rollouts.Resume(t.Context(), b.operator, id))
			b.awaitStatus(t, id, rollout.Succeeded)
		})
	}
}

func TestNoAnswerAtTheStartIsAskedAgainAndThenIsNo(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	desk, id := b.checkChanges(t), b.plan(t, "a").ID
	desk.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := desk.Calls.Load() > 1
		if down {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	b.order(t, id, rollout.Options{})
	if paused := b.awaitStatus(t, id, rollout.Paused); !strings.Contains(paused.Wait.Text, "503") || desk.Calls.Load() != 4 || b.realRuns("a") > 0 {
		t.Errorf("it paused with %q, after %d calls and %d runs", paused.Wait.Text, desk.Calls.Load(), b.realRuns("a"))
	}
}

func TestARolloutCanBeCancelledWhileItsReferenceIsBeingChecked(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"))
	desk, id := b.checkChanges(t), b.plan(t, "a").ID
	cancelled := make(chan struct{})
	answer := sync.OnceFunc(func() { close(cancelled) })
	defer answer()
	desk.Intercept(func(http.ResponseWriter, *http.Request) bool {
		if desk.Calls.Load() > 1 {
			<-cancelled
		}
		return false
	})
	b.order(t, id, rollout.Options{})
	apptest.Eventually(t, "the call at the start", func() bool { return desk.Calls.Load() > 1 })
	// It takes the rollout's lock, and that of all admissions.
	apptest.Must(t, b.Rollouts.Cancel(t.Context(), b.operator, id))
	answer()
	apptest.Eventually(t, "the check to end", func() bool {
		return apptest.Scalar[bool](t, b.DB, "SELECT NOT EXISTS (SELECT FROM tasks WHERE kind = 'rollout.reference')")
	})
	if wantStatuses(t, b.awaitStatus(t, id, rollout.Cancelled), rollout.Cancelled, rollout.HostSkipped); b.realRuns("a") > 0 {
		t.Error("the late yes started it")
	}
}
