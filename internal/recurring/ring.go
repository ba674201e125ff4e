package recurring

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout"
)

// proofLife is how long what a ring proved can be promoted.
const proofLife = rollout.ProofDays * day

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
		return Block{Code: BlockUnproven, which: "no_version", Message: fmt.Sprintf("The earlier ring %s has proved no version, so there is nothing to promote.", r.leader.Name)}, nil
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
	ids, err := s.lateRollouts(ctx, leader)
	if err != nil {
		return p, Block{}, err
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
		if now.Before(deadline) && (proof.Latest.Status == rollout.Running || i == 0 && leader.mayYetPass(proof, now, deadline)) {
			return p, Block{Code: BlockWaiting, RolloutID: proof.Latest.ID, Message: fmt.Sprintf("It waits for %s to finish rollout %d.", leader.Name, proof.Latest.ID)}, nil
		}
		p.proofs = append(p.proofs, proof)
		switch passed := proof.Verdict == rollout.VerdictPassed && proof.Under(r.PlannedScope()) && p.passedAt.IsZero(); {
		case passed && proof.EndedAt.Before(deadline):
			if p.passedAt, block = *proof.EndedAt, (Block{}); !withVersions {
				return p, block, nil
			}
		case passed:
			block.which = "too_late"
			block.Message = fmt.Sprintf("The earlier ring %s passed too late for the wait of %s to be over in this opening.", leader.Name, prose.Count(r.WaitHours, "hour"))
		}
	}
	slices.Reverse(p.proofs)
	return p, block, nil
}

// lateRollouts returns those of a ring whose proof still counts, newest first.
func (s *Service) lateRollouts(ctx context.Context, ring Recurrence) ([]int64, error) {
	rows, _ := s.DB.Query(ctx, "SELECT rollout_id FROM recurrence_results WHERE recurrence_id = $1 AND rollout_id IS NOT NULL AND opens_at > $2 ORDER BY day DESC",
		ring.ID, s.Now().Add(-proofLife))
	ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
	if err != nil {
		return nil, fmt.Errorf("read the earlier ring's rollouts: %w", err)
	}
	return ids, nil
}

// stillToCome keeps a later ring from using its opening up on an old proof, when this ring has one of its own before the deadline.
func (r Recurrence) stillToCome(now, deadline time.Time) Block {
	for occurrence := range r.Schedule.Occurrences(now) {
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
	return proof.Verdict == rollout.VerdictPending && i >= 0 && r.Results[i].OpensAt.Before(deadline) && r.isAhead(r.Results[i], now)
}
