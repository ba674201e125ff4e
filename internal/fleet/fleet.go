// Package fleet keeps the snapshot of every minion, which package poller fills, and searches it.
package fleet

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet/store"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

// The topics signalled when the snapshot changes.
const (
	TopicMinions postgres.Topic = "minions"
	TopicKeys    postgres.Topic = "keys"
	TopicPollers postgres.Topic = "pollers"
	// TopicHealth is signalled when a poller starts or stops failing.
	TopicHealth postgres.Topic = "health"
)

// Service reads and maintains the snapshot.
type Service struct {
	db      *postgres.DB
	masters salt.Masters
	audit   *audit.Log
	logger  *slog.Logger
	now     func() time.Time

	followers []schedule.Kind

	sources Sources
	index   *index.Index[minionIndex]
}

// NewService returns the service.
func NewService(db *postgres.DB, masters salt.Masters, log *audit.Log, logger *slog.Logger, now func() time.Time, sources Sources) *Service {
	s := &Service{db: db, masters: masters, audit: log, logger: logger, now: now, sources: sources}
	s.index = index.New(db, s.updateIndex, changedMinion, changedGrains, changedPollers, changedGroups, changedMembers, ChangedUpdates, ChangedExposure)
	return s
}

// AfterChange has a task woken, with the master's name, whenever keys, presence
// or grains change the snapshot. Call it before the pollers start.
func (s *Service) AfterChange(kind schedule.Kind) {
	s.followers = append(s.followers, kind)
}

// changeMinions runs a transaction that writes many of a master's minions.
// Such writers take turns, so they cannot deadlock.
func (s *Service) changeMinions(ctx context.Context, master string, change func(tx pgx.Tx) error) error {
	return s.db.Tx(ctx, func(tx pgx.Tx) error {
		if err := store.New(tx).LockMaster(ctx, master); err != nil {
			return err
		}
		return change(tx)
	})
}

// announceChange tells tasks and open pages that tx changed a master's minions.
func (s *Service) announceChange(ctx context.Context, tx pgx.Tx, master string) error {
	for _, kind := range s.followers {
		if err := schedule.Wake(ctx, tx, kind, master); err != nil {
			return err
		}
	}
	return postgres.Signal(ctx, tx, TopicMinions)
}

// SaltFault turns an error of the Salt client into one that can be shown.
func SaltFault(err error) error {
	shown := &fault.Error{Kind: fault.SaltFailed, Code: "salt_failed", Message: err.Error(), Cause: err}
	switch kind := salt.KindOf(err); {
	case errors.Is(err, salt.ErrReadOnly):
		return fault.New(fault.Conflict, "read_only", "This console runs with --read-only, so it changes nothing.")
	case kind == salt.Unreachable || kind == salt.Timeout || kind == salt.TLS:
		shown.Kind, shown.Code = fault.Unavailable, "salt_unreachable"
	}
	return shown
}
