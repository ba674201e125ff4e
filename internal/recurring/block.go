package recurring

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

// watchedFor is how long after a ring has patched a minion its health counts, even if later plans leave it out.
const watchedFor = 45 * day

// BlockCode says what keeps a ring from going on.
type BlockCode string

// The codes.
const (
	BlockFailed    BlockCode = "ring_failed"
	BlockUnhealthy BlockCode = "ring_unhealthy"
	BlockHidden    BlockCode = "ring_hidden"
	BlockWaiting   BlockCode = "ring_waiting"
	BlockUnproven  BlockCode = "ring_unproven"
)

// Block is what earlier rings put in a ring's way. The zero Block is nothing.
type Block struct {
	Code BlockCode
	// Message names no minion.
	Message string
	// RolloutID is the rollout to look at, or 0, and Minions are those that are not well.
	RolloutID int64
	Minions   []fleet.Minion

	// which tells apart blocks that share a code and a rollout.
	which string
}

// trouble returns what is wrong in any earlier ring. It is checked when a plan is made, and whenever a minion is to start.
func (s *Service) trouble(ctx context.Context, actor permit.Actor, r Recurrence) (Block, error) {
	for ring := r.leader; ring != nil; ring = ring.leader {
		if block, err := s.troubleIn(ctx, actor, *ring); err != nil || block.Code != "" {
			return block, err
		}
	}
	return Block{}, nil
}

// run is a rollout of a ring that may have proved something.
type run struct {
	ID        int64
	CreatedAt time.Time
	// ActiveAt is when it was last at work, and nil if it never was.
	ActiveAt *time.Time
}

// runsOf returns the newest first.
func (s *Service) runsOf(ctx context.Context, ring int64) ([]run, error) {
	rows, _ := s.DB.Query(ctx, `
		SELECT r.id, r.created_at, CASE WHEN r.confirmed_at IS NOT NULL THEN coalesce(r.finished_at, $2) END
		FROM recurrence_results JOIN rollouts r ON r.id = rollout_id WHERE recurrence_id = $1
		  AND (r.confirmed_at IS NOT NULL OR r.status IN ('succeeded', 'failed') OR EXISTS (SELECT FROM rollouts WHERE follows = r.id))
		ORDER BY day DESC`, ring, s.Now())
	runs, err := pgx.CollectRows(rows, pgx.RowToStructByPos[run])
	if err != nil {
		return nil, fmt.Errorf("read a ring's rollouts: %w", err)
	}
	return runs, nil
}

// troubleIn goes back to the ring's last pass. A failure stands until a later opening passes, but an earlier rollout may have gone on beside that.
func (s *Service) troubleIn(ctx context.Context, actor permit.Actor, ring Recurrence) (Block, error) {
	runs, err := s.runsOf(ctx, ring.ID)
	if err != nil {
		return Block{}, err
	}
	var passed *run
	var hosts []rollout.Host
	for _, run := range runs {
		if passed != nil && (run.ActiveAt == nil || run.ActiveAt.Before(passed.CreatedAt)) {
			continue
		}
		proof, err := s.rollouts.ProofOf(ctx, actor, run.ID, false)
		if err != nil {
			return Block{}, err
		}
		switch id := proof.Latest.ID; {
		case proof.Partial:
			return hidden(ring), nil
		case proof.Verdict == rollout.VerdictFailed:
			return Block{Code: BlockFailed, RolloutID: id, Message: fmt.Sprintf("The earlier ring %s has failed in rollout %d.", ring.Name, id)}, nil
		case proof.Verdict == rollout.VerdictInterrupted:
			return Block{Code: BlockFailed, RolloutID: id, Message: fmt.Sprintf("The earlier ring %s did not finish: rollout %d was cancelled part-way.", ring.Name, id)}, nil
		case proof.Verdict == rollout.VerdictPassed && passed == nil:
			passed, hosts = &run, slicex.Filter(proof.Hosts, func(host rollout.Host) bool { return host.Status.Concluded() })
		}
	}
	return s.health(ctx, actor, ring, hosts)
}

// troubleFor is trouble for a rollout that a ring has planned.
func (s *Service) troubleFor(ctx context.Context, owner permit.Actor, r Recurrence, rolloutID int64) (Block, error) {
	block, err := s.trouble(ctx, owner, r)
	if err != nil || block.Code != "" {
		return block, err
	}
	// A later pass of a ring does not clear a version that failed in it.
	for ring := r.leader; ring != nil; ring = ring.leader {
		ids, err := s.lateRollouts(ctx, *ring)
		if err != nil {
			return block, err
		}
		slices.Reverse(ids)
		if suspect, err := s.rollouts.PlansSuspect(ctx, owner, rolloutID, ids); err != nil || suspect {
			return Block{Code: BlockFailed, Message: fmt.Sprintf("Rollout %d has a version that has since failed in an earlier ring. Cancel it, and the next plan leaves that out.", rolloutID)}, err
		}
	}
	return block, nil
}

func hidden(ring Recurrence) Block {
	return Block{Code: BlockHidden, which: resource(ring.ID), Message: fmt.Sprintf("The earlier ring %s has minions that this one's owner may not view, so it cannot be checked.", ring.Name)}
}

// health checks hosts, and the minions that the ring has lately patched. One whose key was deleted has left the fleet.
func (s *Service) health(ctx context.Context, actor permit.Actor, ring Recurrence, hosts []rollout.Host) (Block, error) {
	rows, _ := s.DB.Query(ctx, `
		SELECT ref FROM minions WHERE bucket = 'accepted' AND removed_at IS NULL AND ref IN (
		    SELECT unnest($2::bigint[]) UNION
		    SELECT minion_ref FROM recurrence_results JOIN rollout_minions USING (rollout_id) WHERE recurrence_id = $1 AND opens_at > $3 AND 'apply' = ANY(done))`,
		ring.ID, slicex.Map(hosts, func(host rollout.Host) int64 { return host.Ref }), s.Now().Add(-watchedFor))
	refs, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil || len(refs) == 0 {
		return Block{}, err
	}
	minions, err := s.fleet.List(ctx, actor, fleet.Query{Refs: refs})
	if err != nil {
		return Block{}, err
	}
	if len(minions) < len(refs) {
		return hidden(ring), nil
	}
	unwell := slicex.Filter(minions, func(minion fleet.Minion) bool {
		return minion.Verdict.Blind() || minion.Verdict.Has(clean.HalfConfigured)
	})
	if len(unwell) == 0 {
		return Block{}, nil
	}
	return Block{Code: BlockUnhealthy, which: resource(ring.ID), Minions: unwell,
		Message: fmt.Sprintf("The earlier ring %s has a minion that is offline, has no good scan, or has half-configured packages.", ring.Name)}, nil
}
