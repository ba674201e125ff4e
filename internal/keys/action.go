package keys

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/salt"
)

// Verb is something that can be done to a key.
type Verb string

// The verbs.
const (
	Accept Verb = "accept"
	Reject Verb = "reject"
	Delete Verb = "delete"
)

// Right returns the permission that the verb needs.
func (v Verb) Right() permit.Right {
	return permit.Right{Verb: string(v), Resource: "key"}
}

// destination is where the verb puts a key: nowhere, for Delete.
func (v Verb) destination() salt.Bucket {
	return map[Verb]salt.Bucket{Accept: salt.Accepted, Reject: salt.Rejected}[v]
}

// Selector names one key. Master and Bucket are needed only if the id alone is
// ambiguous. With a Fingerprint, the action is refused if the key has another.
type Selector struct {
	Master      string
	Bucket      salt.Bucket
	ID          string
	Fingerprint string
}

// Act does verb to exactly one key, which the master has just listed, and reads
// the keys back. It returns nil only if the change really happened.
func (s *Service) Act(ctx context.Context, actor permit.Actor, verb Verb, selector Selector) error {
	action := audit.Action{Name: "key." + string(verb), Resource: "key:" + selector.ID, Master: selector.Master, Minions: []string{selector.ID}}
	master, key, err := s.find(ctx, actor, verb, selector)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	action.Master, action.Args = master, map[string]any{"bucket": key.Bucket, "fingerprint": key.Fingerprint}
	intent, err := s.Audit.Intend(ctx, s.DB, actor, action)
	if err != nil {
		return err
	}
	// Once the intent is stored, a closed browser tab must not stop us recording what happened.
	ctx = context.WithoutCancel(ctx)
	outcome, actErr := s.carryOut(ctx, verb, master, key)
	if err := s.Audit.Settle(ctx, s.DB, intent, outcome); err != nil {
		return err
	}
	return actErr
}

func (s *Service) find(ctx context.Context, actor permit.Actor, verb Verb, selector Selector) (string, salt.Key, error) {
	if err := actor.Require(verb.Right()); err != nil {
		return "", salt.Key{}, err
	}
	if !actor.Can(permit.ViewKey, selector.ID) {
		return "", salt.Key{}, notFound()
	}
	if err := actor.Require(verb.Right(), selector.ID); err != nil {
		return "", salt.Key{}, err
	}
	master, err := s.masterOf(ctx, selector)
	if err != nil {
		return "", salt.Key{}, err
	}
	if _, err := s.Masters[master].Keys(); err != nil {
		return "", salt.Key{}, fleet.SaltFault(err)
	}
	listed, err := s.fleet.SyncKeys(ctx, master)
	if err != nil {
		return "", salt.Key{}, err
	}
	key, err := choose(verb, selector, listed)
	return master, key, err
}

func (s *Service) masterOf(ctx context.Context, selector Selector) (string, error) {
	masters, err := s.Masters.Select(selector.Master)
	if err != nil {
		return "", err
	}
	if len(masters) > 1 {
		if err := s.DB.QueryRow(ctx, "SELECT coalesce(array_agg(DISTINCT master), '{}') FROM minion_keys WHERE master = ANY($1) AND id = $2",
			masters, selector.ID).Scan(&masters); err != nil {
			return "", fmt.Errorf("find the key's master: %w", err)
		}
	}
	switch len(masters) {
	case 0:
		return "", notFound()
	case 1:
		return masters[0], nil
	}
	return "", fault.New(fault.Conflict, "ambiguous_key", "Several masters have a key for %s. Say which with ?master=.", selector.ID)
}

// choose picks the selected key from a listing, if verb may be done to it.
func choose(verb Verb, selector Selector, listed []salt.Key) (salt.Key, error) {
	sameID := slices.DeleteFunc(slices.Clone(listed), func(key salt.Key) bool { return key.ID != selector.ID })
	matches := slices.DeleteFunc(slices.Clone(sameID), func(key salt.Key) bool { return selector.Bucket != "" && key.Bucket != selector.Bucket })
	switch {
	case len(sameID) == 0:
		return salt.Key{}, notFound()
	case len(matches) == 0:
		return salt.Key{}, fault.New(fault.Conflict, "key_moved", "The key of %s is no longer %s; it is %s.", selector.ID, selector.Bucket, sameID[0].Bucket)
	case len(matches) > 1:
		return salt.Key{}, fault.New(fault.Conflict, "ambiguous_key", "%s has a key that is %s and one that is %s. Say which with ?bucket=.",
			selector.ID, matches[0].Bucket, matches[1].Bucket)
	}
	key := matches[0]
	switch {
	case selector.Fingerprint != "" && !strings.EqualFold(selector.Fingerprint, key.Fingerprint):
		return key, fault.New(fault.Conflict, "fingerprint_changed", "The key of %s now has another fingerprint. Check it again.", key.ID)
	case key.Bucket == verb.destination():
		return key, fault.New(fault.Conflict, "no_change", "The key of %s is already %s.", key.ID, key.Bucket)
	case slices.ContainsFunc(sameID, func(other salt.Key) bool { return other.Bucket == verb.destination() }):
		return key, fault.New(fault.Conflict, "would_replace_key", "%s already has another %s key, which this would overwrite. Delete that one first.",
			key.ID, verb.destination())
	}
	return key, nil
}

// carryOut sends the change and judges it by a fresh listing, because Salt
// reports success for changes it did not make, and can make ones that timed out.
func (s *Service) carryOut(ctx context.Context, verb Verb, master string, key salt.Key) (audit.Outcome, error) {
	sendErr := s.send(ctx, verb, master, key)
	if sendErr != nil && !salt.MayHaveReached(sendErr) {
		err := fleet.SaltFault(sendErr)
		return audit.Failure(err), err
	}
	listed, listErr := s.fleet.SyncKeys(ctx, master)
	moved := salt.Key{Bucket: verb.destination(), ID: key.ID, Fingerprint: key.Fingerprint}
	var err *fault.Error
	result := audit.Failed
	switch {
	case listErr == nil && !slices.Contains(listed, key) && (verb == Delete || slices.Contains(listed, moved)):
		return audit.Outcome{Result: audit.Succeeded, Code: http.StatusNoContent}, nil
	case listErr != nil || sendErr != nil:
		result = audit.Unknown
		err = fault.New(fault.SaltFailed, "outcome_unknown", "The master may or may not have carried out the %s of %s. Check the list before trying again.", verb, key.ID)
	case slices.ContainsFunc(listed, func(now salt.Key) bool { return now.ID == key.ID && now.Bucket == moved.Bucket }):
		err = fault.New(fault.Conflict, "fingerprint_changed", "The key of %s was replaced at the last moment, and the new key is now %s. Check it at once.", key.ID, moved.Bucket)
	default:
		err = fault.New(fault.Conflict, "no_change", "The master answered, but did not %s the key of %s.", verb, key.ID)
	}
	return audit.Outcome{Result: result, Code: int(err.Kind), Message: err.Message}, err
}

func (s *Service) send(ctx context.Context, verb Verb, master string, key salt.Key) error {
	writer, err := s.Masters[master].Keys()
	if err != nil {
		return err
	}
	send := map[Verb]func(context.Context, salt.Bucket, []string) error{Accept: writer.Accept, Reject: writer.Reject, Delete: writer.Delete}[verb]
	return send(ctx, key.Bucket, []string{key.ID})
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "Key not found")
}
