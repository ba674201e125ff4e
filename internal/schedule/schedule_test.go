package schedule_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/saltern/saltern/internal/app/apptest"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/postgres/pgtest"
	"github.com/saltern/saltern/internal/schedule"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

const kind, ordinary schedule.Kind = "test", "ordinary"

// process runs a scheduler, as one console process would, until the test ends.
func process(t *testing.T, db *postgres.DB, handler schedule.Handler) (stop func()) {
	t.Helper()
	logger := slog.New(slog.DiscardHandler)
	signals := postgres.NewSignals(db, logger)
	scheduler := schedule.New(db, signals, logger)
	scheduler.HandleLasting(kind, handler)
	scheduler.Handle(ordinary, handler)
	stop = background.Keep(t.Context(), logger, signals.Run, scheduler.Run)
	t.Cleanup(stop)
	return stop
}

func awaitNoTasks(t *testing.T, db *postgres.DB) {
	t.Helper()
	apptest.Eventually(t, "the task to be done", func() bool { return apptest.Scalar[int](t, db, "SELECT count(*) FROM tasks") == 0 })
}

func TestWakesDuringARunMergeIntoOneMoreRunOnOneProcess(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	var runs, active atomic.Int32
	proceed := make(chan struct{})
	for range 2 {
		process(t, db, func(context.Context, string) (time.Duration, error) {
			defer active.Add(-1)
			if active.Add(1) > 1 {
				t.Error("two runs overlap")
			}
			runs.Add(1)
			<-proceed
			return schedule.Done, nil
		})
	}
	apptest.Must(t, schedule.Wake(t.Context(), db, kind, "a"))
	apptest.Eventually(t, "the first run", func() bool { return runs.Load() == 1 })
	for range 10 {
		apptest.Must(t, schedule.Wake(t.Context(), db, kind, "a"))
	}
	close(proceed)

	awaitNoTasks(t, db)
	if runs.Load() != 2 {
		t.Errorf("%d runs, want 2", runs.Load())
	}
}

func TestATaskRunsAgainAfterItsDelayAnErrorOrAPanic(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	var runs atomic.Int32
	process(t, db, func(context.Context, string) (time.Duration, error) {
		switch runs.Add(1) {
		case 1:
			return time.Millisecond, nil
		case 2:
			return schedule.Done, errors.New("a passing fault")
		case 3:
			panic("a bug")
		}
		return schedule.Done, nil
	})
	apptest.Must(t, schedule.Wake(t.Context(), db, kind, "a"))

	awaitNoTasks(t, db)
	if runs.Load() != 4 {
		t.Errorf("%d runs, want 4", runs.Load())
	}
}

func TestADeadProcessesTaskIsTakenOverButALiveOnesIsNot(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	_, err := db.Exec(t.Context(), `INSERT INTO tasks VALUES
		('test', 'live', now(), gen_random_uuid(), now() + '1 hour'), ('test', 'dead', NULL, gen_random_uuid(), now())`)
	apptest.Must(t, err)
	process(t, db, func(_ context.Context, subject string) (time.Duration, error) {
		if subject != "dead" {
			t.Errorf("ran the task %q", subject)
		}
		return schedule.Done, nil
	})
	apptest.Eventually(t, "the takeover", func() bool {
		return apptest.Scalar[string](t, db, "SELECT string_agg(subject, ',') FROM tasks") == "live"
	})
}

func TestARunThatLosesItsLeaseIsStopped(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	started, stopped := make(chan struct{}), make(chan struct{})
	process(t, db, func(ctx context.Context, _ string) (time.Duration, error) {
		close(started)
		<-ctx.Done()
		close(stopped)
		return schedule.Done, nil
	})
	apptest.Must(t, schedule.Wake(t.Context(), db, kind, "a"))
	<-started
	_, err := db.Exec(t.Context(), "UPDATE tasks SET lease = gen_random_uuid(), leased_until = now() + '1 hour'")
	apptest.Must(t, err)
	<-stopped
	if tasks := apptest.Scalar[int](t, db, "SELECT count(*) FROM tasks WHERE lease IS NOT NULL"); tasks != 1 {
		t.Error("the new holder's lease was released")
	}
}

func TestOnlyALastingTaskRunsWithoutADeadline(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	limited := map[string]chan bool{"lasting": make(chan bool, 1), "ordinary": make(chan bool, 1)}
	process(t, db, func(ctx context.Context, subject string) (time.Duration, error) {
		_, has := ctx.Deadline()
		limited[subject] <- has
		return schedule.Done, nil
	})
	apptest.Must(t, schedule.Wake(t.Context(), db, kind, "lasting"))
	apptest.Must(t, schedule.Wake(t.Context(), db, ordinary, "ordinary"))
	if lasting, ordinary := <-limited["lasting"], <-limited["ordinary"]; lasting || !ordinary {
		t.Errorf("a lasting task has a deadline: %t; an ordinary one: %t", lasting, ordinary)
	}
}

func TestASecondHandlerOfAKindIsRefused(t *testing.T) {
	t.Parallel()
	scheduler := schedule.New(nil, nil, nil)
	scheduler.Handle(kind, nil)
	if background.Catch(func() error { scheduler.HandleLasting(kind, nil); return nil }) == nil {
		t.Error("the first handler was replaced")
	}
}

func TestABusyProcessLeavesTasksToOthersAndReleasesItsOwnAtShutdown(t *testing.T) {
	t.Parallel()
	db := pgtest.New(t)
	_, err := db.Exec(t.Context(), "INSERT INTO tasks (kind, subject, due_at) SELECT 'ordinary', n::text, now() FROM generate_series(1, 150) n")
	apptest.Must(t, err)
	var runs atomic.Int32
	stop := process(t, db, func(ctx context.Context, _ string) (time.Duration, error) {
		runs.Add(1)
		<-ctx.Done()
		return 0, ctx.Err()
	})
	apptest.Eventually(t, "the process to be full", func() bool { return runs.Load() >= 100 })
	stop()
	if due := apptest.Scalar[int](t, db, "SELECT count(*) FROM tasks WHERE lease IS NULL AND due_at <= now()"); runs.Load() != 100 || due != 150 {
		t.Errorf("%d tasks ran, and %d are due again", runs.Load(), due)
	}
}
