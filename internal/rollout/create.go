package rollout

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// Draft is what to plan.
type Draft struct {
	// Name is optional. Everyone who may view any part of the rollout reads it.
	Name    string
	Minions []fleet.Name
	// Matched says that the minions come from a group, a search or a list, and were not named one by one. Unsupported ones are then left out.
	Matched bool
	Scope   Scope
	// Options are offered to whoever confirms the plan.
	Options Options
	// Origin, if set, says on the timeline where the rollout came from.
	Origin string
	// Again marks a retry, a promotion or a recurrence, whose minions need no longer have every package that was first named.
	Again bool
	// Rule is set by a recurrence, and binds a retry too.
	Rule *Rule

	follows Parent
}

// CodeAllUnsupported is the fault of a Matched draft that leaves no minion to plan.
const CodeAllUnsupported = "all_unsupported"

// MaxNameLength is the longest name of a rollout, in characters.
const MaxNameLength = 80

func checkName(name string) error {
	if !prose.IsOneLine(name, MaxNameLength) {
		return fault.New(fault.Invalid, "bad_name", "A rollout's name is one line of at most %d characters.", MaxNameLength)
	}
	return nil
}

// Create starts a rollout's dry run and returns its id. It needs plan:patch on the minions.
func (s *Service) Create(ctx context.Context, actor permit.Actor, names []fleet.Name, scope Scope) (int64, error) {
	return s.CreateFrom(ctx, actor, Draft{Minions: names, Scope: scope}, nil)
}

// CreateFrom is Create with more to say. also, unless nil, runs in the transaction that creates the rollout.
func (s *Service) CreateFrom(ctx context.Context, actor permit.Actor, draft Draft, also func(tx pgx.Tx, id int64) error) (id int64, err error) {
	checked, err := s.checkDraft(ctx, actor, draft)
	if err != nil {
		return 0, err
	}
	err = s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		if id, err = s.insert(ctx, tx, actor, checked); err != nil || also == nil {
			return err
		}
		return also(tx, id)
	})
	if err != nil {
		return 0, fmt.Errorf("create a rollout: %w", err)
	}
	return id, nil
}

// checkedDraft is a draft that the actor may plan, with its minions resolved.
type checkedDraft struct {
	Draft
	minions     []fleet.Identity
	unsupported []int64
}

func (d Draft) action(resource string, minions []string) audit.Action {
	return audit.Action{Name: "rollout.create", Resource: resource, Minions: minions, Args: map[string]any{"scope": d.Scope}, Under: d.Rule.audited()}
}

// checkDraft audits a refusal.
func (s *Service) checkDraft(ctx context.Context, actor permit.Actor, draft Draft) (d checkedDraft, err error) {
	d.Draft, d.Name, d.Scope = draft, strings.TrimSpace(draft.Name), draft.Scope.Tidied()
	if d.minions, err = s.plannable(ctx, actor, d.Minions); err == nil && d.Matched {
		d.minions, d.unsupported, err = s.withoutUnsupported(ctx, d.minions)
	}
	given := d.Scope
	if d.follows.ID != 0 {
		// These are taken only from a rollout, never from a caller.
		given.Promotion, given.GoBack = nil, nil
	}
	for _, right := range d.Scope.Kind().Rights {
		err = cmp.Or(err, actor.Require(right, fleet.IDs(d.minions)...))
	}
	if err = cmp.Or(err, checkName(d.Name), given.Check(), d.Options.WithDefaults(len(d.minions), d.Scope).Check(d.Scope)); err == nil && !d.Again {
		err = cmp.Or(d.Scope.Hold.checkEnd(s.Now()), s.CheckNames(ctx, d.minions, d.Scope))
	}
	if err != nil {
		return d, s.Audit.Refuse(ctx, actor, d.action("rollout:new", fleet.NamedIDs(d.Minions)), err)
	}
	return d, nil
}

func (s *Service) plannable(ctx context.Context, actor permit.Actor, names []fleet.Name) ([]fleet.Identity, error) {
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.PlanPatch, names)
	if err != nil {
		return nil, err
	}
	for master := range fleet.ByMaster(minions) {
		if _, err := s.Masters[master].Apply(); err != nil {
			return nil, fleet.SaltFault(err)
		}
	}
	return minions, actor.Require(permit.ViewRollout, fleet.IDs(minions)...)
}

