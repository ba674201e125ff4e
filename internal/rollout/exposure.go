package rollout

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout/store"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// appraisedAtOnce bounds the minions whose updates are in memory.
const appraisedAtOnce = 250

// want is what one package lacks of a scope. It is a set of these.
type want uint8

const (
	// wantsUpdate has a fix on offer, and wantsOffer has one published that is not.
	wantsUpdate want = 1 << iota
	wantsOffer
	wantsRestart
	wantsFix
	// wantsRating has a fix that may or may not be severe enough.
	wantsRating

	wantsInstalling = wantsUpdate | wantsOffer
)

var wantIn = map[vulnerability.State]want{vulnerability.FixAvailable: wantsUpdate, vulnerability.NotOffered: wantsOffer,
	vulnerability.NeedsRestart: wantsRestart, vulnerability.NoFix: wantsFix}

// lack is a package's wants, with what the minion says of its update, if it has one.
type lack struct {
	want
	source, state string
	saidSecurity  bool
}

// scopedExposure is what the vendors' advisories, and a minion's own ratings, show it to lack of a scope.
type scopedExposure struct {
	// unknown is why it may lack more.
	unknown vulnerability.Reason
	// lacks are by the name of the package to ask for.
	lacks map[string]lack
	can   ability.Set
	// These two are of a plan. vouched means that the minion's own ratings show it to fix every id of the scope.
	fixes   []*cveSet
	vouched bool
}

// appraiser narrows exposures to a scope. Minions have most packages in common, so it looks at each kind once.
type appraiser struct {
	scope Scope
	ids   map[string]bool
	// plans, unless nil, are taken as installed.
	plans     map[int64][]salt.Change
	published map[string]appraisal
	rated     map[int32]appraisal
}

// appraisal is what a package's vulnerabilities, or an update's rating, mean to a scope.
type appraisal struct {
	want
	// fixes are all that its update brings, in the scope or not. named are the ids of the scope that a rating has.
	fixes *cveSet
	named []string
}

// scopedExposures looks at minions as they are stored now or, with plans, as they would be after those.
func (s *Service) scopedExposures(ctx context.Context, scope Scope, refs []int64, plans map[int64][]salt.Change) (map[int64]scopedExposure, error) {
	g := appraiser{scope: scope, plans: plans, ids: map[string]bool{}, published: map[string]appraisal{}, rated: map[int32]appraisal{}}
	for _, id := range scope.IDs() {
		g.ids[id] = true
	}
	scoped := make(map[int64]scopedExposure, len(refs))
	for some := range slices.Chunk(refs, appraisedAtOnce) {
		exposures, err := s.vulnerabilities.ExposuresUnder(ctx, s.DB, some, plans)
		if err != nil {
			return nil, err
		}
		updates, err := store.New(s.DB).OwnUpdates(ctx, some)
		if err != nil {
			return nil, fmt.Errorf("read the minions' updates: %w", err)
		}
		if err := g.readRatings(ctx, s, updates); err != nil {
			return nil, err
		}
		contracts, err := store.New(s.DB).Contracts(ctx, some)
		if err != nil {
			return nil, fmt.Errorf("read what the minions can do: %w", err)
		}
		byMinion := slicex.GroupBy(updates, func(u store.OwnUpdatesRow) int64 { return u.MinionRef })
		for _, ref := range some {
			scoped[ref] = g.narrow(ref, exposures[ref], byMinion[ref])
		}
		for _, row := range contracts {
			seen := scoped[row.MinionRef]
			seen.can = row.Contract
			scoped[row.MinionRef] = seen
		}
	}
	return scoped, nil
}

// readRatings appraises those that it has not met yet.
func (g *appraiser) readRatings(ctx context.Context, s *Service, updates []store.OwnUpdatesRow) error {
	missing := map[int32]bool{}
	for _, u := range updates {
		if _, met := g.rated[u.RatingID]; !met && u.RatingID != 0 {
			missing[u.RatingID] = true
		}
	}
	if len(missing) == 0 {
		return nil
	}
	ratings, err := store.New(s.DB).Ratings(ctx, slices.Collect(maps.Keys(missing)))
	if err != nil {
		return fmt.Errorf("read the minions' ratings: %w", err)
	}
	for _, rating := range ratings {
		a := appraisal{named: slicex.Filter(slicex.Map(slices.Concat(rating.Cves, rating.Advisories), vulnerability.Spell), func(id string) bool { return g.ids[id] })}
		if g.scope.ByID() && len(a.named) > 0 || g.scope.MinSeverity != "" && g.severeEnough(rating.Severity) {
			a.want = wantsUpdate
		}
		// An advisory's severity is that of its worst CVE, and says nothing of each.
		a.fixes = cveSetOf(slicex.Map(rating.Cves, func(id string) CVE {
			return CVE{ID: vulnerability.Spell(id), Exploited: slices.Contains(rating.Exploited, id), OwnWord: true}
		}))
		g.rated[rating.ID] = a
	}
	return nil
}

