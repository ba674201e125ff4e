package recurring

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/maintenance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

// confirmAgain is how soon a plan that could not be confirmed is tried again. A guard's refusal may pass.
const confirmAgain = 15 * time.Minute

// confirm has a standing approval confirm an opening's plan, if it covers it.
func (s *Service) confirm(ctx context.Context, r Recurrence, owner permit.Actor, occurrence maintenance.Occurrence, result Result) error {
	if !r.Approval.Stands() || result.Status != rollout.Planned {
		return nil
	}
	if result.Digest != r.Digest {
		return s.rollouts.LeaveToPerson(ctx, result.RolloutID, rollout.WaitRuleEdited.Wait())
	}
	// Going on with the same updates would undo what the pause is for.
	var paused *int64
	if err := s.DB.QueryRow(ctx, `SELECT max(r.id) FROM rollouts r WHERE r.status = 'paused'
		AND (r.rule->'recurrence_id' = to_jsonb($1::bigint) OR r.id IN (SELECT rollout_id FROM recurrence_results WHERE recurrence_id = $1))`, r.ID).Scan(&paused); err != nil {
		return fmt.Errorf("look for a paused rollout: %w", err)
	}
	if paused != nil {
		return s.rollouts.LeaveToPerson(ctx, result.RolloutID, rollout.WaitOtherPaused.Wait(*paused))
	}
	if result.TriedAt != nil && s.Now().Sub(*result.TriedAt) < confirmAgain {
		return nil
	}
	rows, _ := s.DB.Query(ctx, "SELECT id FROM minions JOIN rollout_minions ON minion_ref = ref WHERE rollout_id = $1", result.RolloutID)
	minions, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("read the plan's minions: %w", err)
	}
	if err := s.verify(ctx, &r, minions...); err != nil || !r.Approval.Stands() {
		return err
	}
	a := r.Approval
	standing := rollout.StandingApproval{ID: a.ID, ApproverID: a.ApproverID, Approver: a.Approver, MaxMinions: a.MaxMinions}
	if err := s.rollouts.ConfirmByRule(ctx, owner, result.RolloutID, standing, func(tx pgx.Tx, _ int64) error { return lockApproved(ctx, tx, r) }); err != nil {
		return err
	}
	_, err = s.DB.Exec(ctx, "UPDATE recurrence_results SET tried_at = $3 WHERE recurrence_id = $1 AND day = $2", r.ID, occurrence.Day, s.Now())
	return err
}

// lockApproved is lock for a recurrence whose approval must still stand too.
func lockApproved(ctx context.Context, tx pgx.Tx, r Recurrence) error {
	if err := lock(ctx, tx, r); err != nil {
		return err
	}
	locked, err := tx.Exec(ctx, "SELECT FROM standing_approvals WHERE id = $1 AND ended_at IS NULL FOR SHARE", r.Approval.ID)
	if err == nil && locked.RowsAffected() == 0 {
		return overtaken()
	}
	return err
}

// ruling is a rollout.AskRule.
func (s *Service) ruling(ctx context.Context, id int64, rule rollout.Rule, minions []string) (ruling rollout.Ruling, err error) {
	found, err := load(ctx, s.DB, &rule.ID)
	if err != nil {
		return ruling, err
	}
	if len(found) == 0 {
		if rule.Standing() {
			ruling.Void = "Its recurring rollout was deleted."
		}
		return ruling, nil
	}
	r := found[0]
	if rule.Standing() {
		if err := s.verify(ctx, &r, minions...); err != nil {
			return ruling, err
		}
		if ruling.Void, err = r.whyVoid(ctx, s.DB, rule.Approval, len(minions)); err != nil || ruling.Void != "" {
			return ruling, err
		}
		if r.State != Active {
			return rollout.Ruling{Wait: rollout.WaitRecurrence.Wait(r.State)}, nil
		}
	}
	if r.leader == nil {
		return ruling, nil
	}
	owner, err := s.actAsOwner(ctx, r)
	if isGone(err) {
		return rollout.Ruling{Wait: rollout.WaitRingUnchecked.Wait(fault.From(err).Message)}, nil
	} else if err != nil {
		return ruling, err
	}
	block, err := s.troubleFor(ctx, owner, r, id)
	if block.Code != "" {
		ruling.Wait = rollout.WaitRingTrouble.Wait(block.Message)
	}
	return ruling, err
}

// whyVoid is empty if the approval that confirmed a rollout stands, or has only been renewed for the same rule and no fewer minions.
func (r Recurrence) whyVoid(ctx context.Context, conn postgres.Conn, approval int64, minions int) (why string, err error) {
	if r.Approval.ID == approval {
		return r.Approval.EndReason, nil
	}
	var ceiling int
	err = conn.QueryRow(ctx, `SELECT max_minions, coalesce((SELECT end_reason FROM standing_approvals
		WHERE recurrence_id = $1 AND id >= $2 AND ended_at IS NOT NULL AND NOT replaced ORDER BY id LIMIT 1), '')
		FROM standing_approvals WHERE id = $2`, r.ID, approval).Scan(&ceiling, &why)
	if why == "" && r.Approval.MaxMinions < min(ceiling, minions) {
		why = "It was replaced by one for fewer minions."
	}
	return why, err
}