// withoutUnsupported sets apart the minions whose last scan found a system that Saltern cannot patch.
func (s *Service) withoutUnsupported(ctx context.Context, minions []fleet.Identity) ([]fleet.Identity, []int64, error) {
	unsupported, err := store.New(s.DB).Unsupported(ctx, slicex.Map(minions, func(minion fleet.Identity) int64 { return minion.Ref }))
	if err != nil {
		return nil, nil, fmt.Errorf("find the unsupported minions: %w", err)
	}
	rest := slicex.Filter(minions, func(minion fleet.Identity) bool {
		_, left := slices.BinarySearch(unsupported, minion.Ref)
		return !left
	})
	if len(rest) == 0 {
		return nil, nil, fault.New(fault.Invalid, CodeAllUnsupported, "There is nothing to plan: Saltern cannot patch the system of %s.", fault.Names(fleet.IDs(minions)))
	}
	return rest, unsupported, nil
}

// CheckNames refuses a mistyped package or id, for which every dry run would find nothing to do.
func (s *Service) CheckNames(ctx context.Context, minions []fleet.Identity, scope Scope) error {
	var unknown []string
	for _, id := range scope.IDs() {
		known, err := s.vulnerabilities.Knows(ctx, s.DB, id)
		if err == nil && !known {
			known, err = advisory.IsKnown(ctx, s.DB, id)
		}
		if err != nil {
			return err
		}
		if !known {
			unknown = append(unknown, id)
		}
	}
	if unknown != nil {
		return fault.New(fault.Invalid, "unknown_vulnerability", "Neither a vendor's feed nor any minion's repositories know of %s. "+
			"Check the spelling, and that the feeds are on and current in Settings → Feeds.", fault.Names(unknown))
	}
	return s.checkInstalled(ctx, minions, slices.Concat(scope.Packages, cmp.Or(scope.Hold, &Hold{}).Packages))
}

func (s *Service) checkInstalled(ctx context.Context, minions []fleet.Identity, names []string) error {
	if len(names) == 0 {
		return nil
	}
	missing, err := s.patch.NotInstalled(ctx, slicex.Map(minions, func(minion fleet.Identity) int64 { return minion.Ref }), names)
	if err != nil || len(missing) == 0 {
		return err
	}
	return fault.New(fault.Invalid, "unknown_package",
		"No selected minion had %s installed at its last scan. Check the spelling, or scan them first.", fault.Names(missing))
}

func (s *Service) insert(ctx context.Context, tx pgx.Tx, actor permit.Actor, draft checkedDraft) (int64, error) {
	scope, scopeErr := json.Marshal(draft.Scope)
	options, optionsErr := json.Marshal(draft.Options)
	// Whatever approval stands, it has yet to cover this plan.
	rule, ruleErr := json.Marshal(draft.Rule.withoutApproval())
	if err := errors.Join(scopeErr, optionsErr, ruleErr); err != nil {
		return 0, err
	}
	queries := store.New(tx)
	row := store.InsertRolloutParams{CreatedBy: actor.UserID, CreatedAt: s.Now(), Scope: scope, Options: options, Rule: rule, Name: draft.Name, FollowsAs: string(draft.follows.As)}
	if draft.follows.ID != 0 {
		row.Follows = &draft.follows.ID
	}
	id, err := queries.InsertRollout(ctx, row)
	if err != nil {
		return 0, err
	}
	refs := slicex.Map(draft.minions, func(minion fleet.Identity) int64 { return minion.Ref })
	if err := queries.InsertHosts(ctx, store.InsertHostsParams{RolloutID: id, Refs: refs}); err != nil {
		return 0, err
	}
	if err := queries.InsertUnsupported(ctx, store.InsertUnsupportedParams{RolloutID: id, Refs: draft.unsupported}); err != nil {
		return 0, err
	}
	if err := queries.InsertEvent(ctx, store.InsertEventParams{RolloutID: id, HappenedAt: s.Now(), Username: actor.Username,
		Text: postgres.Text(cmp.Or(draft.Origin, "Started the dry run."))}); err != nil {
		return 0, err
	}
	created := audit.Outcome{Result: audit.Succeeded, Code: http.StatusCreated, Message: draft.Origin}
	if err := s.Audit.Record(ctx, tx, actor, draft.action(Resource(id), fleet.IDs(draft.minions)), created); err != nil {
		return 0, err
	}
	if err := wake(ctx, tx, id); err != nil {
		return 0, err
	}
	return id, postgres.Signal(ctx, tx, Topic)
}
