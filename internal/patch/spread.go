package patch

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/index"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// InstalledVersion counts the minions that have one version of a package.
type InstalledVersion struct {
	Version string
	// Scheme is "deb" or "rpm".
	Scheme  string
	Minions int
}

// CandidateVersion counts the minions that are offered one version of a package.
type CandidateVersion struct {
	Version, Scheme string
	// Minions includes those on which it is held or phased.
	Minions          int
	Security         bool
	Advisories, CVEs []string
}

// Holder is a minion that has a package or, in a list by Fix, may have it.
type Holder struct {
	Minion         fleet.Minion
	Installed      []salt.InstalledPackage
	Updates        []Update
	Fix            Fix
	HalfConfigured bool
	// Related are the related packages that it waits for.
	Related []string
}

// Spread is one package across the fleet. Versions come newest first within each scheme.
type Spread struct {
	// Installed and Candidates ignore all of the query but its Name.
	Installed  []InstalledVersion
	Candidates []CandidateVersion
	// Holders are a page of the minions that match.
	Holders []Holder
	// The counts of minions ignore the query's Show, apart from Matching.
	Matching, Total, Pending, Security int
	// EpochIgnored is as in PackageList.
	EpochIgnored bool
	// Affected is as Service.Affected returns it.
	Affected Affected
	// Progress and Related are of all the minions in view, whatever the query.
	Progress Progress
	Related  []Related

	fixes    fixes
	byFix    ByFix
	of       onePackage
	matching fleet.Selection
}

// onePackage is all that is known of a package, on any minion. Its rows come newest first within each scheme.
type onePackage struct {
	name      string
	versions  []versionRow
	upgrades  []upgradeRow
	installed index.Sets[int32]
	// open has every offer, and offers those that match the query.
	open, offers offers
}

type versionRow struct {
	ID                            int32
	Version, Scheme, Arch, Source string
	// Named and Versioned say whether it matches those parts of the query.
	Named, Versioned, HasEpoch bool
}

type upgradeRow struct {
	ID                int32
	Candidate, Scheme string
	Advisories, CVEs  []string
	Named             bool
}

func (s *Service) onePackage(ctx context.Context, m *matcher) (one onePackage, err error) {
	one = onePackage{name: m.query.Name, open: offers{}, offers: offers{}}
	if one.installed, err = s.installedOn(ctx, one.name); err != nil {
		return one, err
	}
	open, err := s.openOffers(ctx)
	if err != nil {
		return one, err
	}
	var batch pgx.Batch
	v, g := m.fresh(), m.fresh()
	sql := "SELECT v.id, v.version, v.scheme, v.arch, v.source, " + v.named("v") + ", " + v.versioned() + ", " + hasEpoch +
		" FROM package_versions v WHERE v.name = " + v.Param(one.name) + " ORDER BY v.scheme, v.sort_key DESC, v.version, v.arch"
	batch.Queue(sql, v.Args...).Query(func(rows pgx.Rows) (err error) {
		one.versions, err = pgx.CollectRows(rows, pgx.RowToStructByPos[versionRow])
		return err
	})
	sql = "SELECT g.id, g.candidate, g.scheme, " + advisory.FixedBy("g.id") + ", " + g.named("g") +
		" FROM upgrades g WHERE g.name = " + g.Param(one.name) + " ORDER BY g.scheme, g.sort_key DESC, g.candidate"
	batch.Queue(sql, g.Args...).Query(func(rows pgx.Rows) (err error) {
		one.upgrades, err = pgx.CollectRows(rows, pgx.RowToStructByPos[upgradeRow])
		return err
	})
	if err := s.DB.SendBatch(ctx, &batch).Close(); err != nil {
		return one, fmt.Errorf("list a package's versions: %w", err)
	}
	var versioned *roaring.Bitmap
	if m.byVersion() {
		versioned = one.having(func(v versionRow) bool { return v.Versioned })
	}
	for _, upgrade := range one.upgrades {
		for _, kind := range offersOf(upgrade.ID) {
			refs := open[kind]
			if refs == nil {
				continue
			}
			if one.open[kind] = refs; versioned != nil {
				refs = roaring.And(refs, versioned)
			}
			if upgrade.Named {
				one.offers[kind] = refs
			}
		}
	}
	return one, nil
}

