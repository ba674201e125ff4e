package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// GoBack says which rollout's changes to undo.
type GoBack struct {
	From     int64    `json:"from" doc:"The rollout whose changes it undoes."`
	Packages []string `json:"packages,omitempty" doc:"Only these, and whatever else of that rollout they need."`
}

// mayHaveChanged is the whole plan for an apply that ended without saying what it did, as in a power cut. The minion drops what never changed.
func (h Host) mayHaveChanged() []salt.Change {
	cutShort := h.Has(Settled) || h.Status == HostFailed && !h.Has(RepositoryFailed, BootFull, NeedsRepair, NeverStarted)
	if len(h.Result) == 0 && h.Work.Runs[StageApply] != "" && cutShort {
		return h.Plan
	}
	return h.Result
}

// Inverse returns the changes that would undo what the rollout did to the minion.
func (h Host) Inverse() (inverse []salt.Change) {
	for _, change := range h.mayHaveChanged() {
		// A failed run gives no new version for what it left half-configured.
		if i := slices.IndexFunc(h.Plan, func(planned salt.Change) bool { return planned.Package == change.Package }); i >= 0 {
			change.New = cmp.Or(change.New, h.Plan[i].New)
		}
		if change.Old != change.New {
			inverse = append(inverse, inverted(change))
		}
	}
	return inverse
}

// CanGoBack reports whether the rollout installed updates on a minion that Saltern's formula could take back.
func (r Rollout) CanGoBack(host Host) bool {
	return r.record.kind.Installs() && host.Pinned() && !host.Status.InFlight() && len(host.mayHaveChanged()) > 0
}

// wentAsFarBackAsItCan reports whether going back again would plan nothing for a minion that is incomplete.
func (r Rollout) wentAsFarBackAsItCan(host Host) bool {
	return r.Scope.GoBack != nil && host.Status == HostIncomplete && host.Shortfall.Packages(salt.LeftHeld, salt.LeftBlocked, salt.LeftRunningKernel) == nil
}

func (h Host) changed(name string) bool {
	return slices.ContainsFunc(h.mayHaveChanged(), func(change salt.Change) bool {
		return change.Package == name || patch.PackageName(change.Package) == name
	})
}

// GoBack starts a dry run of the versions that a rollout replaced: on the minions with some ids, or on all that it
// changed, and of some packages or all. It needs plan:patch and downgrade:patch. also is as for CreateFrom.
func (s *Service) GoBack(ctx context.Context, actor permit.Actor, id int64, minions, packages []string, also func(pgx.Tx, int64) error) (int64, error) {
	source, err := s.Get(ctx, actor, id)
	if err != nil {
		return 0, err
	}
	hosts, err := source.toGoBack(minions, packages)
	if err = cmp.Or(actor.Require(permit.PlanPatch), actor.Require(permit.DowngradePatch), err); err != nil {
		return 0, s.Audit.Refuse(ctx, actor, audit.Action{Name: "rollout.create", Resource: Resource(id)}, err)
	}
	draft := Draft{Name: source.Name, Minions: namesOf(hosts), Options: source.Options.Reused(len(hosts)), follows: Parent{id, AsGoingBack},
		Scope: Scope{GoBack: &GoBack{From: id, Packages: packages}}, Origin: fmt.Sprintf("Planned going back from rollout %d.", id)}
	// A window that suited the update would keep a broken minion waiting. Those that bind it still do.
	draft.Options.WindowID = 0
	draft.Options = draft.Options.suiting(draft.Scope.Kind()).withoutDefaults(len(hosts), draft.Scope)
	if slices.ContainsFunc(hosts, func(host Host) bool { return host.Has(UnitsStopped) }) {
		draft.Options.RestartServices = true
	}
	return s.CreateFrom(ctx, actor, draft, also)
}

func (r Rollout) toGoBack(minions, packages []string) ([]Host, error) {
	if packages != nil {
		if err := checkPackages(packages); err != nil {
			return nil, err
		}
	}
	hosts := slicex.Filter(r.Hosts, func(host Host) bool {
		return r.CanGoBack(host) && (minions == nil || slices.Contains(minions, host.ID)) && (packages == nil || slices.ContainsFunc(packages, host.changed))
	})
	unchanged := slices.Concat(slicex.Without(minions, IDs(hosts)), slicex.Filter(packages, func(name string) bool {
		return !slices.ContainsFunc(hosts, func(host Host) bool { return host.changed(name) })
	}))
	switch unsettled := slicex.Filter(hosts, Host.Unsettled); {
	case len(unchanged) > 0:
		return nil, fault.New(fault.Invalid, "nothing_to_undo", "This rollout has no such change to go back from: %s.", fault.Names(unchanged))
	case len(hosts) == 0:
		return nil, fault.New(fault.Conflict, "nothing_to_undo", "There is nothing to go back from: choose a minion on which this rollout has installed updates.")
	case len(unsettled) > 0:
		return nil, fault.New(fault.Conflict, "not_settled", "Settle %s first: until then this rollout keeps others from changing it.", fault.Names(IDs(unsettled)))
	}
	return hosts, nil
}

// planGoingBack tries the inverse of what each minion got, and plans as much of it as can be had.
func planGoingBack() stage {
	return planChanges(func(r record, host Host) salt.DryRunOptions {
		return salt.DryRunOptions{Mode: r.mode(), Plan: append([]salt.Change{}, host.inverse...),
			Scope: salt.Scope{Packages: r.scope.GoBack.Packages}, Sourcing: salt.Sourcing{Partial: true}}
	}).gathering(gatherReplaced, gatherExclusions).consulting(round.consultNeverRestart)
}

func gatherReplaced(ctx context.Context, s *sender, hosts []Host) error {
	earlier, err := loadHosts(ctx, s.DB, s.rollout.scope.GoBack.From, hostQuery{refs: refsOf(hosts), withPlans: true})
	s.facts.replaced = map[int64][]salt.Change{}
	for _, host := range earlier {
		s.facts.replaced[host.Ref] = host.Inverse()
	}
	return err
}

// ofOldVersion tells a version that cannot be gone back to from an update that is gone.
func ofOldVersion(left salt.Omission) salt.Omission {
	left.Why = cmp.Or(map[string]string{salt.LeftGone: salt.LeftOldGone, salt.LeftNeedsGone: salt.LeftNeedsOldGone}[left.Why], left.Why)
	return left
}

// applyGoingBack marks the earlier rollout's minions as soon as it is sent: their versions are no longer proved, however it ends.
func applyGoingBack() stage {
	s := apply(func(j judgement, host Host) (Host, bool) { return j.afterChanges(j.withStopped(host)) }).withoutRefresh()
	s.sending = func(ctx context.Context, t *transaction, hosts []Host) error {
		if err := t.queries.MarkUndone(ctx, store.MarkUndoneParams{RolloutID: t.rollout.scope.GoBack.From, Refs: refsOf(hosts), UndoneBy: t.rollout.ID}); err != nil {
			return fmt.Errorf("mark the minions that go back: %w", err)
		}
		return markScansOutdated(ctx, t, hosts)
	}
	return s
}
