package schedule

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule/store"
)

// run is the River job for one leased run of a task.
type run struct {
	Task    string     `json:"task"`
	Subject string     `json:"subject"`
	Lease   *uuid.UUID `json:"lease"`
}

func (run) Kind() string { return "task" }

func (s *Scheduler) work(ctx context.Context, job *river.Job[run]) error {
	task := job.Args
	handler, known := s.handlers[Kind(task.Task)]
	if !known {
		// Another release claimed it. The lease will run out and offer it again.
		return nil
	}
	if held, err := s.renew(ctx, task); err != nil || !held {
		return err
	}
	leased, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.keepLease(leased, cancel, task)

	next, err := contain(leased, handler, task.Subject)
	switch {
	case err != nil && leased.Err() != nil:
		next = 0
	case err != nil:
		s.logger.Error("a background task failed and will be retried", "task", task.Task, "subject", task.Subject, "error", err)
		next = retryDelay
	}
	return s.release(context.WithoutCancel(ctx), task, next)
}

// contain turns a panic into an error, so that the lease is released and the cause logged.
func contain(ctx context.Context, handler Handler, subject string) (next time.Duration, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler(ctx, subject)
}

// keepLease renews the lease until ctx ends, and stops the run if it cannot.
func (s *Scheduler) keepLease(ctx context.Context, stopRun context.CancelFunc, task run) {
	expired := time.AfterFunc(leaseTime, stopRun)
	defer expired.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(leaseTime / 4):
		}
		held, err := s.renew(ctx, task)
		switch {
		case held:
			expired.Reset(leaseTime)
		case err == nil:
			stopRun()
		}
	}
}

func (s *Scheduler) renew(ctx context.Context, task run) (held bool, err error) {
	rows, err := store.New(s.db).Renew(ctx, store.RenewParams{
		Kind: task.Task, Subject: task.Subject, Lease: task.Lease, LeaseTime: leaseTime})
	return rows == 1, err
}

func (s *Scheduler) release(ctx context.Context, task run, next time.Duration) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		queries := store.New(tx)
		if err := queries.Release(ctx, store.ReleaseParams{
			Kind: task.Task, Subject: task.Subject, Lease: task.Lease, Again: next != Done, After: next}); err != nil {
			return err
		}
		if err := queries.DeleteIfDone(ctx, store.DeleteIfDoneParams{Kind: task.Task, Subject: task.Subject}); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, topic)
	})
}