// offersOf lists every way in which an upgrade can be open.
func offersOf(upgrade int32) [4]offer {
	return [4]offer{{upgrade, true, true}, {upgrade, true, false}, {upgrade, false, true}, {upgrade, false, false}}
}

// having returns the minions that have a wanted version installed.
func (p onePackage) having(wanted func(versionRow) bool) *roaring.Bitmap {
	var sets []*roaring.Bitmap
	for _, v := range p.versions {
		if wanted(v) {
			sets = append(sets, p.installed[v.ID])
		}
	}
	return index.Union(sets...)
}

// runs splits a list wherever key changes.
func runs[T any](list []T, key func(T) [2]string) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for start, end := 0, 1; end <= len(list); end++ {
			if end == len(list) || key(list[end]) != key(list[start]) {
				if !yield(list[start:end]) {
					return
				}
				start = end
			}
		}
	}
}

func (p onePackage) installedVersions(visible *roaring.Bitmap) (versions []InstalledVersion) {
	for same := range runs(p.versions, func(v versionRow) [2]string { return [2]string{v.Scheme, v.Version} }) {
		holders := onePackage{versions: same, installed: p.installed}.having(func(versionRow) bool { return true })
		if count := index.Overlap(holders, visible); count > 0 {
			versions = append(versions, InstalledVersion{same[0].Version, same[0].Scheme, count})
		}
	}
	return versions
}

func (p onePackage) candidates(visible *roaring.Bitmap) (candidates []CandidateVersion) {
	for same := range runs(p.upgrades, func(g upgradeRow) [2]string { return [2]string{g.Scheme, g.Candidate} }) {
		candidate := CandidateVersion{Version: same[0].Candidate, Scheme: same[0].Scheme, Advisories: []string{}, CVEs: []string{}}
		var sets []*roaring.Bitmap
		for _, upgrade := range same {
			for _, kind := range offersOf(upgrade.ID) {
				if refs := p.open[kind]; refs != nil && refs.Intersects(visible) {
					sets, candidate.Security = append(sets, refs), candidate.Security || kind.security
					candidate.Advisories, candidate.CVEs = append(candidate.Advisories, upgrade.Advisories...), append(candidate.CVEs, upgrade.CVEs...)
				}
			}
		}
		if len(sets) > 0 {
			slices.Sort(candidate.Advisories)
			slices.Sort(candidate.CVEs)
			candidate.Minions, candidate.Advisories, candidate.CVEs = index.Overlap(index.Union(sets...), visible), slices.Compact(candidate.Advisories), slices.Compact(candidate.CVEs)
			candidates = append(candidates, candidate)
		}
	}
	return candidates
}

// Spread returns the versions and minions of the package query.Name. It needs
// view:inventory, and one that no minion in the actor's view has is not found.
func (s *Service) Spread(ctx context.Context, actor permit.Actor, query PackageQuery) (Spread, error) {
	spread, err := s.SpreadFigures(ctx, actor, query)
	if err == nil {
		err = s.EachHolder(ctx, spread, query.Page, func(holder Holder) error {
			spread.Holders = append(spread.Holders, holder)
			return nil
		})
	}
	return spread, err
}

