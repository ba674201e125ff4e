package maintenance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// visibleGroups are the groups that one actor may know of. A window or freeze that binds only other groups is hidden from them.
type visibleGroups struct {
	all    bool
	groups []int64
}

// visibleGroupsOf goes by view:rollout. A deleted group counts by its last members, whom it goes on binding.
func (s *Service) visibleGroupsOf(ctx context.Context, actor permit.Actor) (visibleGroups, error) {
	if fleet.SeesEveryGroup(actor, permit.ViewRollout) {
		return visibleGroups{all: true}, nil
	}
	present, err := s.fleet.GroupSizes(ctx, actor, permit.ViewRollout)
	if err != nil {
		return visibleGroups{}, err
	}
	rows, _ := s.DB.Query(ctx, `
		SELECT g.id FROM groups g WHERE g.deleted_at IS NOT NULL
		  AND g.id IN (SELECT unnest(group_ids) FROM windows UNION SELECT unnest(group_ids) FROM freezes WHERE until_at > $2)
		  AND (SELECT true FROM group_members gm JOIN minions m ON m.ref = gm.minion_ref
		       WHERE gm.group_id = g.id AND gm.until_at >= g.deleted_at AND m.id ~ ALL($1::text[]) LIMIT 1)`, actor.Scope(permit.ViewRollout), s.Now())
	deleted, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return visibleGroups{}, fmt.Errorf("find the deleted groups that still bind: %w", err)
	}
	return visibleGroups{groups: append(deleted, slicex.Map(present, func(group fleet.GroupSize) int64 { return group.ID })...)}, nil
}

func (s visibleGroups) knows(group int64) bool { return s.all || slices.Contains(s.groups, group) }

// narrow takes the unknown groups out of a reach, and reports whether it is still to be shown.
func (s visibleGroups) narrow(binding *Binding) bool {
	named := len(binding.GroupIDs)
	binding.GroupIDs = slices.DeleteFunc(slices.Clone(binding.GroupIDs), func(group int64) bool { return !s.knows(group) })
	return binding.Everyone || named == 0 || len(binding.GroupIDs) > 0
}

func (s visibleGroups) windows(all []Window, chosen []int64) (shown []Window) {
	for _, window := range all {
		if s.narrow(&window.Binding) || slices.Contains(chosen, window.ID) {
			shown = append(shown, window)
		}
	}
	return shown
}

func (s visibleGroups) freezes(all []Freeze) (shown []Freeze) {
	for _, freeze := range all {
		if s.narrow(&freeze.Binding) {
			shown = append(shown, freeze)
		}
	}
	return shown
}

// FreezesFor is Freezes for showing to an actor: those that they may know of.
func (s *Service) FreezesFor(ctx context.Context, actor permit.Actor, after time.Time) ([]Freeze, error) {
	all, err := Freezes(ctx, s.DB, after)
	if err != nil {
		return nil, err
	}
	known, err := s.visibleGroupsOf(ctx, actor)
	return known.freezes(all), err
}

// CheckChoice returns an Invalid fault unless the actor may know of a window. One that is hidden reads like one that does not exist.
func (s *Service) CheckChoice(ctx context.Context, actor permit.Actor, id int64) error {
	all, err := Windows(ctx, s.DB)
	if err != nil {
		return err
	}
	known, err := s.visibleGroupsOf(ctx, actor)
	if err == nil && !slices.ContainsFunc(known.windows(all, nil), func(w Window) bool { return w.ID == id }) {
		return fault.New(fault.Invalid, "no_window", "Choose a window that exists.")
	}
	return err
}
