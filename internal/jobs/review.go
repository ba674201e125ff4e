package jobs

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// Preview is what a draft would do.
type Preview struct {
	// Format is empty for a form.
	Format  callformat.Format
	Notes   []string
	Reviews []Review
	// Formats holds the calls in every format.
	Formats []callformat.Written
}

// Review is what one call would do.
type Review struct {
	Master string
	// Call is the call as it was written.
	Call callformat.Call
	Matched
	// Raw means that the call is outside the allow-list, and runs only with its Confirmation.
	Raw bool
	// Pinned means that Salt is sent the list of Minions in place of the target.
	Pinned bool
	// Refusal says why the call cannot run, and Reserved which page does that work instead.
	Refusal  *fault.Error
	Reserved salt.Reservation
	// Confirmation lets this user run exactly this call on exactly these minions, once.
	Confirmation string
}

// Sent returns the call that Salt would get.
func (r Review) Sent() callformat.Call {
	call := r.Call
	if r.Pinned {
		call.Target = callformat.Target{Type: "list", IDs: r.Minions}
	}
	return call
}

// MayRun returns a Forbidden fault unless the actor may run some function.
func MayRun(actor permit.Actor) error {
	if actor.CanSome(permit.ExecuteRaw) {
		return nil
	}
	return actor.Require(permit.ExecuteSalt)
}

// Preview reads a draft and judges each of its calls. It sends nothing to any minion.
func (s *Service) Preview(ctx context.Context, actor permit.Actor, draft Draft) (Preview, error) {
	master, parsed, err := s.readDraft(actor, draft)
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Format: parsed.Format, Notes: parsed.Notes, Formats: callformat.WriteAll(parsed.Calls...)}
	known := matchCache{}
	for _, call := range parsed.Calls {
		review, err := s.review(ctx, actor, master, call, known)
		if err != nil {
			return Preview{}, err
		}
		if review.Refusal == nil {
			review.Confirmation = review.confirmation(actor, rand.Text())
		}
		preview.Reviews = append(preview.Reviews, review)
	}
	return preview, nil
}

func (s *Service) readDraft(actor permit.Actor, draft Draft) (string, callformat.Parsed, error) {
	if err := MayRun(actor); err != nil {
		return "", callformat.Parsed{}, err
	}
	masters, err := s.masters.Select(draft.Master)
	if err != nil {
		return "", callformat.Parsed{}, err
	}
	if len(masters) != 1 {
		return "", callformat.Parsed{}, fault.New(fault.Conflict, "ambiguous_master", "There are several masters. Say which with ?master=.")
	}
	parsed, err := draft.Parse()
	return masters[0], parsed, err
}

// confirmation is no secret: it proves only that the call is the one that was shown.
func (r Review) confirmation(actor permit.Actor, nonce string) string {
	call := r.Call
	shown := encode([]any{nonce, actor.UserID, r.Master, r.Minions, call.Target, call.Client, call.Function,
		callformat.ValueText([]any{call.Args, call.Kwargs, call.Options})})
	return fmt.Sprintf("%s.%x", nonce, sha256.Sum256([]byte(shown)))
}

// review returns an error only if it broke. A call that cannot run has a Refusal.
func (s *Service) review(ctx context.Context, actor permit.Actor, master string, call callformat.Call, known matchCache) (Review, error) {
	review := Review{Master: master, Call: call}
	err := s.judge(ctx, actor, &review, known)
	if fault.Is(err, fault.Internal) {
		return review, err
	}
	if err != nil {
		review.Refusal = fault.From(err)
	}
	return review, nil
}

func (s *Service) judge(ctx context.Context, actor permit.Actor, r *Review, known matchCache) error {
	checked, local := r.Call, r.Call.Client.Family() == callformat.Local
	if checked.LacksTarget() {
		checked.Target = callformat.Target{Type: "glob", Expression: "*"}
	}
	verdict := salt.CheckCall(checked, s.masters[r.Master].Config())
	r.Raw, r.Reserved = verdict.Raw && !verdict.AllowListed, verdict.Reserved
	var matchErr error
	if r.Call.LacksTarget() {
		matchErr = fault.New(fault.Invalid, "no_target", "This text names no minions. Give a target.")
	} else if local {
		r.Matched, matchErr = s.matchTarget(ctx, actor, r.Master, r.Call, known)
		r.Pinned = matchErr == nil && (r.Raw || !actor.CanAll(permit.ViewMinion))
	}
	if err := s.permitted(actor, *r, verdict); err != nil {
		return err
	}
	if matchErr != nil {
		return matchErr
	}
	// A saved command or a job run again can lack what was taken out of it.
	for _, blank := range []string{callformat.RedactedText, hiddenText, notKept} {
		if strings.Contains(encode([]any{r.Call.Target.Expression, r.Call.Args, r.Call.Kwargs}), blank) {
			return fault.New(fault.Invalid, "redacted_argument", "The call still says %s. Put the real value in its place.", blank)
		}
	}
	if r.Raw {
		return checkLocks(ctx, s.db, *r)
	}
	return nil
}

func (s *Service) permitted(actor permit.Actor, r Review, verdict salt.Verdict) error {
	family, right := r.Call.Client.Family(), permit.ExecuteSalt
	switch {
	case verdict.Reserved != "":
		return fault.New(fault.Forbidden, "reserved_call", "%s", verdict.Reason)
	case !verdict.AllowListed && !verdict.Raw:
		return fault.New(fault.Invalid, "unsupported_call", "%s", verdict.Reason)
	case family != callformat.Local && !actor.CanAll(permit.ViewMinion):
		return fault.New(fault.Forbidden, "forbidden", "A %s call can show or reach any minion, so it needs view:minion:*.", family)
	case family == callformat.Wheel && !actor.CanAll(permit.ViewKey):
		return fault.New(fault.Forbidden, "forbidden", "A wheel call can show any key, so it needs view:key:*.")
	case r.Raw:
		right = permit.ExecuteRaw
		if config := s.masters[r.Master].Config(); config.ReadOnly {
			return fleet.SaltFault(salt.ErrReadOnly)
		} else if !config.AllowRaw {
			return fault.New(fault.Forbidden, "raw_disabled", "%s Other calls run only if the console is started with --allow-raw.", verdict.Reason)
		}
	}
	if !actor.Can(right, r.Call.Function) {
		return fault.New(fault.Forbidden, "forbidden", "You need the permission %s:%s.", right, r.Call.Function)
	}
	return nil
}

// checkLocks refuses a raw call that could reach a minion which a rollout holds.
func checkLocks(ctx context.Context, conn postgres.Conn, r Review) error {
	onMaster := r.Call.Client.Family() != callformat.Local
	locked, err := store.New(conn).LockedMinions(ctx, store.LockedMinionsParams{Master: r.Master, Everyone: onMaster, Ids: r.Minions})
	switch {
	case err != nil:
		return fmt.Errorf("read the minions' locks: %w", err)
	case len(locked) > 0 && onMaster:
		return fault.New(fault.Conflict, "minion_locked", "A rollout holds %s, and a raw call on the master could reach any minion. Wait for the rollout.", fault.Names(locked))
	case len(locked) > 0:
		return fault.New(fault.Conflict, "minion_locked", "A rollout holds %s. Wait for it, or narrow the target.", fault.Names(locked))
	}
	return nil
}
