package rollout

import (
	"maps"
	"slices"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// foresee returns what a host will lack after its plan. left is what its dry run said, and seen takes the plan as installed.
func (s Scope) foresee(host Host, left []salt.Omission, doubt clean.Cause, seen scopedExposure) *Shortfall {
	if seen.vouched {
		seen.unknown = ""
	}
	// A fix beyond the plan was seen as not offered. One beyond a tested version is left out on purpose.
	seen.lacks = maps.Clone(seen.lacks)
	for name, l := range seen.lacks {
		if l.want&wantsOffer != 0 && whyOf(left, name) == salt.LeftNewerUntested {
			l.want = l.want&^wantsOffer | wantsUpdate
			seen.lacks[name] = l
		}
	}
	return s.shortfall(host, left, left, doubt, seen)
}

// review returns what a host lacks by a fresh status, and by what was seen after that. left is what the status alone shows.
func (s Scope) review(host Host, status salt.PatchStatus, left []salt.Omission, doubt clean.Cause, seen scopedExposure) *Shortfall {
	var foreseen Shortfall
	if host.Shortfall != nil {
		foreseen = *host.Shortfall
	}
	found := s.shortfall(host, left, foreseen.Left, doubt, seen)
	feedless := slices.Contains([]vulnerability.Reason{vulnerability.NoFeed, vulnerability.NotImported, vulnerability.OldFeed, vulnerability.UncoveredRelease}, seen.unknown)
	if !feedless || len(host.Plan) == 0 {
		return found
	}
	// No feed can bear the plan out, so what was known when it was made stands.
	if left = nil; found != nil {
		left = found.Left
	}
	standing := slicex.Filter(foreseen.Left, func(o salt.Omission) bool { return s.ByVulnerability() || o.Why == salt.LeftNotOffered })
	for _, change := range host.Plan {
		if s.ByVulnerability() && change.New != "" && mayStillRun(status, patch.PackageName(change.Package)) {
			standing = append(standing, salt.Omission{Package: change.Package, Why: salt.LeftNeedsRestart})
		}
	}
	for _, omission := range standing {
		if whyOf(left, omission.Package) == "" {
			left = append(left, omission)
		}
	}
	return shortfallOf(left, doubt, foreseen.Unknown)
}

// mayStillRun takes a minion that does not say whose old code it runs at its worst.
func mayStillRun(status salt.PatchStatus, name string) bool {
	return status.RebootRequired() || slices.Contains(status.StalePackages, name) || status.StalePackages == nil && len(status.StaleServices) > 0
}

// shortfall adds what was seen to what the host says is left. It does not know a scope by vulnerability, so its word then only explains.
func (s Scope) shortfall(host Host, left, foreseen []salt.Omission, doubt clean.Cause, seen scopedExposure) *Shortfall {
	var unknown vulnerability.Reason
	if left = slices.Clone(left); s.ByVulnerability() {
		left, unknown = nil, seen.unknown
	}
	// A site's own state lists its packages later than its updates, which would read as fixes that are not offered.
	if !host.Pinned() {
		return shortfallOf(left, doubt, unknown)
	}
	for _, name := range slices.Sorted(maps.Keys(seen.lacks)) {
		if why := s.whyUnfixed(name, seen.lacks[name], host.Excluded, whyOf(foreseen, name)); why != "" && !isObstacle(whyOf(left, name)) {
			left = slices.DeleteFunc(left, func(o salt.Omission) bool { return patch.PackageName(o.Package) == patch.PackageName(name) })
			left = append(left, salt.Omission{Package: name, Why: why})
		}
	}
	return shortfallOf(left, doubt, unknown)
}

// whyUnfixed is empty if a lack does not count against the scope, or if the minion's own word tells all of it.
func (s Scope) whyUnfixed(name string, l lack, excluded []string, foreseen string) string {
	if !s.ByVulnerability() && (l.state == patch.Phased || l.want == wantsUpdate && (l.saidSecurity || !s.SecurityOnly)) {
		return ""
	}
	switch installing := l.want&wantsInstalling != 0; {
	case installing && slices.ContainsFunc(excluded, func(pattern string) bool { return patch.Matches(pattern, name, l.source) }):
		return salt.LeftExcluded
	case installing && isObstacle(foreseen):
		return foreseen
	case installing && l.state == patch.Held:
		return salt.LeftHeld
	case l.want&wantsOffer != 0, installing && l.state == patch.Phased:
		return salt.LeftNotOffered
	case installing && l.state == patch.KeptBack:
		return salt.LeftKeptBack
	case installing && s.Promotion != nil:
		return salt.LeftUntested
	case installing:
		return salt.LeftUnplanned
	case l.want&wantsFix != 0:
		return salt.LeftNoFix
	case l.want&wantsRestart != 0:
		return salt.LeftNeedsRestart
	}
	return salt.LeftUnrated
}

// isObstacle reports whether a reason is the minion's own for not installing an update.
func isObstacle(why string) bool {
	return why == salt.LeftHeld || why == salt.LeftKeptBack || why == salt.LeftExcluded || why == salt.LeftUntested || why == salt.LeftTooNew
}

func whyOf(left []salt.Omission, name string) string {
	if i := slices.IndexFunc(left, func(o salt.Omission) bool { return patch.PackageName(o.Package) == patch.PackageName(name) }); i >= 0 {
		return left[i].Why
	}
	return ""
}

// AfterReboot is what a host still lacks once it runs all that it has installed.
func (s *Shortfall) AfterReboot() *Shortfall {
	if s == nil {
		return nil
	}
	unknown := s.Unknown
	if unknown == vulnerability.UnknownKernel {
		unknown = ""
	}
	return shortfallOf(slicex.Filter(s.Left, func(o salt.Omission) bool { return o.Why != salt.LeftNeedsRestart }), s.Doubt, unknown)
}
