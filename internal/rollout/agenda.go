package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
)

// Booking is an unfinished rollout with the times at which its minions can next start.
type Booking struct {
	Summary
	// Slots are in order. One that has begun starts now.
	Slots []Slot
}

// Slot is an opening, and how many of the minions that the reader may view it is the next for.
type Slot struct {
	maintenance.Opening
	Minions int
}

// Agenda returns the rollouts that the actor may view and that have minions still to go. A plan that
// nobody has confirmed is among them only if it has chosen a window or a time.
func (s *Service) Agenda(ctx context.Context, actor permit.Actor) (agenda []Booking, err error) {
	open, err := s.List(ctx, actor, Query{Open: true})
	if err != nil {
		return nil, err
	}
	now := s.Now()
	for _, summary := range open {
		if summary.Status.Finished() || summary.ConfirmedAt == nil && summary.Options.WindowID == 0 && summary.Options.StartAt == nil {
			continue
		}
		rows, _ := s.DB.Query(ctx, `SELECT m.ref FROM rollout_minions h JOIN minions m ON m.ref = h.minion_ref
			WHERE h.rollout_id = $1 AND h.status IN ('planning', 'planned', 'waiting', 'applying', 'rebooting') AND m.id ~ ALL($2::text[])`, summary.ID, viewScope(actor))
		refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		if err != nil {
			return nil, fmt.Errorf("list the minions of rollout %d: %w", summary.ID, err)
		}
		openings, err := openingsOf(ctx, s.DB, summary.Options, refs, now)
		if err != nil {
			return nil, err
		}
		if slots := slotsOf(openings); len(slots) > 0 {
			agenda = append(agenda, Booking{summary, slots})
		}
	}
	return agenda, nil
}

func slotsOf(openings map[int64]maintenance.Opening) (slots []Slot) {
	counts := map[maintenance.Opening]int{}
	for _, opening := range openings {
		counts[maintenance.Opening{Start: opening.Start.UTC(), End: opening.End.UTC()}]++
	}
	for opening, minions := range counts {
		slots = append(slots, Slot{opening, minions})
	}
	slices.SortFunc(slots, func(a, b Slot) int { return cmp.Or(a.Start.Compare(b.Start), a.End.Compare(b.End)) })
	return slots
}
