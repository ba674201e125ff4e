package rollout

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
)

// MaxReferenceLength is the longest change reference, in characters.
const MaxReferenceLength = 200

// Confirmation is a person's order to apply a plan.
type Confirmation struct {
	ChangeReference string
	Confirmed       bool
	AllowMany       bool
}

// Confirm checks every guard and, if none refuses, has the plan applied in the
// background. It needs apply:patch on all the rollout's minions. A refusal is a
// fault whose cause is a salt.GuardError. Of simultaneous calls, one succeeds.
func (s *Service) Confirm(ctx context.Context, actor permit.Actor, id int64, confirmation Confirmation) error {
	confirmation.ChangeReference = strings.TrimSpace(confirmation.ChangeReference)
	hosts, err := loadHosts(ctx, s.DB, id)
	if err != nil {
		return err
	}
	action := auditAction("rollout.confirm", id, hosts)
	action.ChangeReference = confirmation.ChangeReference
	action.Args = map[string]any{"confirm_real_apply": confirmation.Confirmed, "allow_more_than_eight_minions": confirmation.AllowMany}
	if err := authorize(actor, permit.ApplyPatch, hosts); err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	seen, unchecked := s.lookAtPlanned(ctx, hosts)
	if len(inStatus(hosts, HostPlanning)) > 0 {
		// Even if it ends before we hold the lock, nobody has read its plan.
		unchecked = append(unchecked, checkState(Planning)...)
	}
	err = s.change(ctx, id, func(c *change) error {
		if refusals := append(s.checkRollout(c, confirmation, seen), unchecked...); len(refusals) > 0 {
			return refused(refusals)
		}
		if err := s.begin(ctx, c, actor, confirmation); err != nil {
			return err
		}
		return s.Audit.Record(ctx, c.tx, actor, action, audit.Outcome{Result: audit.Succeeded, Code: http.StatusAccepted})
	})
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	return nil
}

// lookAtPlanned asks each master about its planned hosts. A guard that cannot be checked refuses.
func (s *Service) lookAtPlanned(ctx context.Context, hosts []Host) (seen map[string]*sighting, unchecked salt.GuardError) {
	seen = map[string]*sighting{}
	for master, group := range byMaster(inStatus(hosts, HostPlanned)) {
		if sighted, err := s.look(ctx, master, group); err == nil {
			seen[master] = &sighted
		} else {
			unchecked = append(unchecked, salt.Refusal{Guard: salt.GuardIdle, Minions: idsOf(group),
				Message: "Could not check that no patch run is in progress. " + fault.From(err).Message})
		}
	}
	return seen, unchecked
}

func (s *Service) checkRollout(c *change, confirmation Confirmation, seen map[string]*sighting) salt.GuardError {
	refusals := checkState(Status(c.rollout.Status))
	hosts := inStatus(c.hosts, HostPlanned)
	if len(hosts) > salt.MaxBatch && !confirmation.AllowMany {
		refusals = append(refusals, salt.Refusal{Guard: salt.GuardBatchSize,
			Message: fmt.Sprintf("The plan has %d minions. More than eight need the explicit override.", len(hosts))})
	}
	if reference := confirmation.ChangeReference; utf8.RuneCountInString(reference) > MaxReferenceLength ||
		!utf8.ValidString(reference) || strings.ContainsFunc(reference, unicode.IsControl) {
		refusals = append(refusals, salt.Refusal{Guard: salt.GuardChangeReference,
			Message: fmt.Sprintf("A change reference is one line of at most %d characters.", MaxReferenceLength)})
	}
	if len(hosts) == 0 {
		// There is nothing to apply, but the other guards still have their say.
		hosts, seen = c.hosts, nil
	}
	// The size was judged above, across masters.
	confirmation.AllowMany = true
	groups := byMaster(hosts)
	for _, master := range slices.Sorted(maps.Keys(groups)) {
		refusals = append(refusals, s.checkHosts(master, confirmation, groups[master], seen[master])...)
	}
	return refusals
}

func checkState(status Status) salt.GuardError {
	switch status {
	case Planned:
		return nil
	case Planning:
		return salt.GuardError{{Guard: salt.GuardDryRun, Message: "The dry run has not finished."}}
	case Running:
		return salt.GuardError{{Guard: salt.GuardIdle, Message: "This rollout is already being applied."}}
	}
	return salt.GuardError{{Guard: salt.GuardDryRun, Message: fmt.Sprintf("This rollout has ended (%s) and has no plan left to apply.", status)}}
}

// begin locks the planned hosts and queues them.
func (s *Service) begin(ctx context.Context, c *change, actor permit.Actor, confirmation Confirmation) error {
	hosts := inStatus(c.hosts, HostPlanned)
	locked, err := c.queries.TakeLocks(ctx, store.TakeLocksParams{RolloutID: c.rollout.ID, Purpose: kindApply, Refs: refsOf(hosts)})
	if err != nil {
		return fmt.Errorf("lock the minions: %w", err)
	}
	if len(locked) < len(hosts) {
		taken := idsOf(filter(hosts, func(host Host) bool { return !slices.Contains(locked, host.Ref) }))
		return refused(salt.GuardError{{Guard: salt.GuardIdle, Minions: taken, Message: "Another rollout has just started on " + fault.Names(taken) + "."}})
	}
	c.rollout.Status, c.rollout.ChangeReference = string(Running), confirmation.ChangeReference
	if err := c.queries.Confirm(ctx, store.ConfirmParams{ID: c.rollout.ID, ConfirmedBy: &actor.UserID, ConfirmedAt: new(s.Now()),
		ChangeReference: confirmation.ChangeReference, AllowMany: confirmation.AllowMany}); err != nil {
		return fmt.Errorf("confirm the rollout: %w", err)
	}
	if err := c.save(ctx, allWith(hosts, HostWaiting, "")...); err != nil {
		return err
	}
	return wake(ctx, c.tx, c.rollout.ID)
}

// refused is Invalid when correcting the request would be enough, and otherwise a Conflict.
func refused(refusals salt.GuardError) error {
	kind := fault.Invalid
	var distinct salt.GuardError
	var sentences []string
	for _, refusal := range refusals {
		if !slices.Contains([]salt.Guard{salt.GuardConfirm, salt.GuardChangeReference, salt.GuardBatchSize}, refusal.Guard) {
			kind = fault.Conflict
		}
		if sentence := fmt.Sprintf("[%s] %s", refusal.Guard, refusal.Message); !slices.Contains(sentences, sentence) {
			distinct, sentences = append(distinct, refusal), append(sentences, sentence)
		}
	}
	return &fault.Error{Kind: kind, Code: "guard_refused", Message: "The apply was refused. " + strings.Join(sentences, " "), Cause: distinct}
}
