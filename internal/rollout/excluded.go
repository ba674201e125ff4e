package rollout

import (
	"context"
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// plansByPattern holds, for each exclusion, the plans to hold against it by minion.
type plansByPattern map[string]map[int64][]salt.Change

func (p plansByPattern) add(patterns []string, ref int64, plan []salt.Change) {
	for _, pattern := range patterns {
		if p[pattern] == nil {
			p[pattern] = map[int64][]salt.Change{}
		}
		p[pattern][ref] = plan
	}
}

// touching returns, by minion, the patterns that cover part of its plan, and the packages that they cover.
func (s *Service) touching(ctx context.Context, plans plansByPattern) (patterns, packages map[int64][]string, err error) {
	patterns, packages = map[int64][]string{}, map[int64][]string{}
	for _, pattern := range slices.Sorted(maps.Keys(plans)) {
		touched, err := s.patch.TouchedPlans(ctx, pattern, plans[pattern])
		if err != nil {
			return nil, nil, err
		}
		for ref, covered := range touched {
			patterns[ref], packages[ref] = append(patterns[ref], pattern), append(packages[ref], slicex.Without(covered, packages[ref])...)
		}
	}
	return patterns, packages, nil
}

// barringExclusions returns, by minion, the patterns that have been excluded since its dry run and touch its plan.
// A site's own state may install anything, so any of them touches that.
func (s *Service) barringExclusions(ctx context.Context, hosts []Host) (map[int64][]string, error) {
	excluded, err := s.patch.ExcludedPatterns(ctx, refsOf(hosts))
	if err != nil {
		return nil, err
	}
	barred, plans := map[int64][]string{}, plansByPattern{}
	for _, host := range hosts {
		if added := slicex.Without(excluded[host.Ref], host.Excluded); host.Pinned() {
			plans.add(added, host.Ref, changesIn(host.Plan, host.Work.Steps))
		} else {
			barred[host.Ref] = added
		}
	}
	touched, _, err := s.touching(ctx, plans)
	maps.Copy(barred, touched)
	return barred, err
}

func gatherExclusions(ctx context.Context, s *sender, hosts []Host) (err error) {
	s.facts.excluded, err = s.patch.ExcludedPatterns(ctx, refsOf(hosts))
	return err
}

// boundByExclusions is for a first dry run that the minion makes without knowing its exclusions. It fails if one covers any of the plan.
func (s stage) boundByExclusions() stage {
	return s.gathering(gatherExclusions).consulting(round.consultExclusions)
}

func (r round) consultExclusions(ctx context.Context, hosts []Host) error {
	plans := plansByPattern{}
	for _, host := range hosts {
		if answer := r.found[host.ID].answer; answer != nil {
			plans.add(host.Excluded, host.Ref, changesIn(answer.Changes, answer.Steps))
		}
	}
	_, covered, err := r.touching(ctx, plans)
	for _, host := range hosts {
		r.found[host.ID].excluded = covered[host.Ref]
	}
	return err
}
