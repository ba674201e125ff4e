// Package schedule runs background tasks on River, each on one process at a time.
//
// River keeps periodic schedules in memory and rescues a dead process's jobs only
// after their longest allowed run time. So due times and short, renewed leases
// live in our own table, and River carries each due run to a worker.
package schedule

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule/store"
)

const (
	topic      postgres.Topic = "tasks"
	tick                      = 500 * time.Millisecond
	leaseTime                 = 20 * time.Second
	retryDelay                = 5 * time.Second
	maxWorkers                = 100
	// drainTime is how long running tasks get to finish at shutdown.
	drainTime = 3 * time.Second
)

// Done is what a handler returns when its task need not run again.
const Done time.Duration = -1

// Kind names a sort of task. A task is a kind and a subject, such as a master's name.
type Kind string

// Handler does one run of a task and says how long until the next, or Done.
// After an error, or if its process dies, it is run again.
type Handler func(ctx context.Context, subject string) (next time.Duration, err error)

// Scheduler hands due tasks to their handlers.
type Scheduler struct {
	db       *postgres.DB
	signals  *postgres.Signals
	logger   *slog.Logger
	handlers map[Kind]Handler
	// stopping ends when shutdown begins.
	stopping context.Context
}

// New returns a scheduler that runs nothing until Run is called.
func New(db *postgres.DB, signals *postgres.Signals, logger *slog.Logger) *Scheduler {
	return &Scheduler{db: db, signals: signals, logger: logger, handlers: map[Kind]Handler{}}
}

// Handle sets the handler of a kind. Call it before Run.
func (s *Scheduler) Handle(kind Kind, handler Handler) {
	s.handlers[kind] = handler
}

// HandleLasting is Handle for a task that runs until it is stopped, such as a
// stream. Shutdown cancels it at once instead of waiting for it.
func (s *Scheduler) HandleLasting(kind Kind, handler Handler) {
	s.Handle(kind, func(ctx context.Context, subject string) (time.Duration, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
		return handler(ctx, subject)
	})
}

// Wake makes a task due once conn's transaction commits. If it is running, it runs once more.
func Wake(ctx context.Context, conn postgres.Conn, kind Kind, subject string) error {
	if err := store.New(conn).Wake(ctx, store.WakeParams{Kind: string(kind), Subject: subject}); err != nil {
		return fmt.Errorf("wake %s: %w", kind, err)
	}
	return postgres.Signal(ctx, conn, topic)
}

// Run works until ctx ends, and returns when the running tasks have stopped.
func (s *Scheduler) Run(ctx context.Context) error {
	s.stopping = ctx
	queue, err := s.startQueue(ctx)
	if queue == nil {
		return err
	}
	s.dispatchUntilDone(ctx, queue)

	lasting := context.WithoutCancel(ctx)
	draining, cancel := context.WithTimeout(lasting, drainTime)
	defer cancel()
	if queue.Stop(draining) == nil {
		return nil
	}
	return queue.StopAndCancel(lasting)
}

// startQueue waits for a database that is away. It returns no queue if ctx ends first.
func (s *Scheduler) startQueue(ctx context.Context) (*river.Client[pgx.Tx], error) {
	for failing := false; ; failing = true {
		queue, err := s.newQueue()
		if err != nil {
			return nil, fmt.Errorf("set up the job queue: %w", err)
		}
		if err = queue.Start(context.WithoutCancel(ctx)); err == nil {
			return queue, nil
		}
		if !failing {
			s.logger.Error("cannot start the job queue; will keep trying", "error", err)
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(tick):
		}
	}
}

func (s *Scheduler) newQueue() (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.work))
	return river.NewClient(riverpgxv5.New(s.db.Pool), &river.Config{
		Queues:                      map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}},
		Workers:                     workers,
		MaxAttempts:                 1,
		JobTimeout:                  time.Hour,
		FetchCooldown:               10 * time.Millisecond,
		FetchPollInterval:           tick,
		CompletedJobRetentionPeriod: time.Minute,
		Logger:                      slog.New(warningsOnly{s.logger.Handler()}),
	})
}

func (s *Scheduler) dispatchUntilDone(ctx context.Context, queue *river.Client[pgx.Tx]) {
	woken := s.signals.Subscribe(ctx, topic)
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(s.handlers)) {
		kinds = append(kinds, string(kind))
	}
	for failing := false; ; {
		err := s.dispatch(ctx, queue, kinds)
		if err != nil && !failing && ctx.Err() == nil {
			s.logger.Error("cannot start background tasks; will keep trying", "error", err)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-time.After(tick):
		}
	}
}

func (s *Scheduler) dispatch(ctx context.Context, queue *river.Client[pgx.Tx], kinds []string) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		claimed, err := store.New(tx).Claim(ctx, store.ClaimParams{Kinds: kinds, LeaseTime: leaseTime})
		if err != nil || len(claimed) == 0 {
			return err
		}
		jobs := make([]river.InsertManyParams, len(claimed))
		for i, task := range claimed {
			jobs[i].Args = run{Task: task.Kind, Subject: task.Subject, Lease: task.Lease}
		}
		_, err = queue.InsertManyTx(ctx, tx, jobs)
		return err
	})
}

// warningsOnly keeps River's routine statistics out of the log.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
