package rollout

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/slicex"
)

// Pace is how a plan would be carried out if it were confirmed now.
type Pace struct {
	// Options have their defaults.
	Options Options
	// Canary is how many minions go first, alone, and Waves how many are in each wave after that.
	Canary int
	Waves  []int
	// Tiers counts, apart from chosen canaries, the minions that go with each group of the order, and last those in none.
	Tiers []int
	// PassedOver are the chosen canaries that are not in the plan.
	PassedOver []string
	// AtOnce is the most that are worked on together.
	AtOnce int
	// Ready counts the minions that nothing holds back, and Obstacles has the others by Ref.
	Ready     int
	Obstacles map[int64]Obstacle
}

// PaceOf works out what confirming a rollout, as Get returned it, would do with some options. It changes nothing.
func (s *Service) PaceOf(ctx context.Context, actor permit.Actor, rollout Rollout, options Options) (pace Pace, err error) {
	if refusals := (order{status: rollout.Status}).refusals(); len(refusals) > 0 {
		return pace, refused(refusals)
	}
	if err := s.CheckChoices(ctx, actor, options, rollout.Options); err != nil {
		return pace, err
	}
	planned := inStatus(rollout.Hosts, HostPlanned)
	pace.Options = options.forPlan(planned, rollout.Scope)
	if err := cmp.Or(pace.Options.Check(rollout.Scope), pace.Options.checkStart(s.Now())); err != nil {
		return pace, err
	}
	if planned, err = placeInOrder(ctx, s.DB, pace.Options, planned); err != nil {
		return pace, err
	}
	pace.PassedOver = slicex.Filter(options.Canaries, func(id string) bool { return !slices.Contains(pace.Options.Canaries, id) })
	if order := pace.Options.GroupOrder; len(order) > 0 {
		pace.Tiers = make([]int, len(order)+1)
		for _, host := range slicex.Filter(planned, func(host Host) bool { return !pace.Options.chose(host) }) {
			pace.Tiers[host.tier]++
		}
	}
	if pace.Obstacles, err = s.obstacles(ctx, pace.Options, planned); err != nil {
		return pace, err
	}
	pace.Ready = len(planned) - len(pace.Obstacles)
	// Windows and clusters decide who is in which wave, but not the waves' sizes.
	waves := slicex.GroupBy(assignWaves(planned, pace.Options, nil, nil), func(host Host) int { return *host.Wave })
	for _, number := range slices.Sorted(maps.Keys(waves)) {
		size := len(waves[number])
		if pace.AtOnce = max(pace.AtOnce, min(size, pace.Options.MaxInFlight)); number == 0 {
			pace.Canary = size
		} else {
			pace.Waves = append(pace.Waves, size)
		}
	}
	return pace, nil
}
