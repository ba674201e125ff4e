package rollout

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
)

// digestOf identifies what an approval would cover: the minions still to go, their plans and the options.
func digestOf(r record, hosts []Host) string {
	sum := sha256.New()
	// Neither writing to a hash nor encoding these types can fail.
	_ = json.NewEncoder(sum).Encode([]any{r.scope, r.options, r.ChangeReference})
	for _, host := range inStatus(hosts, HostWaiting) {
		_, _ = fmt.Fprintf(sum, "%d %d %q %q %q\n", host.Ref, *host.Wave, host.Plan, host.OtherChanges, host.Work.Steps)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

func (t *transaction) askForApproval(ctx context.Context, requester permit.Actor) error {
	t.rollout.rule, t.rollout.ApprovedBy, t.rollout.ApprovedAt = t.rollout.rule.withoutApproval(), nil, nil
	t.setStatus(AwaitingApproval, Wait{}, nil)
	return t.announceApproval(ctx, requester.Username)
}

func (r record) belongsTo(actor permit.Actor) bool {
	return r.CreatedBy == actor.UserID || r.ActingFor == actor.UserID || r.ConfirmedBy != nil && *r.ConfirmedBy == actor.UserID
}

// Approve lets a confirmed plan go ahead. It needs approve:patch on all the minions,
// and nobody approves their own. With a digest, it refuses if that is no longer the plan's.
func (s *Service) Approve(ctx context.Context, actor permit.Actor, id int64, digest string) error {
	return s.intervene(ctx, actor, intervention{"rollout.approve", id, permit.ApprovePatch, []Status{AwaitingApproval}}, func(t *transaction, action audit.Action) error {
		if t.rollout.belongsTo(actor) {
			return fault.New(fault.Forbidden, "own_rollout", "Nobody approves their own rollout.")
		}
		covered := digestOf(t.rollout, t.hosts)
		if digest != "" && digest != covered {
			return fault.New(fault.Conflict, "plan_changed", "The plan or its options changed after you opened it. Read it again.")
		}
		t.rollout.ApprovedBy, t.rollout.ApprovedAt = &actor.UserID, new(t.Now())
		action.Args = map[string]any{"digest": covered, "options": t.rollout.options}
		if err := t.report(ctx, actor, action, "Approved the plan."); err != nil {
			return err
		}
		return t.proceed(ctx)
	})
}

// Decline cancels a rollout that awaits approval, or that goes by a standing one. It needs approve:patch and a reason.
func (s *Service) Decline(ctx context.Context, actor permit.Actor, id int64, reason string) error {
	return s.intervene(ctx, actor, intervention{"rollout.decline", id, permit.ApprovePatch, unfinished()}, func(t *transaction, action audit.Action) error {
		if t.rollout.status != AwaitingApproval && !t.rollout.rule.Standing() {
			return wrongStatus(t.rollout.status)
		}
		reason, err := requireReason(reason)
		if err != nil {
			return err
		}
		t.rollout.DeclinedBy, t.rollout.DeclineReason = actor.Username, reason
		return t.cancel(ctx, actor, action, "Declined: "+reason)
	})
}

// Override lets a confirmed rollout ignore windows and freezes. It needs override:patch
// and a reason. As that widens what was approved, an approval has to be given again.
func (s *Service) Override(ctx context.Context, actor permit.Actor, id int64, reason string) error {
	when := []Status{AwaitingApproval, Scheduled, Running}
	return s.intervene(ctx, actor, intervention{"rollout.override", id, permit.OverridePatch, when}, func(t *transaction, action audit.Action) (err error) {
		if t.rollout.options.OverrideReason, err = requireReason(reason); err != nil {
			return err
		}
		if err := authorize(actor, t.hosts, t.rollout.options.Rights(t.rollout.scope)...); err != nil {
			return err
		}
		t.rollout.actFor(actor)
		t.rollout.options.StartAt = nil
		if err := t.report(ctx, actor, action, "Overrode windows and freezes: "+t.rollout.options.OverrideReason); err != nil {
			return err
		}
		if t.rollout.status == AwaitingApproval || t.rollout.ApprovedBy != nil {
			return t.askForApproval(ctx, actor)
		}
		return t.proceed(ctx)
	})
}

func requireReason(reason string) (string, error) {
	if reason = strings.TrimSpace(reason); reason == "" || !isOneLine(reason) {
		return "", fault.New(fault.Invalid, "reason_required", "Give a reason, in one line of at most %d characters.", maxLineLength)
	}
	return reason, nil
}
