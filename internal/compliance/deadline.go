package compliance

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/vulnerability"
)

// offerDelay is how long a published fix may take to reach a minion's lists, through a mirror and the daily refresh.
const offerDelay = 2 * oneDay

// deadline is an update, a fix, a reboot or a restart that is waiting.
type deadline struct {
	cause   Cause
	subject string
	since   time.Time
	limit   int
	// exemption is the one that covers it for longest, if any does.
	exemption *MinionExemption
	// doubtFrom is set for a fix that is not offered: from then on, the minion is known not to get all that its vendor publishes.
	doubtFrom time.Time
}

func (d deadline) due() time.Time { return d.since.Add(days(d.limit)) }

func (d deadline) exemptAt(at time.Time) bool {
	return d.exemption != nil && d.exemption.Expires.After(at)
}

func (d deadline) verdict(state State) Verdict {
	return Verdict{State: state, Cause: d.cause, Subject: d.subject, Time: &d.since, LimitDays: d.limit}
}

// rules are what sets the deadlines of one minion. Verdicts and findings both go by them.
type rules struct {
	limits     Limits
	exemptions []MinionExemption
}

// ofUpdate returns the deadlines of a pending update. cves are those that the minion says it fixes.
func (r rules) ofUpdate(update Update, cves []string, outstanding []Outstanding) (deadlines []deadline) {
	own := deadline{cause: clean.Update, subject: update.Package, since: update.Since, limit: r.limits.forUpdate(update),
		exemption: r.ofPackage(update.Package, update.Source)}
	switch update.State {
	case patch.KeptBack:
		own.cause = clean.KeptBack
	case patch.Held:
		own.cause = clean.Held
	}
	explained, dated := false, false
	var brought []vulnerability.Fix
	for _, o := range outstanding {
		if o.Update == update.Package {
			fixes := o.brought()
			deadlines, explained, brought = r.withFixes(deadlines, own, o, fixes), explained || o.Explained, append(brought, fixes...)
			dated = dated || slices.ContainsFunc(fixes, func(fix vulnerability.Fix) bool { return !o.since(fix).After(update.Since) })
		}
	}
	// A distribution holds a phased update back, so the host cannot be late with it. And the
	// advisories replace a guess at an update's urgency only if they account for the whole of it.
	replaced := explained && update.Severity == ""
	if update.State == patch.Phased || replaced && dated {
		return deadlines
	}
	if replaced {
		// The update was waiting before any of its advisories came out, and they restart no clock.
		cves = nil
		for _, fix := range brought {
			own.limit, cves = max(own.limit, r.limits.forFix(fix)), append(cves, fix.IDs...)
		}
	}
	own.exemption = later(own.exemption, r.ofAll(cves))
	return append(deadlines, own)
}

// ofUnmet returns the deadlines of the fixes that no pending update brings.
func (r rules) ofUnmet(o Outstanding) []deadline {
	return r.withFixes(nil, deadline{subject: o.Package}, o, o.unmet())
}

// withFixes adds, for each cause and exemption, the fix that falls due first. A kernel can have thousands.
func (r rules) withFixes(deadlines []deadline, base deadline, o Outstanding, fixes []vulnerability.Fix) []deadline {
	base.exemption = later(base.exemption, r.ofPackage(o.Package, o.Source))
	for _, fix := range fixes {
		next := base
		next.since, next.limit, next.exemption = o.since(fix), r.limits.forFix(fix), later(base.exemption, r.ofAll(fix.IDs))
		switch fix.State { //nolint:exhaustive // An available fix has its update's cause.
		case vulnerability.NotOffered:
			next.cause, next.doubtFrom = clean.NotOffered, fix.Published.Add(offerDelay)
		case vulnerability.NeedsRestart:
			next.cause = clean.Reboot
		}
		at := slices.IndexFunc(deadlines, func(d deadline) bool { return d.cause == next.cause && d.exemption == next.exemption })
		if at < 0 {
			deadlines = append(deadlines, next)
			continue
		}
		kept := &deadlines[at]
		if next.doubtFrom.Before(kept.doubtFrom) {
			kept.doubtFrom = next.doubtFrom
		}
		if next.due().Before(kept.due()) {
			kept.since, kept.limit = next.since, next.limit
		}
	}
	return deadlines
}

func (r rules) ofPackage(name, source string) *MinionExemption {
	return longest(r.exemptions, func(w MinionExemption) bool { return w.Package != "" && patch.Matches(w.Package, name, source) })
}

// ofAll returns the exemption that ends first if each of some vulnerabilities has one.
func (r rules) ofAll(ids []string) (first *MinionExemption) {
	for _, id := range ids {
		own := longest(r.exemptions, func(w MinionExemption) bool { return w.Vulnerability == id })
		if own == nil {
			return nil
		}
		if first == nil || own.Expires.Before(first.Expires) {
			first = own
		}
	}
	return first
}

func longest(exemptions []MinionExemption, applies func(MinionExemption) bool) (found *MinionExemption) {
	for i, exemption := range exemptions {
		if applies(exemption) {
			found = later(found, &exemptions[i])
		}
	}
	return found
}

// later returns the exemption that lasts longer. Either may be nil.
func later(a, b *MinionExemption) *MinionExemption {
	if a == nil || b != nil && b.Expires.After(a.Expires) {
		return b
	}
	return a
}
