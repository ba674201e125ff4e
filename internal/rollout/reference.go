package rollout

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/changecheck"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskReference schedule.Kind = "rollout.reference"
	// referenceTries is how often a system that gives no answer is asked before a start, when nobody may be watching.
	referenceTries = 3
)

// askAtConfirmation makes no call for an order that would be refused without one.
func (s *Service) askAtConfirmation(ctx context.Context, o order) (refusal string, err error) {
	if o.status != Planned || o.ChangeReference == "" || o.policy.objectionTo(o.ChangeReference) != "" {
		return "", nil
	}
	verdict, err := s.changes.Ask(ctx, o.ChangeReference)
	if err != nil || verdict.Allows() {
		return "", err
	}
	return cmp.Or(verdict.Words, string(verdict.Answer)), nil
}

// gateOnReference holds a decision's starts back until the change reference has a yes. That lasts only until the rollout next waits.
func (t *transaction) gateOnReference(ctx context.Context, next decision) (decision, error) {
	if next.wait.Code != "" {
		return next, t.setReferencePassed(ctx, false)
	}
	if len(next.start) == 0 || t.rollout.ReferencePassed {
		return next, nil
	}
	if enabled, err := changecheck.Enabled(ctx, t.tx); err != nil || !enabled {
		return next, err
	}
	next.start, next.wait = nil, WaitReference.Wait()
	return next, schedule.Wake(ctx, t.tx, taskReference, strconv.FormatInt(t.rollout.ID, 10))
}

func (t *transaction) setReferencePassed(ctx context.Context, passed bool) error {
	if t.rollout.ReferencePassed == passed {
		return nil
	}
	t.rollout.ReferencePassed = passed
	if err := t.queries.SetReferencePassed(ctx, store.SetReferencePassedParams{ID: t.rollout.ID, Passed: passed}); err != nil {
		return fmt.Errorf("store the check of the change reference: %w", err)
	}
	return nil
}

// askAtStart is a task of its own, so that the call holds no lock and delays no minion in flight.
func (s *Service) askAtStart(ctx context.Context, subject string) (time.Duration, error) {
	id, err := strconv.ParseInt(subject, 10, 64)
	if err != nil {
		return 0, err
	}
	rollout, err := recordOf(store.New(s.DB).Rollout(ctx, id))
	if err != nil || rollout.wait.Code != WaitReference {
		return schedule.Done, err
	}
	verdict, err := s.changes.Ask(ctx, rollout.ChangeReference)
	for try := 1; err == nil && verdict.Answer == changecheck.NoAnswer && try < referenceTries; try++ {
		background.Sleep(ctx, s.timing.Probe)
		verdict, err = s.changes.Ask(ctx, rollout.ChangeReference)
	}
	if err != nil {
		return 0, err
	}
	return schedule.Done, s.transact(ctx, needs{id: id, admits: true}, func(t *transaction) error {
		switch {
		case t.rollout.wait.Code != WaitReference:
			return nil
		case !verdict.Allows():
			return t.pause(ctx, permit.System(), WaitReferenceRefused.Wait(verdict.Words))
		case verdict.Answer == changecheck.Yes:
			if err := t.acceptReference(ctx, verdict); err != nil {
				return err
			}
		}
		return t.admit(ctx)
	})
}

func (t *transaction) acceptReference(ctx context.Context, verdict changecheck.Verdict) error {
	if err := t.Audit.Record(ctx, t.tx, permit.System(), t.rollout.action("rollout.check_reference", t.hosts), audit.Success(verdict.Words)); err != nil {
		return err
	}
	if err := t.note(ctx, permit.System(), verdict.Words); err != nil {
		return err
	}
	return t.setReferencePassed(ctx, true)
}
