package keys

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxKeys is the most keys that one bulk action may name.
const MaxKeys = 50_000

// Verb is something that can be done to a key.
type Verb string

// The verbs. Replace accepts a denied key in place of the accepted key of its id.
const (
	Accept  Verb = "accept"
	Reject  Verb = "reject"
	Delete  Verb = "delete"
	Replace Verb = "replace"
)

// Rights returns the permissions that the verb needs. Replacing destroys a key.
func (v Verb) Rights() []permit.Right {
	if v == Replace {
		return []permit.Right{permit.AcceptKey, permit.DeleteKey}
	}
	return []permit.Right{{Verb: string(v), Resource: "key"}}
}

func (v Verb) require(actor permit.Actor, ids ...string) error {
	for _, right := range v.Rights() {
		if err := actor.Require(right, ids...); err != nil {
			return err
		}
	}
	return nil
}

// destination is where the verb puts a key: nowhere, for Delete.
func (v Verb) destination() salt.Bucket {
	return map[Verb]salt.Bucket{Accept: salt.Accepted, Replace: salt.Accepted, Reject: salt.Rejected}[v]
}

// Unseen is the Fingerprint of a Selector for a key that was shown without one. No key has it.
const Unseen = "unseen"

// Selector names one key. Master and Bucket are needed only if the id alone is
// ambiguous. With a Fingerprint, the action is refused if the key has another.
type Selector struct {
	Master      string
	Bucket      salt.Bucket
	ID          string
	Fingerprint string
	// Replaces is the fingerprint of the accepted key that Replace overwrites,
	// or that may go along with a key to delete or reject: see Key.Endangers.
	Replaces string
}

// Result is what really happened to one key.
type Result struct {
	// Selector is complete if the key was found.
	Selector
	Outcome audit.Result
	// Problem is nil only if the change was made.
	Problem *fault.Error
}

func (r *Result) fail(err error) {
	r.Outcome, r.Problem = audit.Failure(err).Result, fault.From(err)
}

func (r *Result) auditOutcome() audit.Outcome {
	if r.Problem == nil {
		return audit.Outcome{Result: r.Outcome, Code: http.StatusNoContent}
	}
	return audit.Outcome{Result: r.Outcome, Code: int(r.Problem.Kind), Message: r.Problem.Message}
}

// request is one verb on any number of keys.
type request struct {
	actor permit.Actor
	verb  Verb
	bulk  bool
	// origin is added to the audit record of each key.
	origin map[string]any
}

func (r request) action(key Selector) audit.Action {
	args := map[string]any{}
	maps.Copy(args, r.origin)
	for name, value := range map[string]string{"bucket": string(key.Bucket), "fingerprint": key.Fingerprint, "replaces": key.Replaces} {
		if value != "" {
			args[name] = postgres.Clip(value, 200)
		}
	}
	return audit.Action{Name: "key." + string(r.verb), Resource: "key:" + key.ID, Master: key.Master, Minions: []string{key.ID}, Args: args}
}

func bulkAction(verb Verb, count int) audit.Action {
	return audit.Action{Name: "key." + string(verb), Resource: "keys:" + strconv.Itoa(count)}
}

// Act does verb to exactly one key, which the master has just listed, and reads
// the keys back. It returns nil only if the change really happened.
func (s *Service) Act(ctx context.Context, actor permit.Actor, verb Verb, selector Selector) error {
	results, err := s.run(ctx, request{actor: actor, verb: verb}, []Selector{selector})
	if err == nil && results[0].Problem != nil {
		return results[0].Problem
	}
	return err
}

// ActOnMany is Act for many keys, in a few Salt calls. Each key has its own audit
// record and result, in the order given; one that is refused does not stop the
// rest. To Delete, confirmedCount must be the number of keys.
func (s *Service) ActOnMany(ctx context.Context, actor permit.Actor, verb Verb, selectors []Selector, confirmedCount int) ([]Result, error) {
	if err := checkBulk(actor, verb, len(selectors)); err != nil {
		return nil, s.audit.Refuse(ctx, actor, bulkAction(verb, len(selectors)), err)
	}
	if err := checkCount(verb, len(selectors), confirmedCount); err != nil {
		return nil, s.audit.Refuse(ctx, actor, bulkAction(verb, len(selectors)), err)
	}
	return s.run(ctx, request{actor: actor, verb: verb, bulk: true}, selectors)
}

