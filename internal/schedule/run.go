package schedule

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule/store"
)

const (
	tick       = 500 * time.Millisecond
	retryDelay = 5 * time.Second
	maxRunning = 100
	// drainTime is how long running tasks get to finish at shutdown.
	drainTime = 3 * time.Second
	// longestRun stops a task that is stuck, which would otherwise keep its lease for ever.
	longestRun = time.Hour
)

// Run works until ctx ends, and returns when the running tasks have stopped.
func (s *Scheduler) Run(ctx context.Context) {
	draining, cancel := background.Outlast(ctx, drainTime)
	defer cancel()
	var kinds []string
	for kind := range s.handlers {
		kinds = append(kinds, string(kind))
	}
	var runs background.Group
	slots := make(chan struct{}, maxRunning)
	background.Repeat(ctx, tick, s.signals.Subscribe(ctx, topic), func(context.Context) error {
		// A claim that shutdown cut off could still commit, and its tasks would wait for their leases to end.
		claimed, err := store.New(s.db).Claim(draining, store.ClaimParams{Kinds: kinds, LeaseTime: background.LeaseTime, Most: int32(maxRunning - len(slots))})
		for _, task := range claimed {
			slots <- struct{}{}
			runs.Go(func() error {
				defer func() { <-slots }()
				if err := s.run(ctx, draining, task); err != nil {
					s.logger.Warn("a background task will run again when its lease ends", "task", task.Kind, "subject", task.Subject, "error", err)
				}
				return nil
			})
		}
		return err
	}, func(err error) { s.logger.Error("cannot start background tasks; will keep trying", "error", err) })
	if err := runs.Wait(); err != nil {
		s.logger.Error("the scheduler met a bug in Saltern", "error", err)
	}
}

// run does a task under its lease. A lasting task stops when ctx ends, and any other when draining does.
func (s *Scheduler) run(ctx, draining context.Context, task store.ClaimRow) error {
	handler := s.handlers[Kind(task.Kind)]
	if !handler.lasting {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(draining, longestRun)
		defer cancel()
	}
	ctx, stop := background.KeepLease(ctx, s.logger, func(ctx context.Context) (bool, error) {
		rows, err := store.New(s.db).Renew(ctx, store.RenewParams{Kind: task.Kind, Subject: task.Subject, Lease: task.Lease, LeaseTime: background.LeaseTime})
		return rows == 1, err
	})
	defer stop()

	var next time.Duration
	err := background.Catch(func() (err error) {
		next, err = handler.run(ctx, task.Subject)
		return err
	})
	switch _, panicked := errors.AsType[*background.Panic](err); {
	case err == nil:
	case errors.Is(ctx.Err(), context.Canceled) && !panicked:
		next = 0
	default:
		s.logger.Error("a background task failed and will be retried", "task", task.Kind, "subject", task.Subject, "error", err)
		next = retryDelay
	}
	return s.release(context.WithoutCancel(ctx), task, next)
}

func (s *Scheduler) release(ctx context.Context, task store.ClaimRow, next time.Duration) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.Release(ctx, store.ReleaseParams{
			Kind: task.Kind, Subject: task.Subject, Lease: task.Lease, Again: next != Done, After: next}); err != nil {
			return err
		}
		if err := queries.DeleteIfDone(ctx, store.DeleteIfDoneParams{Kind: task.Kind, Subject: task.Subject}); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, topic)
	})
}
