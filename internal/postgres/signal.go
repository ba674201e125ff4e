package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/background"
)

const (
	signalChannel = "saltern_changed"
	relistenDelay = time.Second
)

// Topic names a kind of data. A signal says only that it changed, so it can be
// passed to any user without leaking what they may not view.
type Topic string

// Signal tells every process that topic changed, once conn's transaction commits.
func Signal(ctx context.Context, conn Conn, topic Topic) error {
	if _, err := conn.Exec(ctx, "SELECT pg_notify($1, $2)", signalChannel, string(topic)); err != nil {
		return fmt.Errorf("signal %s: %w", topic, err)
	}
	return nil
}

// Signals hands the database's change signals to subscribers in this process.
type Signals struct {
	// Mark is what RunningMarks reports for this process. Set it before Run.
	Mark int32

	db     *DB
	logger *slog.Logger

	mu          sync.Mutex
	subscribers map[chan struct{}][]Topic
}

// NewSignals returns a hub that delivers nothing until Run is called.
func NewSignals(db *DB, logger *slog.Logger) *Signals {
	return &Signals{db: db, logger: logger, subscribers: map[chan struct{}][]Topic{}}
}

// Subscribe returns a channel that receives after any of topics changes, until
// ctx ends. Signals that arrive while the subscriber is busy merge into one.
func (s *Signals) Subscribe(ctx context.Context, topics ...Topic) <-chan struct{} {
	changed := make(chan struct{}, 1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[changed] = topics
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.subscribers, changed)
	})
	return changed
}

// Run listens until ctx ends, reconnecting whenever the connection is lost.
func (s *Signals) Run(ctx context.Context) {
	for {
		err := s.listen(ctx)
		if !background.Sleep(ctx, relistenDelay) {
			return
		}
		s.logger.Warn("lost the database's change signals; reconnecting", "error", err)
	}
}

func (s *Signals) listen(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, s.db.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()
	if err := announce(ctx, conn, s.Mark); err != nil {
		return err
	}
	if _, err := conn.Exec(ctx, "LISTEN "+signalChannel); err != nil {
		return err
	}
	// Anything may have changed while nobody was listening.
	s.deliver(func([]Topic) bool { return true })
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		s.deliver(func(topics []Topic) bool { return slices.Contains(topics, Topic(notification.Payload)) })
	}
}

func (s *Signals) deliver(wanted func([]Topic) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for changed, topics := range s.subscribers {
		if !wanted(topics) {
			continue
		}
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