func checkBulk(actor permit.Actor, verb Verb, count int) error {
	if !slices.Contains([]Verb{Accept, Reject, Delete}, verb) {
		return fault.New(fault.Invalid, "bad_action", "Several keys can be accepted, rejected or deleted, and nothing else.")
	}
	if err := verb.require(actor); err != nil {
		return err
	}
	switch {
	case count == 0:
		return fault.New(fault.Invalid, "no_keys", "Choose at least one key.")
	case count > MaxKeys:
		return fault.New(fault.TooLarge, "too_many_keys", "One action may name at most 50,000 keys.")
	}
	return nil
}

func checkCount(verb Verb, count, confirmed int) error {
	if verb == Delete && confirmed != count {
		return fault.New(fault.Invalid, "count_mismatch", "Nothing was deleted. To confirm, give the number of keys: %d.", count)
	}
	return nil
}

func (s *Service) run(ctx context.Context, r request, selectors []Selector) ([]Result, error) {
	results := make([]Result, len(selectors))
	for i, selector := range selectors {
		results[i].Selector = selector
	}
	byMaster, refused, err := s.route(ctx, r, results)
	if err != nil {
		return nil, err
	}
	// From here on, a closed browser tab must not stop us recording what happened.
	ctx = context.WithoutCancel(ctx)
	if err := s.record(ctx, r, refused); err != nil {
		return nil, err
	}
	for _, master := range slices.Sorted(maps.Keys(byMaster)) {
		if err := s.runOn(ctx, r, master, byMaster[master]); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// route checks the actor's rights on each key, and finds its master.
func (s *Service) route(ctx context.Context, r request, results []Result) (byMaster map[string][]*Result, refused []*Result, err error) {
	holders, err := s.mastersHolding(ctx, results)
	if err != nil {
		return nil, nil, err
	}
	byMaster = map[string][]*Result{}
	for i := range results {
		result := &results[i]
		master, err := s.masterFor(r, result.Selector, holders[result.ID])
		if err != nil {
			result.fail(err)
			refused = append(refused, result)
			continue
		}
		result.Master = master
		byMaster[master] = append(byMaster[master], result)
	}
	return byMaster, refused, nil
}

func (s *Service) mastersHolding(ctx context.Context, results []Result) (map[string][]string, error) {
	holders := map[string][]string{}
	if len(s.masters) == 1 {
		return holders, nil
	}
	ids := slicex.Map(results, func(result Result) string { return postgres.Text(result.ID) })
	err := s.db.QueryRow(ctx, `
		SELECT coalesce(json_object_agg(id, masters), '{}') FROM (
		    SELECT id, array_agg(DISTINCT master) AS masters FROM minion_keys WHERE master = ANY($1) AND id = ANY($2) GROUP BY id) held`,
		s.masters.Names(), ids).Scan(&holders)
	if err != nil {
		return nil, fmt.Errorf("find the keys' masters: %w", err)
	}
	return holders, nil
}

func (s *Service) masterFor(r request, key Selector, holders []string) (string, error) {
	if err := r.verb.require(r.actor); err != nil {
		return "", err
	}
	if !r.actor.Can(permit.ViewKey, key.ID) {
		return "", notFound()
	}
	if err := r.verb.require(r.actor, key.ID); err != nil {
		return "", err
	}
	masters, err := s.masters.Select(key.Master)
	if err != nil {
		return "", err
	}
	if len(masters) > 1 {
		masters = holders
	}
	switch len(masters) {
	case 0:
		return "", notFound()
	case 1:
		return masters[0], nil
	}
	return "", conflict("ambiguous_key", "Several masters have a key for %s. Say which with ?master=.", key.ID)
}

func notFound() error {
	return fault.New(fault.NotFound, "not_found", "Key not found")
}

func conflict(code, format string, args ...any) error {
	return fault.New(fault.Conflict, code, format, args...)
}