func (g *appraiser) severeEnough(severity string) bool {
	return advisory.Rank(severity) >= advisory.Rank(g.scope.MinSeverity)
}

func (g *appraiser) appraise(p vulnerability.Package) appraisal {
	a, met := g.published[p.HoldingDigest()]
	if met {
		return a
	}
	var fixes []CVE
	for _, row := range p.Rows() {
		if row.State == vulnerability.FixAvailable && g.plans != nil {
			fixes = append(fixes, CVE{ID: row.ID, Severity: row.Severity, Exploited: row.Exploited})
		} else {
			a.want |= g.wantOf(row)
		}
	}
	a.fixes = cveSetOf(fixes)
	g.published[p.HoldingDigest()] = a
	return a
}

func (g *appraiser) wantOf(row vulnerability.Row) want {
	switch wanted := wantIn[row.State]; {
	case g.scope.ByID():
		if g.ids[row.ID] || slices.ContainsFunc(row.Advisories, func(name string) bool { return g.ids[name] }) {
			return wanted
		}
	case g.scope.MinSeverity == "":
		return wanted & wantsInstalling
	case g.severeEnough(row.Severity):
		// What has no fix is no update of any severity.
		return wanted &^ wantsFix
	case row.Severity == "" && wanted&wantsInstalling != 0:
		return wantsRating
	}
	return 0
}

func (g *appraiser) narrow(ref int64, exposure vulnerability.Exposure, updates []store.OwnUpdatesRow) scopedExposure {
	seen := scopedExposure{unknown: exposure.Reason, lacks: map[string]lack{}}
	add := func(name, source string, wanted want) {
		if wanted != 0 {
			seen.lacks[name] = lack{want: seen.lacks[name].want | wanted, source: source}
		}
	}
	explained, named := map[string]bool{}, map[string]bool{}
	for _, p := range exposure.Packages {
		a, name := g.appraise(p), patch.PackageName(p.Ask())
		seen.fixes, explained[name] = append(seen.fixes, a.fixes), explained[name] || p.FixesDigest() != ""
		if g.scope.namesPackage(name, p.Ask(), p.Name, p.Source) {
			add(name, p.Source, a.want)
		}
	}
	for _, u := range updates {
		a, name := g.rated[u.RatingID], patch.PackageName(u.Package)
		switch {
		case g.plans != nil && slices.ContainsFunc(g.plans[ref], installs(u)):
			seen.fixes = append(seen.fixes, a.fixes)
			for _, id := range a.named {
				named[id] = true
			}
		case g.scope.MinSeverity != "" && u.Security == "yes" && u.Severity == "" && !explained[name]:
			add(name, u.Source, wantsRating)
		default:
			add(name, u.Source, a.want)
		}
	}
	for _, u := range updates {
		if l, lacking := seen.lacks[patch.PackageName(u.Package)]; lacking && l.state != patch.Held {
			l.state, l.saidSecurity = u.State, u.Security == "yes"
			seen.lacks[patch.PackageName(u.Package)] = l
		}
	}
	seen.vouched = len(named) > 0 && len(named) == len(g.ids)
	return seen
}

// installs reports whether a change makes an update. A dry run refreshes the lists, so it may bring a later version.
func installs(u store.OwnUpdatesRow) func(salt.Change) bool {
	return func(change salt.Change) bool {
		if change.Package != u.Package || change.New == "" {
			return change.Package == u.Package && u.ReplacedBy != ""
		}
		return bytes.Compare(u.Scheme.Key(change.New), u.Scheme.Key(u.Candidate)) >= 0
	}
}

// toAsk returns the packages that a dry run must name for a scope. It has those with a fix that is not on offer, as the dry run's refresh may bring it.
func (s scopedExposure) toAsk(scope Scope) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.lacks)) {
		switch l := s.lacks[name]; {
		case l.want&wantsInstalling == 0:
		case scope.ByVulnerability():
			names = append(names, name)
		// The minion finds its own security updates. One that is known to bring no fix stays an ordinary one.
		case s.can.Has(ability.TakeRatings) && !l.saidSecurity && (l.want&wantsUpdate != 0 || l.state == ""):
			names = append(names, name)
		}
	}
	return names
}
