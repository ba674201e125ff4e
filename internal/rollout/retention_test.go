package rollout_test

import (
	"slices"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

// keptAfter prunes some days after a time, and lists the rollouts that are left, oldest first.
func (b bench) keptAfter(t *testing.T, since time.Time, days int) []int64 {
	t.Helper()
	b.JumpTo(t, since.AddDate(0, 0, days))
	apptest.Must(t, b.Rollouts.Prune(t.Context()))
	kept, err := b.Rollouts.List(t.Context(), b.operator, rollout.Query{})
	apptest.Must(t, err)
	slices.Reverse(kept)
	return slicex.Map(kept, func(summary rollout.Summary) int64 { return summary.ID })
}

func wantKept(t *testing.T, when string, got []int64, want ...int64) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s the rollouts are %v, want %v", when, got, want)
	}
}

func TestRolloutsAreKeptAsLongAsTheRecordAndAtLeast400Days(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Host("a"), halfConfigured("b", true))
	b.AwaitScans(t)
	retain := func(days int) {
		apptest.Must(t, b.Compliance.SaveSettings(t.Context(), b.User(t, "admin"), compliance.Settings{RetentionDays: days, TimeZone: "UTC"}))
	}
	patched, failed := b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "a"), b.carriedOut(t, rollout.Scope{Repair: true}, rollout.Options{}, "b")
	apptest.Eventually(t, "the log to be stored", func() bool { return apptest.Scalar[int](t, b.DB, "SELECT count(*) FROM rollout_logs") == 1 })
	ended := b.Now()

	retain(30)
	wantKept(t, "after 400 days", b.keptAfter(t, ended, 400), patched.ID, failed.ID)
	retain(500)
	wantKept(t, "within a longer record", b.keptAfter(t, ended, 500), patched.ID, failed.ID)
	if whole := b.atRest(t, patched.ID); !slices.Equal(whole.Hosts[0].Result, patched.Hosts[0].Result) || len(whole.Events) != len(patched.Events) {
		t.Errorf("what is kept is not whole: %+v", whole)
	}
	wantKept(t, "past it", b.keptAfter(t, ended, 503))
	left := apptest.Scalar[[]int](t, b.DB, `SELECT ARRAY[(SELECT count(*) FROM rollout_minions), (SELECT count(*) FROM rollout_jobs), (SELECT count(*) FROM rollout_events),
		(SELECT count(*) FROM rollout_logs), (SELECT count(*) FROM audit_log WHERE action = 'rollout.prune')]`)
	if want := []int{0, 0, 0, 0, 2}; !slices.Equal(left, want) {
		t.Errorf("minions, jobs, events, logs and audit records number %v, want %v", left, want)
	}
}

func TestAnOldRolloutIsKeptWhileAnythingNeedsIt(t *testing.T) {
	t.Parallel()
	b := start(t, apptest.Hosts("held", "undone", "unconfirmed", "unsettled")...)
	b.AwaitScans(t)
	held, undone := b.carriedOut(t, holdOf(nil, "openssl"), rollout.Options{}, "held").ID, b.carriedOut(t, rollout.Scope{}, rollout.Options{}, "undone").ID
	unconfirmed := b.plan(t, "unconfirmed").ID
	unsettled := b.carriedOut(t, rollout.Scope{}, rollout.Options{HealthHook: "missing"}, "unsettled").ID
	began := b.Now()

	b.JumpTo(t, began.AddDate(0, 0, 100))
	back, err := b.Rollouts.GoBack(t.Context(), b.operator, undone, nil, nil, nil)
	apptest.Must(t, err)
	if plan := b.atRest(t, back); plan.Status == rollout.Planned {
		b.apply(t, back)
	}
	wantKept(t, "while its follow-up is young", b.keptAfter(t, began, 450), held, undone, unconfirmed, unsettled, back)
	wantKept(t, "once that is old too", b.keptAfter(t, began, 550), held, unconfirmed, unsettled)
}
