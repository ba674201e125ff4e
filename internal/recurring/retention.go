package recurring

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
)

// forgetResults is a rollout.KeptByRules.
func (s *Service) forgetResults(ctx context.Context, before time.Time) ([]int64, error) {
	rows, _ := s.DB.Query(ctx, "SELECT DISTINCT recurrence_id FROM recurrence_results WHERE at < $1", before)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("find old results: %w", err)
	}
	for _, id := range ids {
		needed, err := s.neededSince(ctx, id)
		if err != nil {
			return nil, err
		}
		if err := s.DB.Tx(ctx, func(tx pgx.Tx) error {
			deleted, err := tx.Exec(ctx, `DELETE FROM recurrence_results result WHERE recurrence_id = $1 AND greatest(at, opens_at) < $2
				AND (rollout_id IS NULL OR (SELECT finished_at FROM rollouts WHERE id = rollout_id) < least($2, $3::timestamptz))`, id, before, needed)
			if err != nil || deleted.RowsAffected() == 0 {
				return err
			}
			action := audit.Action{Name: "recurrence.prune", Resource: resource(id), Args: map[string]any{"openings": deleted.RowsAffected()}}
			return s.Audit.Record(ctx, tx, permit.System(), action, audit.Success(""))
		}); err != nil {
			return nil, fmt.Errorf("delete old results: %w", err)
		}
	}
	rows, _ = s.DB.Query(ctx, "SELECT rollout_id FROM recurrence_results WHERE rollout_id IS NOT NULL")
	return pgx.CollectRows(rows, pgx.RowTo[int64])
}

// neededSince is when a ring's last pass was planned: a failure since then stands in the way of later rings, however old it is.
// It is nil for a recurrence that no ring follows.
func (s *Service) neededSince(ctx context.Context, id int64) (*time.Time, error) {
	var followed bool
	if err := s.DB.QueryRow(ctx, "SELECT EXISTS (SELECT FROM recurrences WHERE follows_id = $1)", id).Scan(&followed); err != nil || !followed {
		return nil, err
	}
	runs, err := s.runsOf(ctx, id)
	for _, run := range runs {
		if passed, err := s.rollouts.HasPassed(ctx, run.ID); err != nil || passed {
			return &run.CreatedAt, err
		}
	}
	return &time.Time{}, err
}
