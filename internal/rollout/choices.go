package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// CheckChoices refuses a window, a canary or a group that does not exist, or that the actor may not know of.
// Those among the stored options stand, whatever has become of them since they were chosen.
func (s *Service) CheckChoices(ctx context.Context, actor permit.Actor, chosen, stored Options) error {
	if chosen.WindowID != 0 && chosen.WindowID != stored.WindowID {
		if err := s.windows.CheckChoice(ctx, actor, chosen.WindowID); err != nil {
			return err
		}
	}
	if err := chosen.checkLists(); err != nil {
		return err
	}
	if added := slicex.Filter(chosen.Canaries, func(id string) bool { return !slices.Contains(stored.Canaries, id) }); len(added) > 0 {
		known, err := store.New(s.DB).KnownMinionIDs(ctx, store.KnownMinionIDsParams{Ids: added, Scope: actor.Scope(permit.ViewMinion)})
		if err != nil {
			return fmt.Errorf("find the chosen canaries: %w", err)
		}
		if unknown := slicex.Filter(added, func(id string) bool { return !slices.Contains(known, id) }); len(unknown) > 0 {
			return badOptions("No minion is called %s. Give each canary's whole id.", fault.Names(unknown))
		}
	}
	added := slicex.Filter(chosen.GroupOrder, func(id int64) bool { return !slices.Contains(stored.GroupOrder, id) })
	if len(added) == 0 {
		return nil
	}
	groups, err := s.fleet.GroupSizes(ctx, actor, permit.ViewMinion)
	for _, id := range added {
		if err == nil && !slices.ContainsFunc(groups, func(group fleet.GroupSize) bool { return group.ID == id }) {
			return badOptions("The group in place %d of the order does not exist.", slices.Index(chosen.GroupOrder, id)+1)
		}
	}
	return err
}

// VisibleOptions leaves out the canaries and groups that the actor may not know of. Those bear on none of the actor's minions.
func VisibleOptions(ctx context.Context, conn postgres.Conn, actor permit.Actor, o Options) (Options, error) {
	if hidden := func(id string) bool { return !actor.Can(permit.ViewMinion, id) }; slices.ContainsFunc(o.Canaries, hidden) {
		if o.Canaries = slices.DeleteFunc(slices.Clone(o.Canaries), hidden); len(o.Canaries) == 0 && o.Canary == nil {
			o.Canary = new(1)
		}
	}
	if len(o.GroupOrder) == 0 || fleet.SeesEveryGroup(actor, permit.ViewMinion) {
		return o, nil
	}
	known, err := store.New(conn).GroupsWithMinionIn(ctx, store.GroupsWithMinionInParams{Ids: o.GroupOrder, Scope: actor.Scope(permit.ViewMinion)})
	if err != nil {
		return Options{}, fmt.Errorf("find the groups that the reader may know of: %w", err)
	}
	o.GroupOrder = slicex.Filter(o.GroupOrder, func(id int64) bool { return slices.Contains(known, id) })
	return o, nil
}
