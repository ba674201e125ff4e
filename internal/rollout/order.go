package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// forPlan gives options their defaults for a plan. Chosen canaries that are not in it are passed over,
// and if that leaves none, one minion stands in.
func (o Options) forPlan(planned []Host, scope Scope) Options {
	chosen, ids := o.Canaries, IDs(planned)
	if o.Canaries = slicex.Filter(chosen, func(id string) bool { return slices.Contains(ids, id) }); len(chosen) > 0 && o.Canary == nil {
		// Several masters may know one id.
		o.Canary = new(max(1, slicex.Count(planned, o.chose)))
	}
	return o.WithDefaults(len(planned), scope)
}

func (o Options) chose(host Host) bool { return slices.Contains(o.Canaries, host.ID) }

// placeInOrder gives each host its tier: the place of the last ordered group that it is in, or else a place after them all.
// Chosen canaries join the first tier, unless that would take one ahead of an earlier group.
func placeInOrder(ctx context.Context, conn postgres.Conn, options Options, hosts []Host) ([]Host, error) {
	rest, places := len(options.GroupOrder), map[int64]int{}
	if len(hosts) == 0 {
		return nil, nil
	}
	if rest > 0 {
		rows, err := store.New(conn).Tiers(ctx, store.TiersParams{GroupIds: options.GroupOrder, Refs: refsOf(hosts)})
		if err != nil {
			return nil, fmt.Errorf("read the members of the ordered groups: %w", err)
		}
		for _, row := range rows {
			places[row.MinionRef] = int(row.Place)
		}
	}
	hosts, first := slices.Clone(hosts), rest
	for i, host := range hosts {
		if hosts[i].tier = rest; places[host.Ref] > 0 {
			hosts[i].tier = places[host.Ref] - 1
		}
		first = min(first, hosts[i].tier)
	}
	for i, host := range hosts {
		switch {
		case !options.chose(host):
		case host.HostsControl && slices.ContainsFunc(hosts, func(other Host) bool { return !other.HostsControl }):
			return nil, badOptions("%s cannot be a canary: it runs the Salt master or this console, which never go first.", host.ID)
		case host.tier != first && host.tier != rest:
			return nil, badOptions("%s cannot be a canary: its group goes after another. Choose a minion of the first group, or one that is in none of them.", host.ID)
		default:
			hosts[i].tier = first
		}
	}
	return hosts, nil
}

// fixPlaces stores what the plan showed of each host's turn and reboot, so that no later change to a group loosens either.
func (t *transaction) fixPlaces(ctx context.Context, options Options, hosts []Host) ([]Host, error) {
	hosts, err := placeInOrder(ctx, t.tx, options, hosts)
	if err != nil {
		return nil, err
	}
	places := store.FixPlacesParams{RolloutID: t.rollout.ID}
	for i, host := range hosts {
		if hosts[i].keptUp = host.NeverRebooted(); hosts[i].keptUp || host.tier > 0 {
			places.Refs, places.Tiers, places.KeptUp = append(places.Refs, host.Ref), append(places.Tiers, int32(host.tier)), append(places.KeptUp, hosts[i].keptUp)
		}
	}
	if err := t.queries.FixPlaces(ctx, places); err != nil {
		return nil, fmt.Errorf("store the order of the minions: %w", err)
	}
	return hosts, nil
}

// OrderedGroup returns the group of the order that a minion goes with, or 0 if it goes with none.
func (s Summary) OrderedGroup(host Host) int64 {
	if order := s.record.options.GroupOrder; host.Wave != nil && host.tier < len(order) && !s.record.options.chose(host) {
		return order[host.tier]
	}
	return 0
}

func badOptions(format string, args ...any) error {
	return fault.New(fault.Invalid, "bad_options", format, args...)
}
