package recurring

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	// proofLife is how long what a ring proved can be promoted.
	proofLife = 400 * day
	// watchedFor is how long after a ring has patched a minion its health counts, even if later plans leave it out.
	watchedFor = 45 * day
)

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

func (s *Service) troubleIn(ctx context.Context, actor permit.Actor, ring Recurrence) (Block, error) {
	// A failure stands until a later opening passes.
	for _, result := range slicex.Filter(ring.Results, func(result Result) bool { return result.RolloutID != 0 }) {
		proof, err := s.rollouts.ProofOf(ctx, actor, result.RolloutID, false)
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
		case proof.Verdict == rollout.VerdictPassed:
			return s.health(ctx, actor, ring, slicex.Filter(proof.Hosts, func(host rollout.Host) bool { return host.Status.Concluded() }))
		}
	}
	return s.health(ctx, actor, ring, nil)
}

func hidden(ring Recurrence) Block {
	return Block{Code: BlockHidden, Message: fmt.Sprintf("The earlier ring %s has minions that this one's owner may not view, so it cannot be checked.", ring.Name)}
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
	return Block{Code: BlockUnhealthy, Minions: unwell,
		Message: fmt.Sprintf("The earlier ring %s has a minion that is offline, has no good scan, or has half-configured packages.", ring.Name)}, nil
}

// promote plans what the ring before has proved, or says what is in the way.
func (s *Service) promote(ctx context.Context, r Recurrence, owner permit.Actor, opening maintenance.Opening, draft rollout.Draft, also func(pgx.Tx, int64) error) (Block, error) {
	block, err := s.trouble(ctx, owner, r)
	if err != nil || block.Code != "" {
		return block, err
	}
	found, block, err := s.provenFor(ctx, owner, r, opening, true)
	if err != nil || block.Code != "" {
		return block, err
	}
	draft.Rule.NotBefore = new(found.passedAt.Add(r.wait()))
	_, err = s.rollouts.PromoteProven(ctx, owner, found.proofs, found.passedAt, draft, also)
	if err != nil && fault.From(err).Code == rollout.CodeNothingTested {
		return Block{Code: BlockUnproven, Message: fmt.Sprintf("The earlier ring %s has installed nothing, so there is nothing to promote.", r.leader.Name)}, nil
	}
	return Block{}, err
}

// proven is what a ring may promote in an opening.
type proven struct {
	// proofs are oldest first. Those that ended by passedAt count.
	proofs   []rollout.Proof
	passedAt time.Time
}

func (r Recurrence) wait() time.Duration { return time.Duration(r.WaitHours) * time.Hour }

// provenFor returns what a ring may promote in an opening, or else why it may not. It does not look for trouble.
func (s *Service) provenFor(ctx context.Context, actor permit.Actor, r Recurrence, opening maintenance.Opening, withVersions bool) (p proven, _ Block, _ error) {
	leader, now, deadline := *r.leader, s.Now(), opening.End.Add(-r.wait())
	if block := leader.stillToCome(now, deadline); block.Code != "" {
		return p, block, nil
	}
	rows, _ := s.DB.Query(ctx, "SELECT rollout_id FROM recurrence_results WHERE recurrence_id = $1 AND rollout_id IS NOT NULL AND opens_at > $2 ORDER BY day DESC",
		leader.ID, now.Add(-proofLife))
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return p, Block{}, fmt.Errorf("read the earlier ring's rollouts: %w", err)
	}
	block := Block{Code: BlockUnproven, Message: fmt.Sprintf("The earlier ring %s has not yet passed.", leader.Name)}
	for i, id := range ids {
		proof, err := s.rollouts.ProofOf(ctx, actor, id, withVersions)
		if err != nil {
			return p, Block{}, err
		}
		if proof.Partial {
			return p, hidden(leader), nil
		}
		if i == 0 && leader.mayYetPass(proof, now, deadline) {
			return p, Block{Code: BlockWaiting, RolloutID: proof.Latest.ID, Message: fmt.Sprintf("It waits for %s to finish rollout %d.", leader.Name, proof.Latest.ID)}, nil
		}
		// What was proved under a wider rule is not what an approver of this one saw.
		if !sameScope(proof.Latest.Scope, r.PlannedScope()) {
			continue
		}
		p.proofs = append(p.proofs, proof)
		switch passed := proof.Verdict == rollout.VerdictPassed && p.passedAt.IsZero(); {
		case passed && proof.EndedAt.Before(deadline):
			if p.passedAt, block = *proof.EndedAt, (Block{}); !withVersions {
				return p, block, nil
			}
		case passed:
			block.Message = fmt.Sprintf("The earlier ring %s passed too late for the wait of %s to be over in this opening.", leader.Name, prose.Count(r.WaitHours, "hour"))
		}
	}
	slices.Reverse(p.proofs)
	return p, block, nil
}

// stillToCome keeps a later ring from using its opening up on an old proof, when this ring has one of its own before the deadline.
func (r Recurrence) stillToCome(now, deadline time.Time) Block {
	for occurrence := range r.Rule.Occurrences(now) {
		if r.State != Active || !occurrence.Start.Before(deadline) {
			break
		}
		if result, _ := r.resultOf(occurrence); result.RolloutID == 0 {
			return Block{Code: BlockWaiting, Message: fmt.Sprintf("It waits for %s's opening of %s.", r.Name, occurrence.Start.Format(openingFormat))}
		}
	}
	return Block{}
}

// mayYetPass is for the ring's latest rollout. One that nobody confirmed for its opening is not waited for.
func (r Recurrence) mayYetPass(proof rollout.Proof, now, deadline time.Time) bool {
	i := slices.IndexFunc(r.Results, func(result Result) bool { return result.RolloutID != 0 })
	if proof.Verdict != rollout.VerdictPending || !now.Before(deadline) || i < 0 || !r.Results[i].OpensAt.Before(deadline) {
		return false
	}
	return proof.Latest.Status == rollout.Running || r.isAhead(r.Results[i], now)
}

func sameScope(a, b rollout.Scope) bool {
	a.Promotion = b.Promotion
	return reflect.DeepEqual(a, b)
}
