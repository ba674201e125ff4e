package compliance

import (
	"fmt"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/prose"
)

// Cause says which rule decided a verdict. Most are the reasons why a minion is not clean.
type Cause = clean.Reason

// The causes that only compliance has.
const (
	UpToDate      Cause = "up_to_date"
	MinionExempt  Cause = "minion_exempt"
	PackageExempt Cause = "package_exempt"
)

// Verdict is a minion's state and the one fact that decided it. It holds no
// age, so it stays the same from day to day while its sentence changes.
type Verdict struct {
	State State `json:"state"`
	Cause Cause `json:"cause"`
	// Subject is the package, repository or release at fault, if one is.
	Subject string `json:"subject,omitempty"`
	// Time is when the wait began, the last good scan or refresh was, or the exemption expires.
	Time        *time.Time `json:"time,omitempty"`
	LimitDays   int        `json:"limit_days,omitempty"`
	ExemptionID int64      `json:"exemption_id,omitempty"`
	// Doubted says that the minion would be Unknown if it were not overdue or exempt.
	Doubted bool `json:"doubted,omitempty"`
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
	case clean.Update:
		return v.Subject + " has waited " + v.againstLimit(age)
	case clean.KeptBack:
		return v.Subject + " is kept back and has waited " + v.againstLimit(age)
	case clean.Held:
		return v.Subject + " is withheld on the minion and has waited " + v.againstLimit(age)
	case clean.NotOffered:
		if v.Time != nil {
			return v.Subject + " is not offered its vendor's fix, and has waited " + v.againstLimit(age)
		}
	case clean.Reboot:
		if v.Subject != "" {
			return v.Subject + " needs a reboot or restart for its fix, and has waited " + v.againstLimit(age)
		}
		return "A reboot has waited " + v.againstLimit(age)
	case clean.Restart:
		return "A restart of services has waited " + v.againstLimit(age)
	case clean.HalfConfigured:
		if v.Subject != "" {
			return "The installation of " + v.Subject + " was left unfinished."
		}
	case MinionExempt:
		return "It is exempt, and that ends in " + spell(-age) + "."
	case PackageExempt:
		return v.Subject + " is late but exempt, and that ends in " + spell(-age) + "."
	case clean.Silent:
		return "It does not answer" + v.lastScanned(age)
	case clean.ScanFailed:
		return "Its last scan failed" + v.lastScanned(age)
	case clean.OldScan:
		return "It has not been scanned for " + v.againstLimit(age)
	case clean.OldLists:
		if v.Time == nil {
			return "It has no package lists, so it cannot see new updates."
		}
		return "Its package lists have not been refreshed for " + v.againstLimit(age)
	}
	return clean.Cause{Reason: v.Cause, Subject: v.Subject}.Sentence()
}

// Package is the package that decided the state, if one did.
func (v Verdict) Package() string {
	if v.State == Unknown {
		return ""
	}
	return v.Subject
}

// Remedy says what to do about a minion that is not known, or is not offered a fix. It is empty for any other.
func (v Verdict) Remedy() string {
	if v.State != Unknown && v.Cause != clean.NotOffered {
		return ""
	}
	return clean.Cause{Reason: v.Cause, Subject: v.Subject}.Remedy()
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
