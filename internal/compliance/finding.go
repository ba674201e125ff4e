package compliance

import (
	"context"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
)

// FindingKind is what a minion was found to need.
type FindingKind string

// The kinds.
const (
	UpdateFinding         FindingKind = "update"
	RebootFinding         FindingKind = "reboot"
	HalfConfiguredFinding FindingKind = "half_configured"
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
	// Of a finding that is no update, Update has only Since, which is when it was first seen.
	Update
	Installed, Candidate string
	Advisories, CVEs     []string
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
	case HalfConfiguredFinding:
		return "Half-configured packages"
	}
	return f.Package
}

// assess fills in the deadline and the status at a moment.
func (f *Finding) assess(limits Limits, exemptions []MinionExemption, exclusions []string, at time.Time) {
	switch {
	case f.Kind == HalfConfiguredFinding:
		f.Due = new(f.Since)
	case f.Kind == RebootFinding:
		f.Due = new(f.Since.Add(days(limits.Reboot)))
	case f.State != patch.Phased:
		f.Due = new(f.Since.Add(days(limits.forUpdate(f.Update))))
	}
	covers := func(pattern string) bool {
		return f.Kind == UpdateFinding && patch.Matches(pattern, f.Package, f.Source)
	}
	f.Excluded = slices.ContainsFunc(exclusions, covers)
	if exemption := longest(exemptions, func(w MinionExemption) bool { return w.Package == "" || covers(w.Package) }); exemption != nil {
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
