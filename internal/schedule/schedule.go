// Package schedule runs background tasks, each on one process at a time. A task is
// a row with a due time, which a process claims under a lease.
package schedule

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/schedule/store"
)

const topic postgres.Topic = "tasks"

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
	handlers map[Kind]handler
}

type handler struct {
	run     Handler
	lasting bool
}

// New returns a scheduler that runs nothing until Run is called.
func New(db *postgres.DB, signals *postgres.Signals, logger *slog.Logger) *Scheduler {
	return &Scheduler{db: db, signals: signals, logger: logger, handlers: map[Kind]handler{}}
}

// Handle sets the handler of a kind. Call it before Run, and once for each kind: a second call panics.
func (s *Scheduler) Handle(kind Kind, run Handler) {
	s.add(kind, handler{run: run})
}

// HandleLasting is Handle for a task that runs until it is stopped, such as a
// stream. It has no time limit, and shutdown cancels it at once instead of waiting for it.
func (s *Scheduler) HandleLasting(kind Kind, run Handler) {
	s.add(kind, handler{run: run, lasting: true})
}

func (s *Scheduler) add(kind Kind, added handler) {
	if _, taken := s.handlers[kind]; taken {
		panic("schedule: two handlers for " + kind)
	}
	s.handlers[kind] = added
}

// Wake makes a task due once conn's transaction commits. If it is running, it runs once more.
func Wake(ctx context.Context, conn postgres.Conn, kind Kind, subject string) error {
	return WakeWithin(ctx, conn, kind, subject, 0)
}

// WakeWithin is Wake for a task that may wait a little, so that a burst of wakes makes one run.
func WakeWithin(ctx context.Context, conn postgres.Conn, kind Kind, subject string, delay time.Duration) error {
	if err := store.New(conn).Wake(ctx, store.WakeParams{Kind: string(kind), Subject: subject, After: delay}); err != nil {
		return fmt.Errorf("wake %s: %w", kind, err)
	}
	return postgres.Signal(ctx, conn, topic)
}

// Ensure is Wake for a task that may be waiting for its time or running already. Such a task is left as it is.
func Ensure(ctx context.Context, conn postgres.Conn, kind Kind, subject string) error {
	if err := store.New(conn).Ensure(ctx, store.EnsureParams{Kind: string(kind), Subject: subject}); err != nil {
		return fmt.Errorf("schedule %s: %w", kind, err)
	}
	return postgres.Signal(ctx, conn, topic)
}
