package rollout

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/slicex"
)

// FollowUpKind is how one rollout follows another.
type FollowUpKind string

// The kinds of follow-up.
const (
	AsRetry     FollowUpKind = "retry"
	AsReboots   FollowUpKind = "reboots"
	AsPromotion FollowUpKind = "promotion"
	AsGoingBack FollowUpKind = "go_back"
	AsRelease   FollowUpKind = "release"
)

// Parent is the rollout that another was planned from. The zero Parent is none.
// Unless it was promoted, it has all of the other's minions, so whoever may view the one may view the other.
type Parent struct {
	ID int64
	As FollowUpKind
}

// followUpsOf returns those that the actor may view, without their Headcount.
func followUpsOf(ctx context.Context, conn postgres.Conn, actor permit.Actor, id int64) ([]Summary, error) {
	ids, err := store.New(conn).FollowUps(ctx, store.FollowUpsParams{ID: id, Scope: viewScope(actor)})
	if err != nil {
		return nil, fmt.Errorf("find the follow-ups of rollout %d: %w", id, err)
	}
	return loadSummaries(ctx, conn, actor, ids)
}

func openFollowUpsOf(ctx context.Context, conn postgres.Conn, actor permit.Actor, id int64) (map[FollowUpKind]int64, error) {
	rows, err := store.New(conn).OpenFollowUps(ctx, store.OpenFollowUpsParams{ID: id, Scope: viewScope(actor)})
	if err != nil {
		return nil, fmt.Errorf("find the open follow-ups of rollout %d: %w", id, err)
	}
	open := map[FollowUpKind]int64{}
	for _, row := range rows {
		open[FollowUpKind(row.FollowsAs)] = row.ID
	}
	return open, nil
}

// OwesReboot reports whether the rollout is done with the minion and did not reboot it, though its latest scan asks for that.
func (h Host) OwesReboot() bool {
	return h.needsReboot && !h.Rebooted() && h.Can.Has(ability.RunSteps) && h.Status.Concluded()
}

// Reused returns what of an order to offer for a later plan of so many minions.
// Neither an emergency nor a start time carries over. Nor do a large plan's budget, or a small one's lack of a canary and of waves.
func (o Options) Reused(minions int) Options {
	o.OverrideReason, o.StartAt = "", nil
	if o.FailureBudget != nil && *o.FailureBudget > defaultBudget(minions) {
		o.FailureBudget = nil
	}
	if o.Canary != nil && *o.Canary == 0 {
		o.Canary = nil
	}
	if o.WavePercent == 100 {
		o.WavePercent = 0
	}
	return o
}

// PlanReboots makes a rollout that only reboots, for the minions that a finished one left owing a reboot.
// It offers the old one's hooks and pace, and needs its own confirmation and approval.
func (s *Service) PlanReboots(ctx context.Context, actor permit.Actor, id int64) (int64, error) {
	old, err := s.Get(ctx, actor, id)
	if err != nil {
		return 0, err
	}
	owing := slicex.Filter(old.Hosts, Host.AwaitsRebootRollout)
	if len(owing) == 0 || !old.Status.Finished() {
		nothing := fault.New(fault.Conflict, "nothing_to_reboot", "This rollout has not left any minion in need of a reboot that a rollout may give it.")
		return 0, s.Audit.Refuse(ctx, actor, audit.Action{Name: "rollout.create", Resource: Resource(id)}, cmp.Or[error](actor.Require(permit.PlanPatch, IDs(old.Hosts)...), nothing))
	}
	draft := Draft{Name: old.Name, Scope: Scope{RebootOnly: true}, Options: old.Options.Reused(len(owing)), follows: Parent{id, AsReboots},
		Origin:  fmt.Sprintf("Planned the reboots that rollout %d left.", id),
		Minions: namesOf(owing)}
	draft.Options = draft.Options.suiting(draft.Scope.Kind())
	draft.Options.Reboot = RebootIfNeeded
	return s.CreateFrom(ctx, actor, draft, nil)
}

// Replan makes a new rollout, with a new dry run, for the minions that an old one
// has not patched. An old one that is unfinished is cancelled with it. The new plan needs
// its own confirmation and approval.
// It also goes without the repositories that are named.
func (s *Service) Replan(ctx context.Context, actor permit.Actor, id int64, without ...string) (int64, error) {
	old, err := s.Get(ctx, actor, id)
	if err != nil {
		return 0, err
	}
	draft := Draft{Name: old.Name, Scope: old.Scope, Options: old.Options, Again: true, follows: Parent{id, AsRetry}, Rule: old.Rule.withoutApproval(),
		Origin: fmt.Sprintf("Planned again what rollout %d left undone.", id), Minions: namesOf(old.Undone())}
	draft.Scope.WithoutRepositories = slicex.Union(old.Scope.WithoutRepositories, without)
	// Neither an emergency nor a larger fleet's budget carries over.
	draft.Options.OverrideReason = ""
	if draft.Options.checkStart(s.Now()) != nil {
		draft.Options.StartAt = nil
	}
	if budget := old.Options.FailureBudget; budget != nil && *budget > defaultBudget(len(draft.Minions)) {
		draft.Options.FailureBudget = nil
	}
	if len(draft.Minions) == 0 {
		return 0, fault.New(fault.Conflict, "nothing_to_retry", "No minion is left to plan again. One that is not settled must be settled first.")
	}
	if old.Status.Finished() {
		return s.CreateFrom(ctx, actor, draft, nil)
	}
	checked, err := s.checkDraft(ctx, actor, draft)
	if err != nil {
		return 0, err
	}
	var created int64
	err = s.cancelAnd(ctx, actor, id, func(tx pgx.Tx) (err error) {
		created, err = s.insert(ctx, tx, actor, checked)
		return err
	})
	return created, err
}

// FailedRepositories returns the ids of those that failed a minion's run, and that a new plan could go without.
func (r Rollout) FailedRepositories() (ids []string) {
	for _, host := range r.Hosts {
		ids = append(ids, host.Work.Repositories...)
	}
	if !r.Scope.Kind().usesRepositories() {
		return nil
	}
	return slicex.Without(slicex.Union(ids), r.Scope.WithoutRepositories)
}
