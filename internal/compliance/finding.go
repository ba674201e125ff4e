package compliance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/advisory"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// FindingKind is what a minion was found to need.
type FindingKind string

// The kinds.
const (
	UpdateFinding         FindingKind = "update"
	RebootFinding         FindingKind = "reboot"
	RestartFinding        FindingKind = "restart"
	HalfConfiguredFinding FindingKind = "half_configured"
	// FixFinding is a published fix that no pending update brings. Its State is that of a vulnerability.
	FixFinding FindingKind = "fix"
)

// FindingStatus is how a finding stood on the day asked about.
type FindingStatus string

// The statuses.
const (
	FindingOpen    FindingStatus = "open"
	FindingOverdue FindingStatus = "overdue"
	FindingExempt  FindingStatus = "exempt"
	FindingPhased  FindingStatus = "phased"
	FixedInTime    FindingStatus = "fixed"
	FixedLate      FindingStatus = "fixed_late"
	// FixedExempt was fixed past its deadline, under an exemption.
	FixedExempt FindingStatus = "fixed_exempt"
	// FindingWithdrawn stopped being offered while nothing was installed, as when package lists are lost.
	FindingWithdrawn FindingStatus = "withdrawn"
)

// Label is the status as people read it.
func (s FindingStatus) Label() string {
	return map[FindingStatus]string{FindingOpen: "Within its deadline", FindingOverdue: "Overdue", FindingExempt: "Exempt",
		FindingPhased: "Phased", FixedInTime: "Fixed in time", FixedLate: "Fixed late", FixedExempt: "Fixed while exempt",
		FindingWithdrawn: "No longer offered"}[s]
}

// Finding is one thing that one minion needed. All but FixedAt and Fix are as
// they were on the day asked about or, if it was fixed before, at that time.
type Finding struct {
	Minion fleet.Name
	Kind   FindingKind
	Status FindingStatus
	// Of a reboot, a restart or a half-configured state, Update has only Since, which is when it was first seen.
	Update
	Installed, Candidate string
	Advisories, CVEs     []string
	// Exploited says that some of those are known to be.
	Exploited bool
	// Excluded says that rollouts were set to leave the package alone.
	Excluded bool
	// ExemptionID is the exemption that covered it, or zero.
	ExemptionID int64
	// Due is nil for a phased update.
	Due *time.Time
	// FixedAt is when a scan first found it gone, which may be after the day asked about.
	FixedAt *time.Time
	// withdrawn says that its end was no fix. assess then clears FixedAt.
	withdrawn bool
	// Fix is nil if it is not fixed, or was fixed outside Saltern.
	Fix *Fix
}

// Fix is the rollout that fixed a finding.
type Fix struct {
	RolloutID       int64  `json:"rollout_id"`
	ChangeReference string `json:"change_reference"`
	ConfirmedBy     string `json:"confirmed_by"`
	// ApprovedBy is empty if the rollout needed no approval.
	ApprovedBy string `json:"approved_by"`
	// Unconfirmed says that the rollout set out to fix it, but never heard how that ended.
	Unconfirmed bool `json:"unconfirmed"`
}

// Ended is a finding that is over, and when it was open.
type Ended struct {
	Ref     int64       `json:"ref"`
	Kind    FindingKind `json:"kind"`
	Package string      `json:"package"`
	From    time.Time   `json:"from_at"`
	Until   time.Time   `json:"until_at"`
}

// FindFixes returns for each finding, in order, the latest rollout that worked on it while it was open, or nil.
type FindFixes func(ctx context.Context, conn postgres.Conn, findings []Ended) ([]*Fix, error)

// Title names the finding: its package, or what else was needed.
func (f Finding) Title() string {
	switch f.Kind {
	case RebootFinding:
		return "Reboot"
	case RestartFinding:
		return "Restart of services"
	case HalfConfiguredFinding:
		return "Half-configured packages"
	}
	return f.Package
}