// SpreadFigures is Spread without its Holders, which EachHolder reads.
func (s *Service) SpreadFigures(ctx context.Context, actor permit.Actor, query PackageQuery) (spread Spread, err error) {
	m, visible, err := s.matchIn(ctx, actor, query)
	if err != nil {
		return spread, err
	}
	if query.Name != "" {
		if spread.of, err = s.onePackage(ctx, m); err != nil {
			return spread, err
		}
	}
	one := spread.of
	if spread.fixes, err = s.fixesOf(ctx, visible, []string{one.name}); err != nil {
		return spread, err
	}
	unfinished := spread.fixes.unfinished.Of(one.name)
	if spread.Installed, spread.Candidates = one.installedVersions(visible.Refs()), one.candidates(visible.Refs()); len(spread.Installed)+len(spread.Candidates) == 0 && unfinished.IsEmpty() {
		return spread, fault.New(fault.NotFound, "not_found", "No minion has that package.")
	}
	shown := map[Show]fleet.Selection{
		"":           visible.Among(roaring.Or(one.having(func(v versionRow) bool { return v.Named && v.Versioned }), one.offers.All())),
		ShowPending:  visible.Among(one.offers.Where(func(o offer) bool { return o.pending })),
		ShowSecurity: visible.Among(one.offers.Where(func(o offer) bool { return o.pending && o.security })),
	}
	narrowed := m.byVersion() || m.query.Search != ""
	if !narrowed {
		// Its host does not list a half-configured package as installed.
		shown[""] = visible.Among(roaring.Or(shown[""].Refs(), unfinished))
	}
	spread.byFix = spread.fixes.sets(one.name)
	for fix, refs := range spread.byFix {
		if shown[Show(fix)] = visible.Among(refs); narrowed {
			shown[Show(fix)] = shown[""].Among(refs)
		}
	}
	spread.Progress = spread.byFix.Progress()
	others := maps.Clone(spread.fixes.upgrades[one.name])
	delete(others, one.name)
	if spread.Related, err = s.RelatedTo(ctx, others, visible.Refs()); err != nil {
		return spread, err
	}
	spread.matching, spread.Affected = shown[query.Show], m.affected(visible, one.offers, func(int32) string { return one.name })
	spread.Matching, spread.Total = spread.matching.Counts.Matching, shown[""].Counts.Matching
	spread.Pending, spread.Security = shown[ShowPending].Counts.Matching, shown[ShowSecurity].Counts.Matching
	spread.EpochIgnored = m.mayIgnoreEpoch() && visible.Refs().Intersects(one.having(func(v versionRow) bool {
		return v.Named && v.HasEpoch && (m.query.Version == "" || v.Version == m.query.Version)
	}))
	return spread, nil
}

// EachHolder hands write a page of the minions that match what SpreadFigures returned. It holds no connection while write runs.
func (s *Service) EachHolder(ctx context.Context, spread Spread, page postgres.Page, write func(Holder) error) error {
	one := spread.of
	offered := one.open.All()
	related := slicex.Map(spread.Related, func(r Related) *roaring.Bitmap {
		return offeredIn(spread.fixes.open, spread.fixes.upgrades[one.name][r.Name])
	})
	for minions := range spread.matching.Batches(page) {
		refs := slicex.Map(minions, func(minion fleet.Minion) int64 { return minion.Ref })
		var updates map[int64][]Update
		if waiting := index.Refs(roaring.And(index.SetOf(refs...), offered)); len(waiting) > 0 {
			exclusions, err := s.exclusionsOn(ctx, waiting)
			if err != nil {
				return err
			}
			if updates, err = s.openUpdates(ctx, waiting, one.name, exclusions); err != nil {
				return err
			}
		}
		for _, minion := range minions {
			holder := Holder{Minion: minion, Updates: updates[minion.Ref]}
			has := func(refs *roaring.Bitmap) bool { return refs != nil && refs.ContainsInt(int(minion.Ref)) }
			holder.HalfConfigured = has(spread.fixes.unfinished[one.name])
			for fix, refs := range spread.byFix {
				if has(refs) {
					holder.Fix = fix
				}
			}
			for i, refs := range related {
				if has(refs) {
					holder.Related = append(holder.Related, spread.Related[i].Name)
				}
			}
			for _, v := range one.versions {
				if has(one.installed[v.ID]) {
					holder.Installed = append(holder.Installed, salt.InstalledPackage{Name: one.name, Arch: v.Arch, Version: v.Version, Source: v.Source})
				}
			}
			if err := write(holder); err != nil {
				return err
			}
		}
	}
	return nil
}
