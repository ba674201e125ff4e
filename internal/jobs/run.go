package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// rawSendTimeout bounds how long a raw call keeps rollouts from taking locks.
const rawSendTimeout = 20 * time.Second

// Request asks for one call of a draft to be run.
type Request struct {
	Draft
	// Call counts from 1. It may be 0 if the draft holds one call.
	Call int
	// Confirmation comes from the call's Review. A raw call needs it.
	Confirmation string
}

// Started is a job that Run has stored.
type Started struct {
	Name
	Minions []string
}

// caller is the read handle or the raw one.
type caller interface {
	Execute(ctx context.Context, call callformat.Call) (salt.Reply, error)
	Submit(ctx context.Context, jid string, call callformat.Call) (salt.Submitted, error)
}

// Run sends a call once, after its job and its audit intent are stored. It waits for a runner
// or wheel call, and not for minions. With an error, the JID is set if there is a job to look at.
func (s *Service) Run(ctx context.Context, actor permit.Actor, request Request) (Started, error) {
	review, err := s.reviewAgain(ctx, actor, request)
	action := actionOf(review)
	if err != nil {
		return s.refuse(ctx, actor, request, action, err)
	}
	started := Started{Name{review.Master, salt.NewJID(s.now())}, review.Minions}
	action.JID = started.JID
	ref, err := s.intend(ctx, actor, review, request.Confirmation, action)
	if err != nil {
		return s.refuse(ctx, actor, request, action, err)
	}
	// Once the intent is stored, a closed browser tab must not stop us recording what happened.
	ctx = context.WithoutCancel(ctx)
	if review.Call.Client.Family() != callformat.Local {
		return started, s.runOnMaster(ctx, ref, review)
	}
	submitted, err := s.submit(ctx, started.JID, review)
	if err != nil {
		return started, s.recordSendError(ctx, ref, review.Minions, err)
	}
	started.Minions = submitted.Minions
	return started, s.change(ctx, ref, func(tx pgx.Tx, _ *store.Job) error {
		published := map[string]bool{}
		for _, id := range submitted.Minions {
			published[id] = true
		}
		dropped := slices.DeleteFunc(slices.Clone(review.Minions), func(id string) bool { return published[id] })
		return errors.Join(expect(ctx, tx, ref, submitted.Minions),
			mark(ctx, tx, ref, dropped, Failed, "The master did not send the job to this minion."))
	})
}

// admit judges the call afresh: anything may have changed since it was shown.
func (s *Service) reviewAgain(ctx context.Context, actor permit.Actor, request Request) (Review, error) {
	master, parsed, err := s.readDraft(actor, request.Draft)
	if err != nil {
		return Review{}, err
	}
	if request.Call == 0 && len(parsed.Calls) == 1 {
		request.Call = 1
	}
	if request.Call < 1 || request.Call > len(parsed.Calls) {
		return Review{}, fault.New(fault.Invalid, "bad_call", "Say which call to run, from 1 to %d.", len(parsed.Calls))
	}
	review, err := s.review(ctx, actor, master, parsed.Calls[request.Call-1], matchCache{})
	nonce, _, _ := strings.Cut(request.Confirmation, ".")
	switch {
	case err != nil:
	case review.Refusal != nil:
		err = review.Refusal
	case request.Confirmation == "" && review.Raw:
		err = fault.New(fault.Conflict, "confirmation_required", "This call is not allow-listed. Review it and confirm it first.")
	case request.Confirmation != "" && request.Confirmation != review.confirmation(actor, nonce):
		err = fault.New(fault.Conflict, "review_outdated", "The call or its minions have changed since the review, so nothing was sent. Review it again.")
	}
	return review, err
}

func actionOf(review Review) audit.Action {
	call := review.Call.Redacted()
	action := audit.Action{Name: "salt.run", Resource: "salt:" + call.Function, Master: review.Master}
	if call.Function == "" {
		return action
	}
	action.Args = map[string]any{"client": call.Client, "fun": call.Function, "args": call.Args, "kwargs": call.Kwargs, "raw": review.Raw}
	if len(call.Options) > 0 {
		action.Args["options"] = call.Options
	}
	if !call.Target.IsZero() {
		action.Args["target"], action.Args["target_type"] = call.Target.Expression+strings.Join(call.Target.IDs, ","), call.Target.Type
	}
	if action.Minions = review.Minions; len(action.Minions) == 0 {
		// The call could name any minion, so only those who may view them all get to read it.
		action.Minions = []string{"*"}
	}
	return action
}

// refuse records a refusal. A second submission of one review is pointed to the job of the first.
func (s *Service) refuse(ctx context.Context, actor permit.Actor, request Request, action audit.Action, reason error) (Started, error) {
	var first Started
	// Whatever has changed since, to say that nothing was sent would invite sending it again.
	if request.Confirmation != "" && action.Master != "" {
		jid, err := store.New(s.db).JobOfConfirmation(ctx, new(postgres.Text(request.Confirmation)))
		if err == nil {
			first.Name, action.JID, reason = Name{action.Master, jid}, jid, alreadySent()
		} else if !postgres.IsNoRows(err) || fault.From(reason).Code == "already_sent" {
			return first, fmt.Errorf("find the job of a confirmation: %w", err)
		}
	}
	return first, s.audit.Refuse(ctx, actor, action, reason)
}

func alreadySent() error {
	return fault.New(fault.Conflict, "already_sent", "A call was already sent with this confirmation, and nothing has been sent again.")
}

