// Package clean holds the one rule that says whether a minion is clean, and if not, why.
//
// A minion is clean only on positive evidence: it was scanned lately, it gets
// its vendor's fixes, it has none pending or withheld, and it runs what it has installed.
package clean

import (
	"time"

	"github.com/saltern/saltern/internal/ability"
)

// Scan is what says whether a minion's last good scan can be gone by.
type Scan struct {
	// Attempted says that it was ever asked. Good says that its latest answer was a status.
	Attempted, Good         bool
	Online                  bool
	NeedsSetup, Unsupported bool
	// Replaced and BeingPatched say that it got a new key, or was sent an apply, since that answer.
	Replaced, BeingPatched bool
}

// Blind returns why the scan cannot be gone by, whatever its age, or "".
func (s Scan) Blind() Reason {
	switch {
	case !s.Attempted:
		return NeverScanned
	case !s.Online:
		return Silent
	case s.NeedsSetup:
		return NotSetUp
	case s.Unsupported:
		return Unsupported
	case !s.Good:
		return ScanFailed
	case s.Replaced:
		return Replaced
	case s.BeingPatched:
		return BeingPatched
	}
	return ""
}

// Sight is what says whether a good scan would have seen every fix.
type Sight struct {
	Source                        Source
	ListsAt                       *time.Time
	Can                           ability.Set
	RefreshFailed, UnnamedUpdates bool
}

// Doubt returns the first reason why the scan may have missed fixes. It is zero if there is none.
func (s Sight) Doubt(listsLife time.Duration, at time.Time) Cause {
	if cause := s.Source.Doubt(at); cause.Reason != "" {
		return cause
	}
	return Cause{Reason: s.listsDoubt(listsLife, at)}
}

func (s Sight) listsDoubt(life time.Duration, at time.Time) Reason {
	switch {
	case s.RefreshFailed:
		return RefreshFailed
	case s.ListsAt == nil && !s.Can.Lacks(ability.RefreshLists), s.ListsAt != nil && !at.Before(s.ListsAt.Add(life)):
		return OldLists
	case s.UnnamedUpdates:
		return UnnamedUpdates
	}
	return ""
}

// Changes returns the moments at which time alone can raise a doubt.
func (s Sight) Changes(listsLife time.Duration) (moments []time.Time) {
	if s.ListsAt != nil {
		moments = append(moments, s.ListsAt.Add(listsLife))
	}
	if !s.Source.SupportEnd.IsZero() {
		moments = append(moments, s.Source.SupportEnd)
	}
	return moments
}

// Lacks is what a scan, or its vendor's advisories, found missing.
type Lacks struct {
	HalfConfigured, Updates, KeptBack, Withheld, NotOffered, Reboot, Restart bool
}

// Withholds reports whether a held update counts against a minion: only one that is known to be no fix does not.
func Withholds(security string) bool { return security != "no" }

// Facts are all that a Verdict depends on.
type Facts struct {
	Scan
	// ScannedAt is when the last good scan was. Sight and Lacks are its findings.
	ScannedAt time.Time
	Sight
	Lacks
	// Unmatched says that the advisories are in use, and have yet to be matched against that scan.
	Unmatched bool
}

// Limits say how old evidence may be.
type Limits struct{ Scan, Lists time.Duration }

// Judge returns every reason why a minion is not clean at a moment.
func Judge(f Facts, limits Limits, at time.Time) Verdict {
	if blind := f.Blind(); blind != "" {
		return verdictOf(blind)
	}
	if at.After(f.ScannedAt.Add(limits.Scan)) {
		return verdictOf(OldScan)
	}
	verdict := verdictOf(f.Source.Doubt(at).Reason) | verdictOf(f.listsDoubt(limits.Lists, at))
	for _, lack := range [...]struct {
		holds  bool
		reason Reason
	}{{f.HalfConfigured, HalfConfigured}, {f.Updates, Update}, {f.KeptBack, KeptBack}, {f.Withheld, Held}, {f.NotOffered, NotOffered}, {f.Reboot, Reboot},
		{f.Restart, Restart}, {f.Source.Failing != "", RepositoryFailing}, {f.Unmatched, Unmatched}} {
		if lack.holds {
			verdict |= verdictOf(lack.reason)
		}
	}
	return verdict
}