// Cause is the way in which the finding keeps its minion from being clean.
func (f Finding) Cause() clean.Cause {
	reason := map[FindingKind]clean.Reason{UpdateFinding: clean.Update, RebootFinding: clean.Reboot, RestartFinding: clean.Restart,
		HalfConfiguredFinding: clean.HalfConfigured, FixFinding: clean.NotOffered}[f.Kind]
	reason = cmp.Or(map[string]clean.Reason{patch.KeptBack: clean.KeptBack, patch.Held: clean.Held, string(vulnerability.NeedsRestart): clean.Reboot}[f.State], reason)
	return clean.Cause{Reason: reason, Subject: f.Package}
}

// deadlines returns those of the finding, and adds to it what the outstanding fixes say.
func (f *Finding) deadlines(r rules, outstanding []Outstanding) (deadlines []deadline) {
	var fixes []vulnerability.Fix
	switch f.Kind {
	case HalfConfiguredFinding:
		return []deadline{{since: f.Since}}
	case RebootFinding, RestartFinding:
		return []deadline{{since: f.Since, limit: r.limits.Reboot}}
	case UpdateFinding:
		deadlines = r.ofUpdate(f.Update, f.CVEs, outstanding)
		for _, o := range outstanding {
			fixes = append(fixes, o.brought()...)
		}
	case FixFinding:
		o := outstanding[0]
		deadlines, fixes = r.ofUnmet(o), o.unmet()
		newest := slices.MaxFunc(fixes, func(a, b vulnerability.Fix) int { return a.Published.Compare(b.Published) })
		f.Source, f.Installed, f.Candidate, f.State = o.Source, o.Installed, newest.Version, string(newest.State)
	}
	if len(fixes) > 0 {
		rated := vulnerability.Rated(advisory.Rating{Severity: f.Severity, Advisories: f.Advisories, CVEs: f.CVEs}, fixes)
		f.Security, f.Severity, f.Advisories, f.CVEs = "yes", rated.Severity, rated.Advisories, rated.CVEs
		f.Exploited = slices.ContainsFunc(fixes, func(fix vulnerability.Fix) bool { return fix.Exploited })
	}
	return deadlines
}

// assess fills in the deadline and the status at a moment.
func (f *Finding) assess(r rules, outstanding []Outstanding, exclusions []string, at time.Time) {
	deadlines := f.deadlines(r, outstanding)
	f.Excluded = f.Package != "" && slices.ContainsFunc(exclusions, func(pattern string) bool { return patch.Excludes(pattern, f.Package, f.Source, f.Candidate) })
	exemption := longest(r.exemptions, MinionExemption.coversMinion)
	if len(deadlines) > 0 {
		// What is exempt decides only if all of it is.
		if binding := slicex.Filter(deadlines, func(d deadline) bool { return d.exemption == nil }); len(binding) > 0 {
			deadlines = binding
		}
		first := slices.MinFunc(deadlines, func(a, b deadline) int { return a.due().Compare(b.due()) })
		f.Due, exemption = new(first.due()), later(exemption, first.exemption)
	} else {
		exemption = later(exemption, r.ofPackage(f.Package, f.Source))
	}
	if exemption != nil {
		f.ExemptionID = exemption.ID
	}
	fixed := f.FixedAt != nil && !f.FixedAt.After(at)
	switch {
	case fixed && f.withdrawn:
		f.Status = FindingWithdrawn
	case fixed && (f.Due == nil || f.FixedAt.Before(*f.Due)):
		f.Status = FixedInTime
	case fixed && f.ExemptionID != 0:
		f.Status = FixedExempt
	case fixed:
		f.Status = FixedLate
	case f.Due == nil:
		f.Status = FindingPhased
	case at.Before(*f.Due):
		f.Status = FindingOpen
	case f.ExemptionID != 0:
		f.Status = FindingExempt
	default:
		f.Status = FindingOverdue
	}
	if f.withdrawn {
		f.FixedAt, f.Fix = nil, nil
	}
}
