package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// MaxAgeDays is the longest that a scope can hold updates back.
const MaxAgeDays = 365

func (s Scope) minAge() time.Duration { return time.Duration(s.MinAgeDays) * 24 * time.Hour }

// consultAges finds, for each first dry run, the packages that are too new for the scope.
func (r round) consultAges(ctx context.Context, hosts []Host) error {
	scope := r.rollout.scope
	hosts = slicex.Filter(hosts, func(host Host) bool { return r.found[host.ID].answer != nil })
	switch {
	case scope.Promotion != nil && !scope.Promotion.PlannedAt.IsZero():
		return r.findLaterThanTested(ctx, hosts, scope.Promotion.PlannedAt.Add(-scope.minAge()))
	case scope.Promotion == nil && scope.MinAgeDays > 0:
		return r.findYoung(ctx, hosts, r.rollout.CreatedAt.Add(-scope.minAge()))
	}
	return nil
}

// findYoung finds the planned versions that no scan of any minion had shown by a time.
func (r round) findYoung(ctx context.Context, hosts []Host, by time.Time) error {
	updates := func(host Host) []salt.Tested {
		// No scan lists a new dependency, so it goes with the update that needs it.
		changes := slicex.Filter(r.found[host.ID].answer.Changes, func(change salt.Change) bool {
			return change.New != "" && (change.Old != "" || strings.Contains(change.Package, "@"))
		})
		return slicex.Map(testedIn(changes), func(t salt.Tested) salt.Tested {
			return salt.Tested{Package: patch.PackageName(t.Package), Version: t.Version}
		})
	}
	var names []string
	for _, host := range hosts {
		names = append(names, slicex.Map(updates(host), func(t salt.Tested) string { return t.Package })...)
	}
	rows, err := store.New(r.DB).SeenBy(ctx, store.SeenByParams{Names: slicex.Union(names), SeenAt: by})
	if err != nil {
		return fmt.Errorf("read the ages of updates: %w", err)
	}
	aged := map[salt.Tested]bool{}
	for _, row := range rows {
		aged[salt.Tested{Package: row.Name, Version: row.Candidate}] = true
	}
	for _, host := range hosts {
		young := slicex.Filter(updates(host), func(t salt.Tested) bool { return !aged[t] })
		r.found[host.ID].tooNew = slicex.Union(slicex.Map(young, func(t salt.Tested) string { return t.Package }))
	}
	return nil
}

// findLaterThanTested finds the untested updates that a minion was first offered after a time, and so could not have been tested.
// It takes a scan from before then as evidence.
func (r round) findLaterThanTested(ctx context.Context, hosts []Host, since time.Time) error {
	rows, err := store.New(r.DB).WaitingSince(ctx, store.WaitingSinceParams{Refs: refsOf(hosts), Since: since})
	if err != nil {
		return fmt.Errorf("read how long updates have waited: %w", err)
	}
	older := map[int64][]string{}
	for _, row := range rows {
		older[row.MinionRef] = row.Packages
	}
	for _, host := range hosts {
		if waiting, scanned := older[host.Ref]; scanned {
			r.found[host.ID].tooNew = slicex.Without(packagesOf(r.found[host.ID].answer.Left), waiting)
		}
	}
	return nil
}

// heldBack are the packages that earlier dry runs of the host have found too new.
func (h Host) heldBack() []string { return h.Shortfall.Packages(salt.LeftTooNew) }

// holdBack has a first dry run that found versions too new repeated without them. Only the package manager knows what then still resolves.
func (j judgement) holdBack(host Host) (_ Host, again bool) {
	if j.rollout.scope.Promotion != nil || len(j.tooNew) == 0 {
		return host, false
	}
	if slicex.IsSubset(j.tooNew, host.heldBack()) {
		return host.at(HostPlanFailed, because(NotHeldBack).about(fault.Names(j.tooNew))), true
	}
	held := slicex.Union(host.heldBack(), j.tooNew)
	host = host.at(HostPlanning)
	host.Stage, host.Shortfall = StagePlan, &Shortfall{Left: slicex.Map(held, func(name string) salt.Omission { return salt.Omission{Package: name, Why: salt.LeftTooNew} })}
	return host, true
}

// leftOut is what a first dry run leaves, with the reasons that the minion cannot know.
func (j judgement) leftOut(host Host) []salt.Omission {
	held := host.heldBack()
	return slicex.Map(j.answer.Left, func(o salt.Omission) salt.Omission {
		switch {
		case o.Why == salt.LeftUntested && slices.Contains(j.tooNew, o.Package):
			o.Why = salt.LeftNewerUntested
		// Without exclusions, whatever else is called excluded needs one of those that were held back.
		case o.Why == salt.LeftExcluded && (slices.Contains(held, patch.PackageName(o.Package)) || len(host.Excluded) == 0):
			o.Why = salt.LeftTooNew
		}
		return o
	})
}
