package recurring

import (
	"context"
	"fmt"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

// Precedent returns the last rollout to have been carried out for the recurrence that planned a given one.
// It is nil if there is none, or none that the actor may view, or if the recurrence has options of its own.
func (s *Service) Precedent(ctx context.Context, actor permit.Actor, rolloutID int64) (*rollout.Summary, error) {
	var id int64
	err := s.DB.QueryRow(ctx, `
		SELECT r.id FROM recurrence_results this JOIN recurrences c ON c.id = this.recurrence_id AND c.options = '{}'
		JOIN recurrence_results earlier ON earlier.recurrence_id = this.recurrence_id AND earlier.day < this.day
		JOIN rollouts r ON r.id = earlier.rollout_id AND r.confirmed_at IS NOT NULL AND r.status IN ('succeeded', 'failed')
		WHERE this.rollout_id = $1 ORDER BY earlier.day DESC LIMIT 1`, rolloutID).Scan(&id)
	if postgres.IsNoRows(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("find the previous opening's rollout: %w", err)
	}
	// The search also matches a change reference that reads like the number.
	found, err := s.rollouts.List(ctx, actor, rollout.Query{Search: fmt.Sprint("#", id), Whole: true})
	for _, summary := range found {
		if summary.ID == id {
			return &summary, nil
		}
	}
	return nil, err
}
