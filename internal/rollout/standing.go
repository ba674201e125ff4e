package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// StandingApproval is a second person's approval of the rule that made a plan.
type StandingApproval struct {
	ID         int64
	ApproverID uuid.UUID
	Approver   string
	MaxMinions int
}

// outside says why a standing approval does not cover a plan, or is empty.
func (a StandingApproval) outside(planned []Host) string {
	removing := slicex.Count(planned, func(host Host) bool { return host.Removals() > 0 })
	unpinned := slicex.Count(planned, func(host Host) bool { return !host.Pinned() || len(host.OtherChanges) > 0 })
	var reasons []string
	if len(planned) > a.MaxMinions {
		reasons = append(reasons, fmt.Sprintf("It has %s, and the approval is for at most %d.", prose.Count(len(planned), "minion"), a.MaxMinions))
	}
	if removing > 0 {
		reasons = append(reasons, "It removes a package from "+prose.Count(removing, "minion")+".")
	}
	if unpinned > 0 {
		reasons = append(reasons, "It runs your site's own states, which are not pinned, on "+prose.Count(unpinned, "minion")+".")
	}
	return strings.Join(reasons, " ")
}

// ConfirmByRule confirms a recurrence's plan as its owner, with the options and the reference that it was created with. A plan that the
// approval does not cover, or that a guard refuses, is left to a person. also is as for ConfirmAnd.
func (s *Service) ConfirmByRule(ctx context.Context, owner permit.Actor, id int64, approval StandingApproval, also func(pgx.Tx, int64) error) error {
	r, err := recordOf(store.New(s.DB).Rollout(ctx, id))
	if err != nil {
		return err
	}
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{withPlans: true})
	if err != nil {
		return err
	}
	if why := approval.outside(inStatus(hosts, HostPlanned)); why != "" {
		return s.LeaveToPerson(ctx, id, WaitOutsideApproval.Wait(why))
	}
	err = s.confirm(ctx, owner, id, Confirmation{ChangeReference: r.rule.ChangeReference, Confirmed: true, AllowMany: true}, &approval, also)
	if err == nil || fault.From(err).Kind >= fault.Internal {
		return err
	}
	return s.LeaveToPerson(ctx, id, WaitNotConfirmed.Wait(withoutNames(err)))
}

// withoutNames words a refusal to confirm for those who may not view every minion.
func withoutNames(refusal error) string {
	guards, refused := errors.AsType[salt.GuardError](refusal)
	if !refused {
		return "The audit log says why (" + fault.From(refusal).Code + ")."
	}
	return strings.Join(slices.Compact(slicex.Map(guards, func(r salt.Refusal) string {
		if len(r.Minions) == 0 {
			return r.Message
		}
		return fmt.Sprintf("The guard %s refused %s.", r.Guard, prose.Count(len(r.Minions), "minion"))
	})), " ")
}

// CheckReference refuses a change reference that the policy would.
func (s *Service) CheckReference(ctx context.Context, reference string) error {
	policy, err := s.Policy(ctx)
	if objection := policy.objectionTo(reference); err == nil && objection != "" {
		return fault.New(fault.Invalid, "bad_reference", "%s", objection)
	}
	return err
}

// LeaveToPerson says why Saltern does not confirm a plan that it made. People hear of each code once.
func (s *Service) LeaveToPerson(ctx context.Context, id int64, why Wait) error {
	return s.transact(ctx, needs{id: id}, func(t *transaction) error {
		if t.rollout.status != Planned {
			return nil
		}
		told := t.rollout.wait.Code == why.Code
		if t.setStatus(Planned, why, nil); told {
			return nil
		}
		if err := t.note(ctx, permit.System(), why.Text); err != nil {
			return err
		}
		const waits = "Nothing is applied until someone reviews and confirms it."
		return notify.Send(ctx, t.tx, notify.Message{Kind: notify.ApprovalNeeded, Path: fmt.Sprintf("/rollouts/%d", id), Minions: refsOf(t.hosts),
			Title: fmt.Sprintf("Rollout %d (%s) waits for confirmation", id, t.rollout.Name),
			Text:  why.Text + " " + waits, Share: notify.Share{Text: "Saltern has not confirmed it by itself. " + waits}})
	})
}

// under returns the rule as a standing approval has confirmed its plan.
func (r *Rule) under(approval StandingApproval, owner permit.Actor) *Rule {
	rule := *r
	rule.Owner, rule.Approval, rule.Approver = owner.Username, approval.ID, approval.Approver
	return &rule
}

// acceptStanding takes the place of the plan's own approval, and tells people while there is time to stop it.
func (t *transaction) acceptStanding(ctx context.Context, o order) error {
	r := &t.rollout
	r.rule, r.ApprovedBy, r.ApprovedAt = o.rule, &o.standing.ApproverID, new(t.Now())
	text := fmt.Sprintf("It goes by the standing approval that %s gave to %s's recurring rollout %q.", r.rule.Approver, r.rule.Owner, r.rule.Name)
	if err := t.note(ctx, permit.System(), text); err != nil {
		return err
	}
	hosts := inStatus(t.hosts, HostWaiting)
	starts := slices.MinFunc(slicex.Map(hosts, func(host Host) time.Time { return o.openings[host.Ref].Start }), time.Time.Compare)
	if wait := r.rule.NotBefore; wait != nil && wait.After(starts) {
		starts = *wait
	}
	about := func(minions string) string {
		return fmt.Sprintf("It will %s %s from %s, unless someone stops it. %s", r.kind.Verb, minions, starts.UTC().Format("15:04 MST on 2 January"), text)
	}
	if err := t.announceCounted(ctx, notify.Planned, "will run by itself", about(prose.Count(len(hosts), "minion")), about("its minions")); err != nil {
		return err
	}
	return t.proceed(ctx)
}
