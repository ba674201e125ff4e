package compliance_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
)

func TestAReaderMayLeaveWhileAnotherIsStuckOnTheDatabase(t *testing.T) {
	t.Parallel()
	for name, blocker := range map[string]string{
		"reading the standings": "LOCK TABLE minions",
		"judging":               "SELECT pg_advisory_xact_lock(hashtext('saltern.compliance'))",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := apptest.Polled(t, apptest.Options{Minions: apptest.Hosts("a")})
			admin := env.User(t, permit.Admin)
			if name != "judging" {
				apptest.Must(t, env.Compliance.JudgeQueued(t.Context()))
			}
			tx, err := env.DB.Begin(t.Context())
			apptest.Must(t, err)
			defer func() { _ = tx.Rollback(context.Background()) }()
			_, err = tx.Exec(t.Context(), blocker)
			apptest.Must(t, err)
			count := func(ctx context.Context) <-chan error {
				return background.Start(func() error {
					_, _, err := env.Compliance.Count(ctx, admin, compliance.Filter{})
					return err
				})
			}

			patient := count(t.Context())
			apptest.Eventually(t, "the first reader to be stuck", func() bool {
				return apptest.Scalar[bool](t, env.DB, "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')")
			})
			briefly, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			impatient := count(briefly)
			apptest.Eventually(t, "the second reader to leave", func() bool { return len(impatient) > 0 })
			if err := <-impatient; !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v, want the reader's own deadline", err)
			}
			apptest.Must(t, tx.Rollback(t.Context()))
			apptest.Must(t, <-patient)
		})
	}
}

func TestAPageWaitsOnlyForWhatChangedBeforeItsRequest(t *testing.T) {
	w := start(t, host("web"))
	summarise := func(ctx context.Context) error {
		_, err := w.Compliance.Summary(ctx, w.admin, compliance.Filter{}, compliance.ByOS)
		return err
	}
	page, cancel := context.WithTimeout(index.ReadingOnly(t.Context()), time.Minute)
	defer cancel()
	w.must(summarise(page))

	tx, err := w.DB.Begin(t.Context())
	w.must(err)
	defer func() { w.must(tx.Rollback(t.Context())) }()
	_, err = tx.Exec(t.Context(), "SELECT pg_advisory_xact_lock(hashtext('saltern.compliance'))")
	w.must(err)
	_, err = w.DB.Exec(t.Context(), "INSERT INTO compliance_queue SELECT ref FROM minions")
	w.must(err)
	w.must(summarise(page))

	next, cancel := context.WithTimeout(index.ReadingOnly(t.Context()), 200*time.Millisecond)
	defer cancel()
	if summarise(next) == nil {
		t.Error("the next page did not wait for the change to be judged")
	}
}

func TestAMinionThatIsQueuedOftenCrowdsNoOtherOutOfItsBatch(t *testing.T) {
	t.Parallel()
	env := apptest.Polled(t, apptest.Options{Minions: apptest.Hosts("a", "b")})
	_, err := env.DB.Exec(t.Context(), "INSERT INTO compliance_queue SELECT ref FROM minions, generate_series(1, 300)")
	apptest.Must(t, err)
	// An edit judges one batch.
	_, err = env.Compliance.SavePolicy(t.Context(), env.User(t, permit.Admin), compliance.Policy{ID: 1, Name: "Default", Limits: testLimits()})
	apptest.Must(t, err)
	equal(t, "minions still queued", apptest.Scalar[int](t, env.DB, "SELECT count(DISTINCT minion_ref) FROM compliance_queue"), 0)
}