func (s *Service) intend(ctx context.Context, actor permit.Actor, review Review, confirmation string, action audit.Action) (ref int64, err error) {
	row := s.newRow(Name{review.Master, action.JID}, review.Call, actor.Username)
	row.Origin, row.Sender = string(FromRun), &actor.UserID
	if confirmation != "" {
		row.Confirmation = new(postgres.Text(confirmation))
	}
	err = s.db.Tx(ctx, func(tx pgx.Tx) error {
		intent, err := s.audit.Intend(ctx, tx, actor, action)
		if err != nil {
			return err
		}
		row.AuditID = &intent
		stored, err := store.New(tx).InsertJob(ctx, row)
		if postgres.IsNoRows(err) && confirmation != "" {
			return alreadySent()
		}
		if err != nil {
			return fmt.Errorf("record the job: %w", err)
		}
		// The plan is stored first, so that the job is followed even if this process dies.
		planned, expected := stored, []string{theMaster}
		planned.ProbeAt = new(s.now().Add(firstProbe))
		if hasOwnJID(stored) {
			planned.LookAt, expected = new(s.now().Add(quickLook)), review.Minions
		}
		ref = stored.Ref
		return errors.Join(expect(ctx, tx, ref, expected), storeDueTimes(ctx, tx, stored, planned), postgres.Signal(ctx, tx, Topic))
	})
	return ref, err
}

func (s *Service) callerFor(review Review) (caller, error) {
	if review.Raw {
		return s.masters[review.Master].Raw()
	}
	return s.masters[review.Master].Read(), nil
}

// unsentError is our own refusal to send a call whose job is already stored.
type unsentError struct{ error }

func (s *Service) submit(ctx context.Context, jid string, review Review) (salt.Submitted, error) {
	handle, err := s.callerFor(review)
	if err != nil {
		return salt.Submitted{}, err
	}
	if !review.Raw {
		return handle.Submit(ctx, jid, review.Sent())
	}
	ctx, cancel := context.WithTimeout(ctx, rawSendTimeout)
	defer cancel()
	tx, err := s.db.Begin(ctx)
	if err != nil {
		return salt.Submitted{}, unsentError{err}
	}
	defer func() { _ = tx.Rollback(context.WithoutCancel(ctx)) }()
	// No rollout can take a lock between the check and the publication.
	if _, err = tx.Exec(ctx, "LOCK TABLE minion_locks IN SHARE MODE"); err == nil {
		err = checkLocks(ctx, tx, review)
	}
	if err != nil {
		return salt.Submitted{}, unsentError{err}
	}
	return handle.Submit(ctx, jid, review.Sent())
}

func (s *Service) runOnMaster(ctx context.Context, ref int64, review Review) error {
	var reply salt.Reply
	handle, err := s.callerFor(review)
	if err == nil {
		reply, err = handle.Execute(ctx, review.Call)
	}
	ret := returnOnMaster(reply.Value)
	if salt.KindOf(err) == salt.FunctionFailed {
		ret = salt.Return{Value: []byte(encode(err.Error())), Success: new(false), Retcode: 1}
	} else if err != nil {
		return s.recordSendError(ctx, ref, []string{theMaster}, err)
	}
	return s.change(ctx, ref, func(tx pgx.Tx, job *store.Job) error {
		if err := s.recordReturn(ctx, tx, job, review.Call.Redactor(), theMaster, ret, true); err != nil {
			return err
		}
		return s.advance(ctx, tx, job, s.now())
	})
}

// returnOnMaster reads how a runner ended. salt-api answers 200 for a failed orchestration,
// whose return code is inside the value, and with full_return the verdict is under "data".
func returnOnMaster(value []byte) salt.Return {
	ret := salt.Return{Value: value, Success: new(true)}
	fields := decode[map[string]any](string(value))
	if number, given := fields["retcode"].(json.Number); given {
		code, _ := number.Int64()
		ret.Retcode = int(code)
	}
	if data, _ := fields["data"].(map[string]any); data["success"] == false || ret.Retcode != 0 {
		ret.Success = new(false)
	}
	return ret
}

// recordSendError closes a job that certainly was not sent. One that may have been is followed like any other.
func (s *Service) recordSendError(ctx context.Context, ref int64, minions []string, sendErr error) error {
	shown := fleet.SaltFault(sendErr)
	unsent, ours := errors.AsType[unsentError](sendErr)
	reached := !ours && salt.MayHaveReached(sendErr)
	if ours {
		shown = unsent.error
	} else if reached {
		shown = fault.New(fault.From(shown).Kind, "outcome_unknown", "The call may or may not have reached Salt, and has not been sent again. %v", sendErr)
	}
	message := postgres.Clip(fault.From(shown).Message, maxTextBytes)
	err := s.change(ctx, ref, func(tx pgx.Tx, job *store.Job) error {
		status, outcome := Unknown, audit.Outcome{Result: audit.Unknown, Code: http.StatusBadGateway, Message: message}
		switch {
		case reached && hasOwnJID(*job):
			return nil
		case !reached:
			status, outcome, message = Failed, audit.Failure(shown), "Not sent. "+message
		}
		job.LookAt, job.ProbeAt = nil, nil
		return errors.Join(mark(ctx, tx, ref, minions, status, message), s.finishIntent(ctx, tx, job, outcome))
	})
	if err != nil {
		return err
	}
	return shown
}
