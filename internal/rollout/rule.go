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

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Rule is the recurrence that planned a rollout, and that has a say whenever a minion of it is to start.
type Rule struct {
	ID              int64  `json:"recurrence_id"`
	Name            string `json:"name"`
	Owner           string `json:"owner"`
	ChangeReference string `json:"change_reference,omitempty"`
	// Approval and Approver are set for as long as the rollout goes by a standing approval.
	Approval int64  `json:"approval_id,omitempty"`
	Approver string `json:"approver,omitempty" doc:"Present if it goes by this person's standing approval."`
	// NotBefore is set for a ring.
	NotBefore *time.Time `json:"not_before,omitempty" doc:"When a ring's wait is over."`
}

// Standing reports whether the rollout goes by a standing approval. A nil Rule does not.
func (r *Rule) Standing() bool { return r != nil && r.Approval != 0 }

// audited is what every audit record of the rollout says of it.
func (r *Rule) audited() *audit.Rule {
	if !r.Standing() {
		return nil
	}
	return &audit.Rule{ID: r.ID, Name: r.Name, Owner: r.Owner, Approver: r.Approver}
}

// Ruling is what a recurrence says of its rollout now. The zero Ruling lets minions start. Neither text names one.
type Ruling struct {
	// Void is why the standing approval no longer covers the rollout.
	Void string
	// Hold is why minions must wait.
	Hold string
}

// AskRule returns the ruling on a rollout, whose minions have these ids.
type AskRule func(ctx context.Context, id int64, rule Rule, minions []string) (Ruling, error)

// AskRulesWith says whom to ask. It is called once, before the background work starts.
func (s *Service) AskRulesWith(ask AskRule) { s.askRule = ask }

// rulingLife is how long a ruling holds while its transaction waits for other rollouts.
const rulingLife = 30 * time.Second

// admitByRule is admit, after asking the rollout's rule if it has one. That takes connections of its own, so it comes before the transaction.
// held means that no minion may be sent its first change.
func (s *Service) admitByRule(ctx context.Context, r record) (held bool, err error) {
	var ruling Ruling
	asked := s.Now()
	if r.rule != nil {
		hosts, err := loadHosts(ctx, s.DB, r.ID, hostQuery{})
		if err != nil {
			return true, err
		}
		if ruling, err = s.askRule(ctx, r.ID, *r.rule, IDs(hosts)); err != nil {
			return true, fmt.Errorf("ask the rule of rollout %d: %w", r.ID, err)
		}
	}
	err = s.transact(ctx, needs{id: r.ID, admits: true}, func(t *transaction) error {
		if r.rule != nil && r.rule.Approval == t.rollout.rule.Approval && t.Now().Sub(asked) < rulingLife {
			if err := t.obey(ctx, ruling); err != nil {
				return err
			}
		}
		held = r.rule != nil && (t.ruling == nil || ruling.Hold != "")
		return t.admit(ctx)
	})
	return held, err
}

// obey takes in a ruling. Once a standing approval is void, a person must approve what is left.
func (t *transaction) obey(ctx context.Context, ruling Ruling) error {
	untouched := slicex.Filter(t.hosts, func(host Host) bool { return host.untouched(t.rollout.kind) })
	if t.ruling = &ruling; ruling.Hold != "" {
		return t.save(ctx, slicex.Map(slicex.Filter(untouched, func(host Host) bool { return !host.sent }), t.rollout.putBack)...)
	}
	if ruling.Void == "" || len(untouched)+len(inStatus(t.hosts, HostWaiting)) == 0 || !t.rollout.status.Active() {
		return nil
	}
	why := "Its standing approval has ended. " + ruling.Void
	if err := t.report(ctx, permit.System(), t.rollout.action("rollout.void", t.hosts), why); err != nil {
		return err
	}
	t.rollout.rule, t.rollout.ApprovedBy, t.rollout.ApprovedAt = t.rollout.rule.withoutApproval(), nil, nil
	t.setStatus(AwaitingApproval, why, nil)
	return t.announce(ctx, notify.ApprovalNeeded, "needs approval", why+" No more minions start until someone approves the plan.")
}

