package keys

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// keysPerCall keeps a call well inside its timeout: Salt compares each id with every key it has.
const keysPerCall = 500

// attempt is a change whose intent is in the audit log.
type attempt struct {
	*Result
	intent  int64
	sendErr error
}

// runOn lists a master's keys, sends the changes that are allowed and lists the keys again.
func (s *Service) runOn(ctx context.Context, r request, master string, results []*Result) error {
	held, results, busy, err := s.lockIDs(ctx, master, results)
	if err != nil {
		return err
	}
	defer held.release()
	if err := s.record(ctx, r, busy); err != nil || len(results) == 0 {
		return err
	}
	writer, before, err := s.prepare(ctx, master)
	if fault.Is(err, fault.Internal) {
		return err
	}
	if err != nil {
		for _, result := range results {
			result.fail(err)
		}
		return s.record(ctx, r, results)
	}
	choose(r, results, before)
	if err := s.protectAccepted(ctx, r, master, results, before); err != nil {
		return err
	}
	attempts, unsent, sendErr := s.sendAll(ctx, r, held, writer, results)
	if len(attempts) > 0 {
		after, listErr := s.fleet.SyncKeys(ctx, master)
		listed := listingOf(after)
		for _, attempt := range attempts {
			attempt.judge(r.verb, before, listed, listErr)
		}
		if err := s.finishIntents(ctx, attempts); err != nil {
			return err
		}
		if err := s.forgetHidden(ctx, r, master, attempts); err != nil {
			return err
		}
	}
	if sendErr != nil {
		return sendErr
	}
	return s.record(ctx, r, unsent)
}

func (s *Service) prepare(ctx context.Context, master string) (*salt.KeyWriter, listing, error) {
	writer, err := s.masters[master].Keys()
	if err != nil {
		return nil, nil, fleet.SaltFault(err)
	}
	keys, err := s.fleet.SyncKeys(ctx, master)
	return writer, listingOf(keys), err
}

// sendAll sends the changes that were not refused, and stops when the master stops answering.
func (s *Service) sendAll(ctx context.Context, r request, held lock, writer *salt.KeyWriter, results []*Result) (attempts []attempt, unsent []*Result, err error) {
	send := map[Verb]func(context.Context, salt.Bucket, []string) error{
		Accept: writer.Accept, Replace: writer.Accept, Reject: writer.Reject, Delete: writer.Delete}[r.verb]
	byBucket := map[salt.Bucket][]*Result{}
	for _, result := range results {
		if result.Problem != nil {
			unsent = append(unsent, result)
		} else {
			byBucket[result.Bucket] = append(byBucket[result.Bucket], result)
		}
	}
	var halt error
	for _, bucket := range salt.Buckets() {
		for group := range slices.Chunk(byBucket[bucket], keysPerCall) {
			var intents []int64
			if halt == nil {
				if intents, halt = s.intend(ctx, r, held, group); fault.Is(halt, fault.Internal) {
					return attempts, unsent, halt
				}
			}
			if halt != nil {
				for _, result := range group {
					result.fail(halt)
				}
				unsent = append(unsent, group...)
				continue
			}
			ids := slicex.Map(group, func(result *Result) string { return result.ID })
			sendErr := send(ctx, bucket, ids)
			for i, result := range group {
				attempts = append(attempts, attempt{result, intents[i], sendErr})
			}
			if sendErr != nil && salt.KindOf(sendErr) != salt.FunctionFailed {
				halt = fault.New(fault.SaltFailed, "not_sent", "Not sent, because an earlier call failed: %s", sendErr)
			}
		}
	}
	return attempts, unsent, nil
}

