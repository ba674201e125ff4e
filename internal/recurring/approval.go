package recurring

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/account"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout"
)

const (
	day = 24 * time.Hour
	// DefaultTerm is how long an approval lasts unless it says otherwise.
	DefaultTerm = 180 * day
	// expiryNotice is how long before its end people hear that an approval will run out.
	expiryNotice = 14 * day
	// MaxCeiling is the most minions that an approval can allow in one plan.
	MaxCeiling = 1_000_000
	dateFormat = "2 January 2006"
)

// Approval is a standing approval: a second person's consent that a recurrence confirms its own plans.
type Approval struct {
	ID         int64      `json:"id"`
	Approver   string     `json:"username"`
	ApproverID uuid.UUID  `json:"approved_by"`
	Token      *uuid.UUID `json:"token_id"`
	At         time.Time  `json:"approved_at"`
	Digest     string     `json:"digest"`
	MaxMinions int        `json:"max_minions"`
	Until      time.Time  `json:"until_at"`
	Warned     bool       `json:"warned"`
	// EndReason is empty while it stands. It names no minion.
	EndReason string `json:"end_reason"`
}

// Stands reports whether there is an approval, and it has not ended.
func (a *Approval) Stands() bool { return a != nil && a.EndReason == "" }

// Terms are an approver's part of an approval. Zero fields take the defaults.
type Terms struct {
	// Digest, unless empty, must be the rule's.
	Digest     string
	MaxMinions int
	Until      time.Time
}

// DefaultCeiling leaves room for a fifth more minions than a search matches, and at least two.
func DefaultCeiling(matching int) int { return matching + max(2, matching/5) }

// LatestEnd is the furthest that an approval which is given now can last.
func LatestEnd(now time.Time) time.Time { return now.AddDate(1, 0, 0) }

// CheckApprover returns why the actor cannot approve the recurrence, as far as that does not depend on its minions.
func (r Recurrence) CheckApprover(actor permit.Actor) error {
	switch err := actor.Require(permit.ApprovePatch); {
	case err != nil:
		return err
	case r.OwnerID == actor.UserID:
		return fault.New(fault.Forbidden, "own_recurrence", "Nobody approves their own recurring rollout.")
	case r.ChangeReference == "":
		return fault.New(fault.Conflict, "reference_required", "It has no change reference to confirm its plans with. Its owner must give it one first.")
	}
	return nil
}