func (r *Rule) withoutApproval() *Rule {
	if !r.Standing() {
		return r
	}
	rule := *r
	rule.Approval, rule.Approver = 0, ""
	return &rule
}

// ruled returns the decision as the rollout's rule allows it. Without a ruling no minion starts; the step task then asks for one.
func (t *transaction) ruled(next decision) decision {
	held := Scheduled
	if len(inStatus(t.hosts, HostApplying, HostRebooting)) > 0 {
		held = Running
	}
	switch rule := t.rollout.rule; {
	case rule == nil || len(next.start) == 0:
		return next
	case t.ruling == nil:
		return decision{status: Running}
	case t.ruling.Hold != "":
		return decision{status: held, hold: t.ruling.Hold}
	case rule.NotBefore != nil && t.Now().Before(*rule.NotBefore):
		return decision{status: held, hold: "Waiting until the earlier ring has had its time.", until: *rule.NotBefore}
	}
	return next
}

// Standing is a second person's approval of the rule that made a plan.
type Standing struct {
	ID         int64
	ApproverID uuid.UUID
	Approver   string
	MaxMinions int
}

// outside says why a standing approval does not cover a plan, or is empty.
func (a Standing) outside(planned []Host) string {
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
func (s *Service) ConfirmByRule(ctx context.Context, owner permit.Actor, id int64, approval Standing, also func(pgx.Tx, int64) error) error {
	r, err := recordOf(store.New(s.DB).Rollout(ctx, id))
	if err != nil {
		return err
	}
	hosts, err := loadHosts(ctx, s.DB, id, hostQuery{withPlans: true})
	if err != nil {
		return err
	}
	if why := approval.outside(inStatus(hosts, HostPlanned)); why != "" {
		return s.LeaveToPerson(ctx, id, "The plan is outside its standing approval. "+why)
	}
	err = s.confirm(ctx, owner, id, Confirmation{ChangeReference: r.rule.ChangeReference, Confirmed: true, AllowMany: true}, &approval, also)
	if err == nil || fault.From(err).Kind >= fault.Internal {
		return err
	}
	return s.LeaveToPerson(ctx, id, "Saltern could not confirm the plan. "+withoutNames(err))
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
	if refusals := policy.checkReference(reference); err == nil && len(refusals) > 0 {
		return fault.New(fault.Invalid, "bad_reference", "%s", refusals[0].Message)
	}
	return err
}

// Reconsider has an unfinished rollout ask its rule again at once.
func Reconsider(ctx context.Context, tx pgx.Tx, id int64) error { return wake(ctx, tx, id) }

// LeaveToPerson says, once, why Saltern does not confirm a plan that it made. why names no minion.
func (s *Service) LeaveToPerson(ctx context.Context, id int64, why string) error {
	return s.transact(ctx, needs{id: id}, func(t *transaction) error {
		if t.rollout.status != Planned || t.rollout.Hold == why {
			return nil
		}
		t.setStatus(Planned, why, nil)
		if err := t.note(ctx, permit.System(), why); err != nil {
			return err
		}
		const waits = "Nothing is applied until someone reviews and confirms it."
		return notify.Send(ctx, t.tx, notify.Message{Kind: notify.ApprovalNeeded, Path: fmt.Sprintf("/rollouts/%d", id), Minions: refsOf(t.hosts),
			Title: fmt.Sprintf("Rollout %d (%s) waits for confirmation", id, t.rollout.Name),
			Text:  why + " " + waits, Share: notify.Share{Text: "Saltern has not confirmed it by itself. " + waits}})
	})
}

// under returns the rule as a standing approval has confirmed its plan.
func (r *Rule) under(approval Standing, owner permit.Actor) *Rule {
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
