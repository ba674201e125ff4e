package compliance

import (
	"cmp"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/vulnerability"
)

// MaxLimitDays is the longest that a limit can be.
const MaxLimitDays = 365

const oneDay = 24 * time.Hour

// Limits are a policy's deadlines, in days of 24 hours.
type Limits struct {
	Security  int `json:"security_days" doc:"For a security update, and for one that may be."`
	Exploited int `json:"exploited_days,omitempty" minimum:"1" doc:"For a vulnerability that is known to be exploited, if that is sooner than its severity's. Default: critical_days."`
	Critical  int `json:"critical_days,omitempty" minimum:"1" doc:"Default: security_days."`
	Important int `json:"important_days,omitempty" minimum:"1" doc:"Default: security_days."`
	Moderate  int `json:"moderate_days,omitempty" minimum:"1" doc:"Default: security_days."`
	Low       int `json:"low_days,omitempty" minimum:"1" doc:"Default: security_days."`
	Other     int `json:"other_days" doc:"For any other update."`
	Reboot    int `json:"reboot_days" doc:"For a needed reboot, or restart of services."`
	Scan      int `json:"scan_days" doc:"How old the last good scan may be."`
	Lists     int `json:"lists_days" doc:"How old the package lists may be."`
	Warning   int `json:"warning_days" doc:"How long before a deadline a minion is due soon."`
}

func days(count int) time.Duration { return time.Duration(count) * oneDay }

// ForSeverity returns the limit for a security update. An unknown severity gets the Security limit.
func (l Limits) ForSeverity(severity string) int {
	switch severity {
	case "critical":
		return cmp.Or(l.Critical, l.Security)
	case "important":
		return cmp.Or(l.Important, l.Security)
	case "moderate":
		return cmp.Or(l.Moderate, l.Security)
	case "low":
		return cmp.Or(l.Low, l.Security)
	}
	return l.Security
}

// ForExploited returns the limit for a vulnerability that is known to be exploited.
func (l Limits) ForExploited() int { return cmp.Or(l.Exploited, l.ForSeverity("critical")) }

func (l Limits) forFix(fix vulnerability.Fix) int {
	if fix.Exploited {
		return min(l.ForExploited(), l.ForSeverity(fix.Severity))
	}
	return l.ForSeverity(fix.Severity)
}

func (l Limits) forUpdate(update Update) int {
	switch {
	case update.Security == "no":
		return l.Other
	case update.Security == "yes" && update.Severity != "":
		return l.ForSeverity(update.Severity)
	}
	// A scan that knows less than an earlier one must not buy the update time.
	return min(l.Security, l.ForSeverity(update.Severity), l.ForSeverity(update.EarlierSeverity))
}

// Strictest returns the tightest of each limit among policies, of which there must be one.
func Strictest(policies []Policy) Limits {
	tightest := policies[0].Limits
	for _, policy := range policies[1:] {
		a, b := tightest, policy.Limits
		severity := func(name string) int { return min(a.ForSeverity(name), b.ForSeverity(name)) }
		tightest = Limits{
			Security: min(a.Security, b.Security), Exploited: min(a.ForExploited(), b.ForExploited()), Critical: severity("critical"), Important: severity("important"),
			Moderate: severity("moderate"), Low: severity("low"), Other: min(a.Other, b.Other), Reboot: min(a.Reboot, b.Reboot),
			Scan: min(a.Scan, b.Scan), Lists: min(a.Lists, b.Lists), Warning: max(a.Warning, b.Warning),
		}
	}
	return tightest
}

type namedLimit struct {
	name        string
	days, least int
}

func (l Limits) named() []namedLimit {
	return []namedLimit{
		{"security updates", l.Security, 1}, {"exploited vulnerabilities", l.Exploited, 0}, {"critical updates", l.Critical, 0}, {"important updates", l.Important, 0},
		{"moderate updates", l.Moderate, 0}, {"low-severity updates", l.Low, 0}, {"other updates", l.Other, 1},
		{"reboots", l.Reboot, 1}, {"the age of a scan", l.Scan, 1}, {"the age of package lists", l.Lists, 1}, {"the warning", l.Warning, 0},
	}
}

func (l Limits) check() error {
	for _, limit := range l.named() {
		if limit.days < limit.least || limit.days > MaxLimitDays {
			return fault.New(fault.Invalid, "bad_limit", "The limit for %s must be from 1 to %d days.", limit.name, MaxLimitDays)
		}
	}
	if l.Security > l.Other {
		return fault.New(fault.Invalid, "bad_limit", "Security updates may not wait longer than other updates.")
	}
	return nil
}
