package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/rollout/store"
)

// A rollout's front is the part of it that decides most starts: the minions that hold a slot or went wrong, the canaries
// that wait, the first others that wait, and one that shows the canaries to be behind it. Reading only those keeps
// a decision as cheap for ten thousand minions as for a hundred.

// frontMargin allows for minions that wait and cannot start, as while they download.
const frontMargin = 50

func (o Options) frontSize() int { return 2*o.MaxInFlight + frontMargin }

// decide reads as many of the rollout's minions as the decision needs.
func (t *transaction) decide(ctx context.Context) (decision, error) {
	if size := t.rollout.options.frontSize(); !t.whole && t.rollout.status == Running {
		refs, err := t.queries.Front(ctx, store.FrontParams{RolloutID: t.rollout.ID, Waiting: int32(size)}) //nolint:gosec // MaxInFlight is bounded.
		if err != nil {
			return decision{}, fmt.Errorf("find the next minions: %w", err)
		}
		front, err := t.situation(ctx, hostQuery{refs: append([]int64{}, refs...)})
		if err != nil {
			return decision{}, err
		}
		if next, holds := decideByFront(front, size); holds {
			return next, nil
		}
	}
	whole, err := t.situation(ctx, hostQuery{})
	if err != nil {
		return decision{}, err
	}
	return decide(whole), nil
}

// decideByFront is decide for a front with up to size waiting minions. It holds if the others could not change the decision,
// beyond which minions of a wave go first.
func decideByFront(s situation, size int) (next decision, holds bool) {
	waiting, inFlight := inStatus(s.hosts, HostWaiting), inStatus(s.hosts, HostApplying, HostRebooting)
	pastCanary := slices.ContainsFunc(s.hosts, func(host Host) bool { return !isCanary(host) && !host.HostsControl && host.tookItsTurn() })
	if !pastCanary || slices.ContainsFunc(waiting, isCanary) {
		return next, false
	}
	next = decide(s)
	moving := slices.Concat(inFlight, next.start)
	switch {
	case next.status != Running || next.wait.Code != "" || len(moving) == 0:
		return next, false
	case len(waiting) < size || byTurn(moving[0], slices.MaxFunc(waiting, byTurn)) < 0:
		// The front has all that is left of the present wave.
		return next, true
	}
	return next, len(next.start) >= s.freeSlots() || len(inFlight) > 0 && s.freeSlots() < s.refill()
}

func byTurn(a, b Host) int { return cmp.Or(a.tier-b.tier, *a.Wave-*b.Wave) }
