package rollout

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/slicex"
)

// ObstacleCode is the code for one kind of Obstacle.
type ObstacleCode string

// The codes.
const (
	// Closed is outside its windows, or in a freeze.
	Closed ObstacleCode = "closed"
	// Occupied is being patched by another rollout, or was left unsettled by one.
	Occupied ObstacleCode = "other_rollout"
	// Barred has a plan that a newer exclusion touches, and will be skipped.
	Barred ObstacleCode = "exclusion_added"
	// Behind goes after a chosen canary or an earlier group that is closed or occupied.
	Behind ObstacleCode = "order"
)

// Obstacle is what is in the way of one minion at the rollout's start time, or now if that has come.
type Obstacle struct {
	Why ObstacleCode
	// Opens is when a minion that is outside its windows or frozen can start. It is nil if no opening is in sight.
	Opens *time.Time
	// Patterns are the exclusions that bar it.
	Patterns []string
}

// obstacles is for hosts that have not started. They must have their plans.
func (s *Service) obstacles(ctx context.Context, options Options, hosts []Host) (map[int64]Obstacle, error) {
	found, now := map[int64]Obstacle{}, options.earliest(s.Now())
	if len(hosts) == 0 {
		return found, nil
	}
	openings, err := openingsOf(ctx, s.DB, options, refsOf(hosts), now)
	if err != nil {
		return nil, err
	}
	barred, err := s.barringExclusions(ctx, hosts)
	for _, host := range hosts {
		switch opening, has := openings[host.Ref]; {
		case len(barred[host.Ref]) > 0:
			found[host.Ref] = Obstacle{Why: Barred, Patterns: barred[host.Ref]}
		case !has:
			found[host.Ref] = Obstacle{Why: Closed}
		case !opening.Covers(now):
			found[host.Ref] = Obstacle{Why: Closed, Opens: &opening.Start}
		case host.patchedElsewhere:
			found[host.Ref] = Obstacle{Why: Occupied}
		}
	}
	markBehind(found, options, hosts)
	return found, err
}

// markBehind adds the hosts that nothing holds back but the order that a person set.
func markBehind(found map[int64]Obstacle, options Options, hosts []Host) {
	held := slicex.Filter(hosts, func(host Host) bool { return found[host.Ref].Why == Closed || found[host.Ref].Why == Occupied })
	if len(held) == 0 {
		return
	}
	tier, canaryHeld := slices.MinFunc(held, func(a, b Host) int { return a.tier - b.tier }).tier, slices.ContainsFunc(held, options.chose)
	for _, host := range hosts {
		if _, has := found[host.Ref]; !has && (host.tier > tier || canaryHeld && !options.chose(host)) {
			found[host.Ref] = Obstacle{Why: Behind}
		}
	}
}

// closedAmong counts the minions that wait for an opening, and returns the first of those.
func closedAmong(obstacles map[int64]Obstacle) (count int, first *time.Time) {
	for _, obstacle := range obstacles {
		if obstacle.Opens == nil {
			continue
		}
		if count++; first == nil || obstacle.Opens.Before(*first) {
			first = obstacle.Opens
		}
	}
	return count, first
}