// Approve lets a recurrence confirm its own plans, in place of any earlier approval. It needs
// approve:patch on the minions that match now, and on those of each plan for as long as it lasts.
func (s *Service) Approve(ctx context.Context, actor permit.Actor, id int64, terms Terms) error {
	action := audit.Action{Name: "recurrence.approve", Resource: resource(id)}
	r, err := s.examine(ctx, actor, id, &terms)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	action.ChangeReference, action.Under = r.ChangeReference, &audit.Rule{ID: id, Name: r.Name, Owner: r.Owner, Approver: actor.Username}
	action.Args = map[string]any{"digest": r.Digest, "rule": r.facts(r.Owner), "max_minions": terms.MaxMinions, "until": terms.Until.UTC().Format(time.RFC3339)}
	var token *uuid.UUID
	if actor.Token != uuid.Nil {
		token = &actor.Token
	}
	return s.Audit.Change(ctx, actor, permit.ApprovePatch, &action, Topic, func(tx pgx.Tx) error {
		if err := lock(ctx, tx, r); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, "UPDATE standing_approvals SET ended_at = $2, end_reason = 'It was replaced.', replaced = true WHERE recurrence_id = $1 AND ended_at IS NULL", id, s.Now()); err != nil {
			return err
		}
		if _, err := tx.Exec(ctx, `
			WITH retried AS (UPDATE recurrence_results SET tried_at = NULL WHERE recurrence_id = $1 AND tried_at IS NOT NULL)
			INSERT INTO standing_approvals (recurrence_id, digest, approved_by, token_id, approved_at, max_minions, until_at, warned) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			id, r.Digest, actor.UserID, token, s.Now(), terms.MaxMinions, terms.Until, terms.Until.Sub(s.Now()) < expiryNotice); err != nil {
			return err
		}
		return cmp.Or(r.reconsider(ctx, tx), wake(ctx, tx, id))
	})
}

// examine returns the recurrence if the actor may approve it on these terms, and fills their defaults in.
func (s *Service) examine(ctx context.Context, actor permit.Actor, id int64, terms *Terms) (Recurrence, error) {
	if err := actor.Require(permit.ApprovePatch); err != nil {
		return Recurrence{}, err
	}
	r, err := s.Get(ctx, actor, id)
	if err != nil {
		return r, err
	}
	if err := cmp.Or(r.CheckApprover(actor), s.accounts.CheckOwner(ctx, actor, approverRights()...)); err != nil {
		return r, err
	}
	if terms.Digest != "" && terms.Digest != r.Digest {
		return r, fault.New(fault.Conflict, "rule_changed", "The rule changed after you opened it. Read it again.")
	}
	// An earlier approval that has lapsed must end as that, and not as replaced.
	stored, err := only(load(ctx, s.DB, &id))
	if err == nil {
		err = s.verify(ctx, &stored)
	}
	if err != nil {
		return r, err
	}
	minions, err := s.Matching(ctx, r)
	if err != nil {
		return r, err
	}
	if err := actor.Require(permit.ApprovePatch, fleet.IDs(minions)...); err != nil {
		return r, err
	}
	if _, err := s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, "", r.ownerRights(), fleet.IDs(minions)...); err != nil {
		return r, asConflict(err, "It could confirm no plan. ")
	}
	now := s.Now()
	if terms.MaxMinions = cmp.Or(terms.MaxMinions, DefaultCeiling(len(minions))); terms.Until.IsZero() {
		terms.Until = now.Add(DefaultTerm)
	}
	switch {
	case terms.MaxMinions < 1 || terms.MaxMinions > MaxCeiling:
		return r, fault.New(fault.Invalid, "bad_terms", "The ceiling must be from 1 to %d minions.", MaxCeiling)
	case !terms.Until.After(now) || terms.Until.After(LatestEnd(now)):
		return r, fault.New(fault.Invalid, "bad_terms", "An approval must end in the future, and within a year.")
	}
	return r, nil
}

// Matching returns the minions that a recurrence's search finds now for its owner. The caller must have got r from Get.
func (s *Service) Matching(ctx context.Context, r Recurrence) ([]fleet.Identity, error) {
	owner, err := s.actAsOwner(ctx, r)
	if err != nil {
		return nil, asConflict(err, "")
	}
	minions, err := s.targets(ctx, owner, fleet.Query{Search: r.Search, Saved: true})
	if why := r.reasonToStop(err); why != "" {
		return nil, fault.New(fault.Conflict, "cannot_plan", "%s", why)
	}
	return minions, err
}

// asConflict keeps what the owner lacks from reading as the caller's lack of a permission.
func asConflict(err error, lead string) error {
	if known := fault.From(err); known.Code == account.CodeOwnerGone {
		return fault.New(fault.Conflict, known.Code, "%s%s", lead, known.Message)
	}
	return err
}

func approverRights() []permit.Right {
	return []permit.Right{permit.ApprovePatch, permit.ViewMinion, permit.ViewRollout}
}

func (r Recurrence) ownerRights() []permit.Right {
	return append(planRights(), r.Options.WithDefaults(1, r.PlannedScope()).Rights(r.PlannedScope())...)
}

// Revoke ends a standing approval. What it has confirmed and not yet started then waits for a person. It needs approve:patch.
func (s *Service) Revoke(ctx context.Context, actor permit.Actor, id int64) error {
	r, err := s.Get(ctx, actor, id)
	if err = cmp.Or(actor.Require(permit.ApprovePatch), err); err == nil && !r.Approval.Stands() {
		err = fault.New(fault.Conflict, "not_approved", "%s has no standing approval.", r.Name)
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, audit.Action{Name: "recurrence.revoke", Resource: resource(id)}, err)
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		return s.end(ctx, tx, actor, "recurrence.revoke", r, actor.Username+" revoked it.")
	})
}

// lapse says why a standing approval no longer holds, by what the recurrence itself shows.
func (r Recurrence) lapse(now time.Time) string {
	switch {
	case r.Approval.Digest != r.Digest:
		return "The rule was edited: the recurring rollout, its window, a group in its search, or an earlier ring."
	case !now.Before(r.Approval.Until):
		return "It ran out on " + r.Approval.Until.UTC().Format(dateFormat) + "."
	}
	return ""
}

// verify ends a standing approval that no longer holds, for good. Both people must have their rights on the minions.
func (s *Service) verify(ctx context.Context, r *Recurrence, minions ...string) error {
	if !r.Approval.Stands() {
		return nil
	}
	why, err := s.lostRight(ctx, *r, minions)
	if why = cmp.Or(r.lapse(s.Now()), why); err != nil || why == "" {
		return err
	}
	if err := s.DB.Tx(ctx, func(tx pgx.Tx) error { return s.end(ctx, tx, permit.System(), "recurrence.void", *r, why) }); err != nil {
		return err
	}
	r.Approval.EndReason = why
	return nil
}

func (s *Service) lostRight(ctx context.Context, r Recurrence, minions []string) (string, error) {
	_, err := s.accounts.ActAs(ctx, account.Owner{ID: r.OwnerID}, "", r.ownerRights(), minions...)
	if isGone(err) {
		return fault.From(err).Message, nil
	}
	if err == nil {
		_, err = s.accounts.ActAs(ctx, account.Owner{ID: r.Approval.ApproverID, Token: r.Approval.Token}, "", approverRights(), minions...)
	}
	if isGone(err) {
		return fmt.Sprintf("Its approver, %s, may no longer approve all of its minions, or the API token that they used was revoked.", r.Approval.Approver), nil
	}
	return "", err
}

// end does nothing if the approval has already ended.
func (s *Service) end(ctx context.Context, tx pgx.Tx, actor permit.Actor, verb string, r Recurrence, why string) error {
	ended, err := tx.Exec(ctx, "UPDATE standing_approvals SET ended_at = $2, end_reason = $3 WHERE id = $1 AND ended_at IS NULL", r.Approval.ID, s.Now(), why)
	if err != nil || ended.RowsAffected() == 0 {
		return err
	}
	if err := s.Audit.Record(ctx, tx, actor, r.action(verb), audit.Success(why)); err != nil {
		return err
	}
	if err := r.tell(ctx, tx, notify.ApprovalNeeded, "has lost its standing approval", why+" Its plans wait for a person until it is approved again."); err != nil {
		return err
	}
	if err := r.reconsider(ctx, tx); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, Topic)
}

// reconsider has the recurrence's unfinished rollouts ask for a ruling. It comes late in a transaction, as waking them does in theirs.
func (r Recurrence) reconsider(ctx context.Context, tx pgx.Tx) error {
	for _, result := range r.Results {
		if result.Status.Active() {
			if err := rollout.Reconsider(ctx, tx, result.RolloutID); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Service) warnOfExpiry(ctx context.Context, r Recurrence) error {
	if !r.Approval.Stands() || r.Approval.Warned || r.Approval.Until.Sub(s.Now()) > expiryNotice {
		return nil
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		marked, err := tx.Exec(ctx, "UPDATE standing_approvals SET warned = true WHERE id = $1 AND NOT warned", r.Approval.ID)
		if err != nil || marked.RowsAffected() == 0 {
			return err
		}
		return r.tell(ctx, tx, notify.ApprovalNeeded, "will soon lose its standing approval",
			"It runs out on "+r.Approval.Until.UTC().Format(dateFormat)+". Approve it again, or its plans will wait for a person.")
	})
}

func (r Recurrence) action(name string) audit.Action {
	action := audit.Action{Name: name, Resource: resource(r.ID), Args: map[string]any{"name": r.Name}}
	if r.Approval.Stands() {
		action.Under = &audit.Rule{ID: r.ID, Name: r.Name, Owner: r.Owner, Approver: r.Approval.Approver}
	}
	return action
}
