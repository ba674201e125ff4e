package compliance

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/clean"
)

// Update is a pending update, as far as deadlines go.
type Update struct {
	Package, Source string
	// Security is "yes", "no" or "unknown".
	Security string
	// EarlierSeverity is what an earlier scan said. It counts only while Severity is missing.
	Severity, EarlierSeverity string
	// State is one of patch's, such as patch.KeptBack.
	State string
	Since time.Time
}

// MinionExemption is an approved exemption on one minion.
type MinionExemption struct {
	ID                     int64
	Package, Vulnerability string
	Expires                time.Time
}

func (w MinionExemption) coversMinion() bool { return w.Package == "" && w.Vulnerability == "" }

// Facts are all that a verdict depends on, besides the time.
type Facts struct {
	Limits     Limits
	Exemptions []MinionExemption
	// Blind is why the last good scan cannot be gone by, or empty if it can.
	Blind Cause
	// ScannedAt is when that scan was. The facts below are its findings.
	ScannedAt                 *time.Time
	Updates                   []Update
	RebootSince, RestartSince *time.Time
	HalfConfigured            []string
	// Interrupted says that the package database needs repair.
	Interrupted bool
	clean.Sight
	// CVEs has those that the minion says each update fixes. It is needed only if a vulnerability is exempt.
	CVEs map[string][]string
	// Outstanding is what its vendor's advisories say that it lacks.
	Outstanding []Outstanding
}

// Transition is a verdict and the moment from which it holds.
type Transition struct {
	At time.Time `json:"at"`
	Verdict
}

// judge holds what is worked out once for all the moments that are judged.
type judge struct {
	Facts
	// deadlines are in the order in which they fall due.
	deadlines []deadline
}

func newJudge(facts Facts) judge {
	j := judge{Facts: facts}
	r := rules{facts.Limits, facts.Exemptions}
	for _, update := range facts.Updates {
		j.deadlines = append(j.deadlines, r.ofUpdate(update, facts.CVEs[update.Package], facts.Outstanding)...)
	}
	for _, o := range facts.Outstanding {
		j.deadlines = append(j.deadlines, r.ofUnmet(o)...)
	}
	if facts.RebootSince != nil {
		j.deadlines = append(j.deadlines, deadline{cause: clean.Reboot, since: *facts.RebootSince, limit: facts.Limits.Reboot})
	}
	if facts.RestartSince != nil {
		j.deadlines = append(j.deadlines, deadline{cause: clean.Restart, since: *facts.RestartSince, limit: facts.Limits.Reboot})
	}
	slices.SortStableFunc(j.deadlines, func(a, b deadline) int { return a.due().Compare(b.due()) })
	return j
}

// Judge returns the verdict on a minion at a moment.
func Judge(facts Facts, at time.Time) Verdict {
	return newJudge(facts).at(at)
}

func (j judge) at(at time.Time) Verdict {
	verdict := j.whileScanned(at)
	if j.ScannedAt != nil && !at.Before(j.ScannedAt.Add(days(j.Limits.Scan))) {
		return verdict.withOldScan(*j.ScannedAt, j.Limits.Scan)
	}
	return verdict
}

// Forecast returns the verdict at from and each later one, if scans go on finding the same facts.
func Forecast(facts Facts, from time.Time) []Transition {
	return newJudge(facts).forecast(from)
}

func (j judge) forecast(from time.Time) []Transition {
	steps := []Transition{{from, j.whileScanned(from)}}
	for _, at := range j.turningPoints(from) {
		if verdict := j.whileScanned(at); !verdict.equal(steps[len(steps)-1].Verdict) {
			steps = append(steps, Transition{at, verdict})
		}
	}
	return steps
}

// turningPoints returns, in order, the later moments at which time alone can change something.
func (j judge) turningPoints(after time.Time) []time.Time {
	var points []time.Time
	for _, waiting := range j.deadlines {
		points = append(points, waiting.due().Add(-days(j.Limits.Warning)), waiting.due(), waiting.doubtFrom)
	}
	for _, exemption := range j.Exemptions {
		points = append(points, exemption.Expires)
	}
	points = append(points, j.Changes(days(j.Limits.Lists))...)
	points = slices.DeleteFunc(points, func(at time.Time) bool { return !at.After(after) })
	slices.SortFunc(points, time.Time.Compare)
	return slices.CompactFunc(points, time.Time.Equal)
}

// whileScanned applies every rule but the scan's age.
func (j judge) whileScanned(at time.Time) Verdict {
	verdict := j.byPrecedence(at)
	_, doubted := j.doubt(at)
	verdict.Doubted = verdict.State != Unknown && (doubted || j.Blind != "" || j.ScannedAt == nil)
	return verdict
}

