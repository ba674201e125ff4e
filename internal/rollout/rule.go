package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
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
	// Wait is why minions must wait.
	Wait Wait
}

// AskRule returns the ruling on a rollout, whose minions have these ids.
type AskRule func(ctx context.Context, id int64, rule Rule, minions []string) (Ruling, error)

// AskRulesWith says whom to ask. It is called once, before the background work starts.
func (s *Service) AskRulesWith(ask AskRule, kept KeptByRules) { s.askRule, s.keptByRules = ask, kept }

// rulingLife is how long a ruling holds while its transaction waits for other rollouts.
const rulingLife = 30 * time.Second

// admitByRule is admit, after asking the rollout's rule if it has one. That takes connections of its own, so it comes before the transaction.
// held means that no minion may be sent its first change.
func (s *Service) admitByRule(ctx context.Context, r record) (held bool, err error) {
	var ruling Ruling
	asked := s.Now()
	if r.rule != nil {
		minions, err := store.New(s.DB).MinionIDs(ctx, r.ID)
		if err != nil {
			return true, err
		}
		if ruling, err = s.askRule(ctx, r.ID, *r.rule, minions); err != nil {
			return true, fmt.Errorf("ask the rule of rollout %d: %w", r.ID, err)
		}
	}
	// Only a ruling that is in the way concerns every minion.
	needed := needs{id: r.ID, admits: true}
	if ruling == (Ruling{}) {
		needed.hosts = noHosts()
	}
	err = s.transact(ctx, needed, func(t *transaction) error {
		if r.rule != nil && r.rule.Approval == t.rollout.rule.Approval && t.Now().Sub(asked) < rulingLife {
			if err := t.obey(ctx, ruling); err != nil {
				return err
			}
		}
		held = r.rule != nil && (t.ruling == nil || ruling.Wait.Code != "")
		return t.admit(ctx)
	})
	return held, err
}

// obey takes in a ruling. Once a standing approval is void, a person must approve what is left.
func (t *transaction) obey(ctx context.Context, ruling Ruling) error {
	untouched := slicex.Filter(t.hosts, func(host Host) bool { return host.untouched(t.rollout.kind) })
	if t.ruling = &ruling; ruling.Wait.Code != "" {
		return t.save(ctx, slicex.Map(slicex.Filter(untouched, func(host Host) bool { return !host.sent }), t.rollout.putBack)...)
	}
	if ruling.Void == "" || len(untouched)+len(inStatus(t.hosts, HostWaiting)) == 0 || !t.rollout.status.Active() {
		return nil
	}
	why := WaitApprovalEnded.Wait(ruling.Void)
	if err := t.report(ctx, permit.System(), t.rollout.action("rollout.void", t.hosts), why.Text); err != nil {
		return err
	}
	t.rollout.rule, t.rollout.ApprovedBy, t.rollout.ApprovedAt = t.rollout.rule.withoutApproval(), nil, nil
	t.setStatus(AwaitingApproval, why, nil)
	return t.announce(ctx, notify.ApprovalNeeded, "needs approval", why.Text+" No more minions start until someone approves the plan.")
}

func (r *Rule) withoutApproval() *Rule {
	if !r.Standing() {
		return r
	}
	rule := *r
	rule.Approval, rule.Approver = 0, ""
	return &rule
}

// ruled returns the decision as the rollout's rule allows it. Without a ruling no minion starts; the dispatch task then asks for one.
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
	case t.ruling.Wait.Code != "":
		return decision{status: held, wait: t.ruling.Wait}
	case rule.NotBefore != nil && t.Now().Before(*rule.NotBefore):
		return decision{status: held, wait: WaitRingTime.Wait(), until: *rule.NotBefore}
	}
	return next
}

// Reconsider has an unfinished rollout ask its rule again at once.
func Reconsider(ctx context.Context, tx pgx.Tx, id int64) error { return wake(ctx, tx, id) }
