package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskPrune     schedule.Kind = "rollout.prune"
	pruneInterval               = 6 * time.Hour
	// ProofDays is how long what a rollout proved can be promoted. Rollouts are kept that long, or as long as the compliance record.
	ProofDays = 400
)

// KeptByRules has the recurrences forget what they no longer need from before a time, and returns the rollouts that they still name.
type KeptByRules func(ctx context.Context, before time.Time) ([]int64, error)

// Start has old rollouts deleted from now on.
func (s *Service) Start(ctx context.Context) error { return schedule.Wake(ctx, s.DB, taskPrune, "") }

func (s *Service) runPrune(ctx context.Context, _ string) (time.Duration, error) {
	return pruneInterval, s.Prune(ctx)
}

// Prune deletes the rollouts that are past their retention, and that nothing needs any more. The background work does so four times a day.
func (s *Service) Prune(ctx context.Context) error {
	days, err := compliance.RetentionDays(ctx, s.DB)
	if err != nil {
		return err
	}
	days = max(days, ProofDays)
	// The record begins at midnight, and its first findings were fixed by rollouts that ended a little earlier.
	query := store.ExpiredFamilyParams{Before: s.Now().AddDate(0, 0, -days-2)}
	kept, err := s.keptByRules(ctx, query.Before)
	if err != nil {
		return err
	}
	query.Kept = append([]int64{}, kept...)
	for deleted := false; ; deleted = true {
		switch more, err := s.deleteFamily(ctx, query, days); {
		case err != nil:
			return fmt.Errorf("delete old rollouts: %w", err)
		case !more && deleted:
			return store.New(s.DB).DeleteUnusedSets(ctx)
		case !more:
			return nil
		}
	}
}

// deleteFamily deletes the oldest rollout that has expired, with its follow-ups, and reports whether there was one.
func (s *Service) deleteFamily(ctx context.Context, query store.ExpiredFamilyParams, days int) (found bool, err error) {
	err = s.DB.Tx(ctx, func(tx pgx.Tx) error {
		ids, err := store.New(tx).ExpiredFamily(ctx, query)
		if found = len(ids) > 0; err != nil || !found {
			return err
		}
		if deleted, err := store.New(tx).DeleteRollouts(ctx, ids); err != nil || deleted == 0 {
			return err
		}
		action := audit.Action{Name: "rollout.prune", Resource: Resource(ids[0]), Args: map[string]any{"rollouts": ids, "retention_days": days}}
		if err := s.Audit.Record(ctx, tx, permit.System(), action, audit.Success("")); err != nil {
			return err
		}
		return postgres.Signal(ctx, tx, Topic)
	})
	return found, err
}
