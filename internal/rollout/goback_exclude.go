package rollout

import (
	"context"
	"fmt"
	"slices"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/prose"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Abandoned is a version that a rollout goes back from.
type Abandoned struct {
	salt.Tested
	// Excluded means that no later plan brings it back to those of the earlier rollout's minions that the reader may view.
	Excluded bool `json:"excluded"`
}

// abandonedOn lists, by package, the versions that some minions' plans take off them.
func (s *Service) abandonedOn(ctx context.Context, actor permit.Actor, scope Scope, hosts []Host) ([]Abandoned, error) {
	if scope.GoBack == nil {
		return nil, nil
	}
	var versions []salt.Tested
	for _, host := range hosts {
		versions = append(versions, slicex.Filter(testedIn(slicex.Map(host.Plan, inverted)), func(version salt.Tested) bool { return version.Version != "" })...)
	}
	earlier, err := loadHosts(ctx, s.DB, scope.GoBack.From, hostQuery{scope: viewScope(actor), withPlans: true})
	if err != nil {
		return nil, err
	}
	patterns, err := s.patch.ExcludedPatterns(ctx, refsOf(earlier))
	open := map[salt.Tested]bool{}
	for _, host := range earlier {
		for _, version := range testedIn(slices.Concat(host.Plan, host.Result)) {
			excludes := func(pattern string) bool { return patch.Excludes(pattern, version.Package, "", version.Version) }
			open[version] = open[version] || !slices.ContainsFunc(patterns[host.Ref], excludes)
		}
	}
	slices.SortFunc(versions, compareTested)
	return slicex.Map(slices.Compact(versions), func(version salt.Tested) Abandoned { return Abandoned{version, !open[version]} }), err
}

func inverted(change salt.Change) salt.Change {
	return salt.Change{Package: change.Package, Old: change.New, New: change.Old}
}

// ExcludeAbandoned excludes the versions that a rollout goes back from, of some packages or of all. It does so on every minion
// for which the earlier rollout had planned them, whether or not it got that far, and needs downgrade:patch on all of that rollout's.
func (s *Service) ExcludeAbandoned(ctx context.Context, actor permit.Actor, id int64, packages []string) error {
	back, err := s.Get(ctx, actor, id)
	if err != nil {
		return err
	}
	chosen := slicex.Filter(back.Abandoned, func(version Abandoned) bool { return packages == nil || slices.Contains(packages, version.Package) })
	unknown := slicex.Without(packages, slicex.Map(chosen, func(version Abandoned) string { return version.Package }))
	switch err = actor.Require(permit.DowngradePatch); {
	case err != nil:
	case len(unknown) > 0:
		err = fault.New(fault.Invalid, "nothing_to_exclude", "This rollout does not go back from a version of %s.", fault.Names(unknown))
	case len(chosen) == 0:
		err = fault.New(fault.Conflict, "nothing_to_exclude", "Choose a version that this rollout goes back from.")
	default:
		err = s.transact(ctx, needs{id: id, hosts: noHosts()}, func(t *transaction) error { return t.exclude(ctx, actor, chosen) })
	}
	if err != nil {
		return s.Audit.Refuse(ctx, actor, audit.Action{Name: "exclusion.add", Resource: Resource(id)}, err)
	}
	return nil
}

func (t *transaction) exclude(ctx context.Context, actor permit.Actor, chosen []Abandoned) error {
	earlier, err := loadHosts(ctx, t.tx, t.rollout.scope.GoBack.From, hostQuery{withPlans: true})
	if err != nil {
		return err
	}
	// Excluding it from some would look like excluding it from all.
	if err := authorize(actor, earlier, permit.DowngradePatch); err != nil {
		return err
	}
	planned := map[int64][]salt.Change{}
	for _, host := range earlier {
		for _, version := range testedIn(slices.Concat(host.Plan, host.Result)) {
			if slices.ContainsFunc(chosen, func(bad Abandoned) bool { return bad.Tested == version }) {
				planned[host.Ref] = append(planned[host.Ref], salt.Change{Package: version.Package, New: version.Version})
			}
		}
	}
	added, err := t.patch.ExcludeVersions(ctx, t.tx, actor, fmt.Sprintf("Rollout %d went back from it.", t.rollout.ID), planned)
	if err != nil || added == 0 {
		return err
	}
	return t.note(ctx, actor, "Excluded "+prose.Count(len(chosen), "version")+" from later plans.")
}
