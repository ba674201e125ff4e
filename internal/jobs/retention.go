package jobs

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/revision"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	// MaxRetentionDays is the longest that jobs can be kept.
	MaxRetentionDays = 3650
	routineLifetime  = time.Hour
	purgeInterval    = 10 * time.Minute
)

// Retention says how long the history is kept.
type Retention struct {
	// Days is for a job, with each minion's status and state counts.
	Days int `json:"days"`
	// OutputDays is for what the minions returned, which is most of the size.
	OutputDays int `json:"output_days"`
}

func retentionSetting() postgres.Setting[Retention] {
	return postgres.Setting[Retention]{Name: "jobs.retention", Default: Retention{Days: 30, OutputDays: 14}}
}

func (r Retention) check() error {
	switch {
	case r.Days < 1 || r.Days > MaxRetentionDays:
		return fault.New(fault.Invalid, "bad_retention", "Keep jobs for a whole number of days from 1 to %d.", MaxRetentionDays)
	case r.OutputDays < 1 || r.OutputDays > r.Days:
		return fault.New(fault.Invalid, "bad_retention", "Keep output for a whole number of days from 1 to %d, as it cannot outlast its job.", r.Days)
	}
	return nil
}

// cutoffs returns the times before which jobs, and their output, are no longer kept.
func (r Retention) cutoffs(now time.Time) (jobs, output time.Time) {
	return now.UTC().AddDate(0, 0, -r.Days), now.UTC().AddDate(0, 0, -r.OutputDays)
}

// Retention returns the setting. It needs edit:settings.
func (s *Service) Retention(ctx context.Context, actor permit.Actor) (Retention, error) {
	if err := actor.Require(permit.EditSettings); err != nil {
		return Retention{}, err
	}
	return retentionSetting().Get(ctx, s.db)
}

// SetRetention stores the setting and has what is older deleted. It needs edit:settings.
func (s *Service) SetRetention(ctx context.Context, actor permit.Actor, retention Retention) error {
	action := audit.Action{Name: "settings.jobs.update", Resource: "settings:jobs",
		Args: map[string]any{"days": retention.Days, "output_days": retention.OutputDays}}
	return s.audit.Change(ctx, actor, permit.EditSettings, &action, Topic, func(tx pgx.Tx) error {
		if err := retention.check(); err != nil {
			return err
		}
		if err := retentionSetting().Edit(ctx, tx, retention, Retention.Fields); err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, taskPurge, "")
	})
}

// purge deletes one batch of what has expired, and runs again at once if there was any.
func (s *Service) purge(ctx context.Context, _ string) (time.Duration, error) {
	retention, err := retentionSetting().Get(ctx, s.db)
	if err != nil {
		return 0, err
	}
	queries, now := store.New(s.db), s.now()
	jobsBefore, outputBefore := retention.cutoffs(now)
	purged, err := queries.DeleteOld(ctx, store.DeleteOldParams{Before: jobsBefore, RoutineBefore: now.Add(-routineLifetime)})
	if err == nil && purged == 0 {
		purged, err = queries.DropOldOutput(ctx, outputBefore)
	}
	if err != nil {
		return 0, fmt.Errorf("delete old jobs: %w", err)
	}
	if purged > 0 {
		return 0, nil
	}
	return purgeInterval, nil
}

// Fields are what an edit can change.
func (r Retention) Fields() revision.Fields {
	return revision.Fields{"Days to keep jobs": r.Days, "Days to keep output": r.OutputDays}
}
