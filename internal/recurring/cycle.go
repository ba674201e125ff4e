package recurring

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
)

// Ring is a recurrence in its cycle.
type Ring struct {
	Recurrence
	// Last is what its latest opening that has got anywhere proved, with the versions. It is nil before the first.
	Last *rollout.Proof
	// Coming is its unfinished rollout, if it has one.
	Coming *rollout.Summary
	// Opening is the one that it will next start minions in, and PlansAt when that is planned if it is not yet. It is zero if the ring is not active.
	Opening maintenance.Opening
	PlansAt *time.Time
	// Block is what the earlier rings put in its way.
	Block Block
}

// Cycle returns the rings that a recurrence is one of, each before those that follow it. It leaves out any that List would.
func (s *Service) Cycle(ctx context.Context, actor permit.Actor, id int64) ([]Ring, error) {
	all, err := s.List(ctx, actor)
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(all, func(r Recurrence) bool { return r.ID == id })
	if at < 0 {
		return nil, notFound()
	}
	first := all[at].first().ID
	members := slices.DeleteFunc(all, func(r Recurrence) bool { return r.first().ID != first })
	slices.SortStableFunc(members, func(a, b Recurrence) int { return a.Depth() - b.Depth() })
	rings := make([]Ring, len(members))
	for i, r := range members {
		if rings[i], err = s.ring(ctx, actor, r); err != nil {
			return nil, err
		}
	}
	return rings, nil
}

// Depth is the number of rings before it.
func (r Recurrence) Depth() (rings int) {
	for ; r.leader != nil; r = *r.leader {
		rings++
	}
	return rings
}

func (s *Service) ring(ctx context.Context, actor permit.Actor, r Recurrence) (ring Ring, err error) {
	ring.Recurrence = r
	if err := s.readRollouts(ctx, actor, &ring); err != nil {
		return ring, err
	}
	now := s.Now()
	for occurrence := range r.Schedule.Occurrences(now) {
		if result, _ := r.resultOf(occurrence); r.State != Active || ring.Coming != nil || result.RolloutID == 0 {
			if r.State == Active {
				ring.Opening = occurrence.Opening
			}
			if r.State == Active && result.RolloutID == 0 {
				ring.PlansAt = new(slices.MaxFunc([]time.Time{r.dueAt(occurrence), now}, time.Time.Compare))
			}
			break
		}
	}
	var coming int64
	if ring.Coming != nil {
		coming = ring.Coming.ID
	}
	if ring.Block, err = s.troubleFor(ctx, actor, r, coming); err == nil && ring.Block.Code == "" && r.leader != nil && ring.PlansAt != nil {
		_, ring.Block, err = s.provenFor(ctx, actor, r, ring.Opening, false)
	}
	return ring, err
}

func (s *Service) readRollouts(ctx context.Context, actor permit.Actor, ring *Ring) error {
	for _, result := range ring.Results {
		if result.RolloutID == 0 {
			continue
		}
		proof, err := s.rollouts.ProofOf(ctx, actor, result.RolloutID, true)
		if err != nil {
			return err
		}
		if len(proof.Hosts) == 0 {
			continue
		}
		if ring.Coming == nil && !proof.Latest.Status.Finished() {
			ring.Coming = &proof.Latest
		}
		if proof.Verdict != rollout.VerdictPending && proof.Verdict != rollout.VerdictAbandoned {
			ring.Last = &proof
			break
		}
	}
	return nil
}
