// Package alarm looks for the trouble that no action reports, such as a master that has gone quiet, and has each case told once.
package alarm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskCheck schedule.Kind = "alarm.check"
	interval                = time.Minute
)

// Service runs the checks.
type Service struct {
	db      *postgres.DB
	masters salt.Masters
	now     func() time.Time
}

// NewService returns the service and registers its background task.
func NewService(db *postgres.DB, masters salt.Masters, tasks *schedule.Scheduler, now func() time.Time) *Service {
	s := &Service{db, masters, now}
	tasks.Handle(taskCheck, func(ctx context.Context, _ string) (time.Duration, error) { return interval, s.Check(ctx) })
	return s
}

// Start schedules the background work.
func (s *Service) Start(ctx context.Context) error {
	return schedule.Wake(ctx, s.db, taskCheck, "")
}

// Check sends a message about whatever is new. The background work does so each minute, and any number
// of calls at once tell each thing once. A check that fails does not keep the others from running.
func (s *Service) Check(ctx context.Context) error {
	return errors.Join(
		s.run(ctx, "masters", s.checkMasters),
		s.run(ctx, "scans", s.checkScans),
		s.run(ctx, "deadlines", checkOverdue),
		s.run(ctx, "planned runs", checkRollouts))
}

func (s *Service) run(ctx context.Context, what string, check func(context.Context, pgx.Tx, time.Time) error) error {
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('saltern.alarm'))"); err != nil {
			return err
		}
		return check(ctx, tx, s.now())
	})
	if err != nil {
		return fmt.Errorf("check the %s: %w", what, err)
	}
	return nil
}

// checkRollouts covers the time since it last ran, however long the console was down. What went by before its first run is not news.
func checkRollouts(ctx context.Context, tx pgx.Tx, now time.Time) error {
	checked := postgres.Setting[time.Time]{Name: "alarm.rollouts_checked_at", Default: now}
	since, err := checked.Get(ctx, tx)
	// Another replica's clock may be ahead of this one's.
	if err != nil || since.After(now) {
		return err
	}
	if err := rollout.AnnounceMissed(ctx, tx, since, now); err != nil {
		return err
	}
	return checked.Set(ctx, tx, now)
}