// judge goes by a fresh listing, because Salt reports success for changes that
// it did not make, stops halfway through a list, and can make ones that timed out.
func (a attempt) judge(verb Verb, before, after listing, listErr error) {
	left, stillThere := after.find(a.Bucket, a.ID)
	arrived, hasArrived := after.find(verb.destination(), a.ID)
	stayed := stillThere && left.Fingerprint == a.Fingerprint
	switch {
	case a.sendErr != nil && !salt.MayHaveReached(a.sendErr):
		a.fail(fleet.SaltFault(a.sendErr))
	case listErr != nil:
		a.unknown(verb)
	case verb == Delete && !a.survived(before, after), !stayed && hasArrived && arrived.Fingerprint == a.Fingerprint:
		a.Outcome = audit.Succeeded
	case verb == Delete && a.sendErr == nil && stayed && a.Bucket != salt.Accepted:
		a.fail(conflict("no_change", "The key of %s is still %s. A running minion presents its key again within seconds: stop it first.", a.ID, a.Bucket))
		a.Outcome = audit.Failed
	case hasArrived && !before.holds(arrived) && arrived.Fingerprint != a.Fingerprint:
		a.fail(conflict("fingerprint_changed", "The key of %s was swapped at the last moment, and the new key is now %s. Check it at once.", a.ID, arrived.Bucket))
		a.Outcome = audit.Failed
	case salt.KindOf(a.sendErr) == salt.FunctionFailed:
		a.fail(fleet.SaltFault(a.sendErr))
	case a.sendErr != nil:
		a.unknown(verb)
	default:
		a.fail(conflict("no_change", "The master answered, but did not %s the key of %s.", verb, a.ID))
		a.Outcome = audit.Failed
	}
}

// survived reports whether a key to delete is still in its bucket, or was
// accepted or rejected meanwhile. Coming back as pending is a new request.
func (a attempt) survived(before, after listing) bool {
	return slices.ContainsFunc(after[a.ID], func(key salt.Key) bool {
		moved := (key.Bucket == salt.Accepted || key.Bucket == salt.Rejected) && !before.holds(key)
		return key.Fingerprint == a.Fingerprint && (key.Bucket == a.Bucket || moved)
	})
}

func (a attempt) unknown(verb Verb) {
	a.Outcome = audit.Unknown
	a.Problem = fault.New(fault.SaltFailed, "outcome_unknown", "The master was asked to %s the key of %s, and may or may not have. Check the list before trying again.", verb, a.ID)
}

func (s *Service) intend(ctx context.Context, r request, held lock, results []*Result) ([]int64, error) {
	intents := make([]int64, len(results))
	err := s.db.Tx(ctx, func(tx pgx.Tx) (err error) {
		if err := held.renew(ctx, tx); err != nil {
			return err
		}
		for i, result := range results {
			if intents[i], err = s.audit.Intend(ctx, tx, r.actor, r.action(result.Selector)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		// A commit whose answer was lost may still have stored them.
		s.audit.Abandon(intents...)
	}
	return intents, err
}

func (s *Service) finishIntents(ctx context.Context, attempts []attempt) error {
	err := inTransactions(ctx, s, attempts, func(tx pgx.Tx, a attempt) error {
		return s.audit.Finish(ctx, tx, a.intent, a.auditOutcome())
	})
	if err != nil {
		for _, a := range attempts {
			s.audit.Abandon(a.intent)
		}
	}
	return err
}

// record audits changes that were never sent.
func (s *Service) record(ctx context.Context, r request, results []*Result) error {
	return inTransactions(ctx, s, results, func(tx pgx.Tx, result *Result) error {
		return s.audit.Record(ctx, tx, r.actor, r.action(result.Selector), result.auditOutcome())
	})
}

// inTransactions keeps each transaction short, so that other writers to the audit log get a turn.
func inTransactions[T any](ctx context.Context, s *Service, items []T, write func(pgx.Tx, T) error) error {
	for group := range slices.Chunk(items, keysPerCall) {
		err := s.db.Tx(ctx, func(tx pgx.Tx) error {
			for _, item := range group {
				if err := write(tx, item); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("audit a key action: %w", err)
		}
	}
	return nil
}