func (j judge) byPrecedence(at time.Time) Verdict {
	if exemption := longest(j.Exemptions, func(w MinionExemption) bool { return w.coversMinion() && w.Expires.After(at) }); exemption != nil {
		return Verdict{State: Exempt, Cause: MinionExempt, Time: &exemption.Expires, ExemptionID: exemption.ID}
	}
	switch {
	case j.Blind == clean.Silent || j.Blind == clean.ScanFailed:
		return Verdict{State: Unknown, Cause: j.Blind, Time: j.ScannedAt}
	case j.Blind != "":
		return Verdict{State: Unknown, Cause: j.Blind}
	case j.ScannedAt == nil:
		return Verdict{State: Unknown, Cause: clean.NeverScanned}
	case len(j.HalfConfigured) > 0:
		return Verdict{State: Overdue, Cause: clean.HalfConfigured, Subject: j.HalfConfigured[0]}
	case j.Interrupted:
		return Verdict{State: Overdue, Cause: clean.HalfConfigured}
	}
	next, exempt := j.first(at, false), j.first(at, true)
	// What is known to be late stays so, however much else the scan may have missed.
	if next != nil && !at.Before(next.due()) {
		return next.verdict(Overdue)
	}
	if doubt, doubted := j.doubt(at); doubted {
		return doubt
	}
	switch {
	case next != nil && !at.Before(next.due().Add(-days(j.Limits.Warning))):
		return next.verdict(DueSoon)
	case exempt != nil && !at.Before(exempt.due()):
		return Verdict{State: Exempt, Cause: PackageExempt, Subject: exempt.subject, Time: &exempt.exemption.Expires, ExemptionID: exempt.exemption.ID}
	case len(j.deadlines) > 0:
		return j.deadlines[0].verdict(Compliant)
	}
	return Verdict{State: Compliant, Cause: UpToDate}
}

// first returns the deadline that falls due first among those that are exempt, or that are not.
func (j judge) first(at time.Time, exempt bool) *deadline {
	for i, waiting := range j.deadlines {
		if waiting.exemptAt(at) == exempt {
			return &j.deadlines[i]
		}
	}
	return nil
}

// doubt gives the reason, if there is one, why the scan may have missed updates.
func (j judge) doubt(at time.Time) (verdict Verdict, doubted bool) {
	cause := j.Doubt(days(j.Limits.Lists), at)
	if verdict = (Verdict{State: Unknown, Cause: cause.Reason, Subject: cause.Subject}); cause.Reason == clean.OldLists {
		verdict.Time, verdict.LimitDays = j.ListsAt, j.Limits.Lists
	}
	if cause.Reason != "" {
		return verdict, true
	}
	for _, waiting := range j.deadlines {
		if waiting.cause == clean.NotOffered && !at.Before(waiting.doubtFrom) && !waiting.exemptAt(at) {
			return Verdict{State: Unknown, Cause: clean.NotOffered, Subject: waiting.subject}, true
		}
	}
	return verdict, false
}

// withOldScan returns what a verdict becomes once the scan behind it is too old.
func (v Verdict) withOldScan(scannedAt time.Time, limit int) Verdict {
	if slices.Contains([]Cause{MinionExempt, clean.NeverScanned, clean.NotSetUp, clean.Silent, clean.ScanFailed, clean.Unsupported, clean.Replaced, clean.BeingPatched}, v.Cause) {
		v.Doubted = v.Cause == MinionExempt
		return v
	}
	return Verdict{State: Unknown, Cause: clean.OldScan, Time: &scannedAt, LimitDays: limit}
}

// overduePackages also reports whether installing them would leave nothing else overdue or in doubt.
func (j judge) overduePackages(at time.Time) (packages []string, nothingElse bool) {
	_, doubted := j.doubt(at)
	packages, nothingElse = []string{}, !doubted && len(j.HalfConfigured) == 0 && !j.Interrupted
	for _, waiting := range j.deadlines {
		switch {
		case at.Before(waiting.due()) || waiting.exemptAt(at):
		case waiting.cause == clean.Reboot || waiting.cause == clean.Restart || waiting.cause == clean.NotOffered:
			nothingElse = false
		case !slices.Contains(packages, waiting.subject):
			packages = append(packages, waiting.subject)
		}
	}
	return packages, nothingElse
}

// waitingSince returns when the clock of the longest-waiting update or fix started.
func (j judge) waitingSince() *time.Time {
	var oldest *time.Time
	for _, waiting := range j.deadlines {
		if waiting.cause != clean.Reboot && waiting.cause != clean.Restart && (oldest == nil || waiting.since.Before(*oldest)) {
			oldest = &waiting.since
		}
	}
	return oldest
}
