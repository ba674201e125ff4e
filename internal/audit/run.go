package audit

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/audit/store"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/postgres"
)

const (
	tick = background.LeaseTime / 4
	// longestLease bounds how long a request that died in a live process looks as if it ran.
	longestLease = time.Hour
	// grace lets a live process that was cut off from the database store the real outcome first.
	grace = 30 * time.Second

	orphanMessage = "The process stopped, or lost the database, before it could record the outcome. This may or may not have happened."
)

// Run vouches for this process's open intents, ends those that nobody will finish,
// and copies records to the log stream if there is one, until ctx ends.
func (l *Log) Run(ctx context.Context, signals *postgres.Signals, logger *slog.Logger) {
	failed := func(err error) {
		logger.Error("the audit log's background work failed; will keep trying", "error", err)
	}
	if l.copyTo != nil {
		defer background.Keep(ctx, logger, func(ctx context.Context) {
			background.Repeat(ctx, tick, signals.Subscribe(ctx, Topic), l.copyNew, failed)
		})()
	}
	background.Repeat(ctx, tick, nil, l.keepLeases, failed)
}

// Abandon gives up on intents whose outcome could not be stored. Unless they have
// one after all, or their job is being followed, they end as Unknown.
func (l *Log) Abandon(intents ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.abandoned = append(l.abandoned, intents...)
}

// keepLeases renews before it ends any, so that after an outage a process does not end its own intents.
func (l *Log) keepLeases(ctx context.Context) error {
	l.mu.Lock()
	abandoned := slices.Clone(l.abandoned)
	l.mu.Unlock()
	queries := store.New(l.db)
	if err := queries.DropLeases(ctx, longestLease); err != nil {
		return fmt.Errorf("drop the leases of finished intents: %w", err)
	}
	if err := queries.DisownLeases(ctx, abandoned); err != nil {
		return fmt.Errorf("give up the leases of abandoned intents: %w", err)
	}
	l.mu.Lock()
	l.abandoned = l.abandoned[len(abandoned):]
	l.mu.Unlock()
	if err := queries.RenewLeases(ctx, store.RenewLeasesParams{Process: l.process, LeaseTime: background.LeaseTime}); err != nil {
		return fmt.Errorf("renew the leases of open intents: %w", err)
	}
	ended, err := queries.FinishOrphans(ctx, store.FinishOrphansParams{Now: l.now(), Grace: grace, Message: orphanMessage})
	if err != nil {
		return fmt.Errorf("end the intents that nobody will finish: %w", err)
	}
	if ended == 0 {
		return nil
	}
	return postgres.Signal(ctx, l.db, Topic)
}
