package compliance

import (
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/prose"
)

// Cause says which rule decided a verdict.
type Cause string

// The causes.
const (
	UpToDate       Cause = "up_to_date"
	UpdateWaiting  Cause = "update"
	UpdateKeptBack Cause = "kept_back"
	UpdateHeld     Cause = "held"
	RebootWaiting  Cause = "reboot"
	HalfConfigured Cause = "half_configured"
	MinionExempt   Cause = "minion_exempt"
	PackageExempt  Cause = "package_exempt"

	// These leave no scan to go by.
	NeverScanned Cause = "never_scanned"
	NotSetUp     Cause = "not_set_up"
	Silent       Cause = "silent"
	ScanFailed   Cause = "scan_failed"
	Unsupported  Cause = "unsupported"
	Replaced     Cause = "replaced"
	BeingPatched Cause = "being_patched"
	OldScan      Cause = "old_scan"

	// With these the scan may have missed updates.
	OldLists       Cause = "old_lists"
	RefreshFailed  Cause = "refresh_failed"
	UnnamedUpdates Cause = "unnamed_updates"
)

// Verdict is a minion's state and the one fact that decided it. It holds no
// age, so it stays the same from day to day while its sentence changes.
type Verdict struct {
	State State `json:"state"`
	Cause Cause `json:"cause"`
	// Subject is the package at fault, if one is.
	Subject string `json:"subject,omitempty"`
	// Time is when the wait began, the last good scan or refresh was, or the exemption expires.
	Time        *time.Time `json:"time,omitempty"`
	LimitDays   int        `json:"limit_days,omitempty"`
	ExemptionID int64      `json:"exemption_id,omitempty"`
}

func (v Verdict) equal(other Verdict) bool {
	sameTime := v.Time == other.Time || v.Time != nil && other.Time != nil && v.Time.Equal(*other.Time)
	v.Time, other.Time = nil, nil
	return sameTime && v == other
}

// Sentence says why, as of a moment at which the verdict held.
func (v Verdict) Sentence(at time.Time) string {
	var age time.Duration
	if v.Time != nil {
		age = at.Sub(*v.Time)
	}
	switch v.Cause {
	case UpToDate:
		return "Nothing is waiting."
	case UpdateWaiting:
		return v.Subject + " has waited " + v.againstLimit(age)
	case UpdateKeptBack:
		return v.Subject + " is kept back and has waited " + v.againstLimit(age)
	case UpdateHeld:
		return v.Subject + " is on hold and has waited " + v.againstLimit(age)
	case RebootWaiting:
		return "A reboot has waited " + v.againstLimit(age)
	case HalfConfigured:
		return "The installation of " + v.Subject + " was left unfinished."
	case MinionExempt:
		return "It is exempt, and that ends in " + spell(-age) + "."
	case PackageExempt:
		return v.Subject + " is late but exempt, and that ends in " + spell(-age) + "."
	case NeverScanned:
		return "It has not been scanned yet."
	case NotSetUp:
		return "It has not been set up for scanning."
	case Silent:
		return "It does not answer" + v.lastScanned(age)
	case ScanFailed:
		return "Its last scan failed" + v.lastScanned(age)
	case Unsupported:
		return "Updates cannot be read on this system."
	case Replaced:
		return "It has a new key, and has not been scanned since."
	case BeingPatched:
		return "It was sent updates, and has not been scanned since."
	case OldScan:
		return "It has not been scanned for " + v.againstLimit(age)
	case OldLists:
		if v.Time == nil {
			return "It has no package lists, so it cannot see new updates."
		}
		return "Its package lists have not been refreshed for " + v.againstLimit(age)
	case RefreshFailed:
		return "Its package lists could not be refreshed, so it may have missed updates."
	case UnnamedUpdates:
		return "It reports updates without saying which."
	}
	return string(v.Cause)
}

func (v Verdict) againstLimit(age time.Duration) string {
	waited := spell(age)
	if age >= days(v.LimitDays) && age < days(v.LimitDays+1) {
		waited = "over " + waited
	}
	return fmt.Sprintf("%s; the limit is %d.", waited, v.LimitDays)
}

func (v Verdict) lastScanned(age time.Duration) string {
	if v.Time == nil {
		return ", and it has never had a good scan."
	}
	return "; the last good scan was " + spell(age) + " ago."
}

// spell rounds down to whole days.
func spell(span time.Duration) string {
	if span < oneDay {
		return "less than a day"
	}
	return prose.Count(int(span/oneDay), "day")
}
