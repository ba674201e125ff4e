package rollout

import (
	"cmp"
	"slices"
	"strings"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/internal/vulnerability"
)

// Shortfall is what a minion lacks of a rollout's scope, besides its plan. A nil one is nothing.
type Shortfall struct {
	Left []salt.Omission `json:"left,omitempty"`
	// Doubt is why it may lack updates that it does not know of.
	Doubt clean.Cause `json:"doubt,omitzero"`
	// Unknown is why it cannot be told whether it has the vulnerabilities that the scope is about.
	Unknown vulnerability.Reason `json:"unknown,omitempty"`
}

func shortfallOf(left []salt.Omission, doubt clean.Cause, unknown vulnerability.Reason) *Shortfall {
	if len(left) == 0 && doubt.Reason == "" && unknown == "" {
		return nil
	}
	shortfall := &Shortfall{Doubt: doubt, Unknown: unknown}
	for _, omission := range left {
		shortfall.Left = append(shortfall.Left, salt.Omission{Package: postgres.Text(omission.Package), Why: postgres.Text(omission.Why)})
	}
	return shortfall
}

// lacking adds what a run left out of its plan. No scan shows that, once the version is gone.
func (s *Shortfall) lacking(omitted []salt.Omission) *Shortfall {
	if len(omitted) == 0 {
		return s
	}
	known := *cmp.Or(s, &Shortfall{})
	names := packagesOf(omitted)
	left := slicex.Filter(known.Left, func(omission salt.Omission) bool { return !slices.Contains(names, omission.Package) })
	for _, omission := range omitted {
		if omission.Why != salt.LeftNeedsGone {
			omission.Why = salt.LeftGone
		}
		left = append(left, omission)
	}
	return shortfallOf(left, known.Doubt, known.Unknown)
}

// adding has what is left besides, where the shortfall does not name that yet.
func (s *Shortfall) adding(more []salt.Omission) *Shortfall {
	known := *cmp.Or(s, &Shortfall{})
	named := packagesOf(known.Left)
	unnamed := func(omission salt.Omission) bool { return !slices.Contains(named, postgres.Text(omission.Package)) }
	return shortfallOf(slices.Concat(known.Left, slicex.Filter(more, unnamed)), known.Doubt, known.Unknown)
}

func (s *Shortfall) without(mended func(salt.Omission) bool) *Shortfall {
	known := *cmp.Or(s, &Shortfall{})
	return shortfallOf(slices.DeleteFunc(slices.Clone(known.Left), mended), known.Doubt, known.Unknown)
}

// Packages lists what is left for one of the reasons.
func (s *Shortfall) Packages(reasons ...string) (names []string) {
	if s == nil {
		return nil
	}
	for _, omission := range s.Left {
		if slices.Contains(reasons, omission.Why) {
			names = append(names, omission.Package)
		}
	}
	return names
}

func (s *Shortfall) doubt() clean.Cause {
	if s == nil {
		return clean.Cause{}
	}
	return s.Doubt
}

// Incomplete reports whether the minion will lack, or may lack, something that the rollout was asked to install.
// What an admin excluded was not asked for. Nor was an update that nobody could review, or that is not known to be in the scope.
func (s *Shortfall) Incomplete() bool {
	return s != nil && (s.Doubt.Reason != "" || s.Unknown != "" ||
		len(s.Left) > len(s.Packages(salt.LeftExcluded, salt.LeftTooNew, salt.LeftNewer, salt.LeftNewerUntested, salt.LeftUnclassified, salt.LeftUnrated,
			salt.LeftNotInstalled, salt.LeftAlready))+len(s.Services()))
}

// Services lists those that still run old code after a restart, which could or might not take them.
func (s *Shortfall) Services() []string {
	return s.Packages(salt.LeftNeverRestart, salt.LeftNeedsReboot, salt.LeftStale)
}

// reasons is UpdatesLeft, if there is a shortfall.
func (s *Shortfall) reasons() []Reason {
	if s == nil {
		return nil
	}
	return []Reason{because(UpdatesLeft)}
}

// String names what is left, a kind to a line, with the remedies.
func (s *Shortfall) String() string {
	if s == nil {
		return ""
	}
	lines := []string{s.Doubt.String()}
	if s.Unknown != "" {
		lines = append(lines, "It is not known whether it has the fixes. "+s.Unknown.Sentence()+" "+s.Unknown.Remedy())
	}
	for _, kind := range []struct{ why, lead, remedy string }{
		{salt.LeftGone, "Planned, but no longer to be had: ", "A new dry run plans what is on offer now."},
		{salt.LeftNeedsGone, "Planned, but left out with that: ", ""},
		{salt.LeftNotOffered, "A fix is published, but not offered to it: ", "Repair its mirror, pin or subscription."},
		{salt.LeftUnplanned, "A fix is on offer, but not in this plan: ", "A new dry run can plan that."},
		{salt.LeftNeedsRestart, "Fixed on disk, but the old code may still run: ", "Reboot it, or restart the services."},
		{salt.LeftNoFix, "Its vendor has no fix for: ", ""},
		{salt.LeftUntested, "Never tested, and left out: ", "Test that first, or plan an ordinary rollout."},
		{salt.LeftKeptBack, "Kept back: ", "A rollout that may remove packages can usually install that."},
		{salt.LeftHeld, "Withheld on the minion: ", "Release the hold or lift the pin, or add an exclusion."},
		{salt.LeftExcluded, "Left out by exclusions: ", ""},
		{salt.LeftTooNew, "Held back until old enough: ", ""},
		{salt.LeftUnclassified, "Left out, not known to be security updates: ", "A rollout of all updates installs that."},
		{salt.LeftUnrated, "Left out, with fixes of unknown severity: ", "A rollout of security updates covers that."},
		{salt.LeftNewer, "Published since the dry run: ", "A new rollout can install that."},
		{salt.LeftNewerUntested, "Newer than what was tested, and left out: ", ""},
		{salt.LeftOldGone, "The old version is no longer to be had: ", "Put it into a repository, and go back again."},
		{salt.LeftNeedsOldGone, "Cannot go back without that: ", ""},
		{salt.LeftRunningKernel, "Stays, with the running kernel: ", "Boot the older kernel first."},
		{salt.LeftChanged, "Changed since that rollout, and left alone: ", ""},
		{salt.LeftBlocked, "Another package, or a setting, keeps it from going back: ", ""},
		{salt.LeftNeverRestart, "On the never-restart list, so only a reboot cures it: ", ""},
		{salt.LeftNeedsReboot, "Cannot be restarted, so only a reboot cures it: ", ""},
		{salt.LeftStopped, "Stopped by an earlier run, and still down: ", "A restart starts it, unless it is on the never-restart list."},
		{salt.LeftStale, "Runs old code, but was not in the plan, or would take along a service that was not: ", "A new restart can plan that."},
		{salt.LeftUnrepaired, "Still needs repair: ", ""},
		{salt.LeftOtherRule, "Still held, by a setting that covers more than this package: ", "Change that on the minion."},
		{salt.LeftNotInstalled, "Not installed: ", ""},
		{salt.LeftAlready, "Already as asked: ", ""},
	} {
		if names := s.Packages(kind.why); names != nil {
			lines = append(lines, strings.TrimSpace(kind.lead+fault.Names(names)+". "+kind.remedy))
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// outcome is the status of a minion on which nothing went wrong, and that was or was not changed.
func (s *Shortfall) outcome(changed bool) HostStatus {
	switch {
	case s.Incomplete(), !changed && (s.Packages(salt.LeftNewer, salt.LeftNewerUntested) != nil || s.Services() != nil):
		return HostIncomplete
	case changed:
		return HostSucceeded
	case s.Packages(salt.LeftUnclassified, salt.LeftUnrated) != nil:
		return HostUnclassified
	case s.Packages(salt.LeftExcluded, salt.LeftTooNew) != nil:
		return HostExcluded
	}
	return HostUpToDate
}

// left returns what a fresh status shows the host to lack of the scope. It keeps the reasons that its
// dry run gave, which knew what depends on what. unoffered is the reason for an installable update.
func (s Scope) left(host Host, status salt.PatchStatus, unoffered string) (left []salt.Omission) {
	foreseen := map[string]string{}
	if host.Shortfall != nil {
		for _, omission := range host.Shortfall.Left {
			foreseen[omission.Package] = omission.Why
		}
	}
	if s.Promotion != nil && unoffered == salt.LeftNewer {
		unoffered = salt.LeftNewerUntested
	}
	for _, update := range patch.UpdatesOf(status) {
		why := s.whyLeft(update, host.Excluded, unoffered)
		switch earlier := foreseen[update.Package]; {
		case why == unoffered && (isObstacle(earlier) || earlier == salt.LeftNewer || earlier == salt.LeftNewerUntested),
			// What would keep back a version that is not to be installed is beside the point.
			why == salt.LeftKeptBack && (earlier == salt.LeftUntested || earlier == salt.LeftNewerUntested):
			why = earlier
		}
		if why != "" {
			left = append(left, salt.Omission{Package: update.Package, Why: why})
		}
	}
	return left
}

// whyLeft is empty for an update that is outside the scope.
func (s Scope) whyLeft(update patch.Update, excluded []string, unoffered string) string {
	named := slices.ContainsFunc(s.Packages, func(name string) bool { return name == update.Package || name == update.Name || name == update.Source })
	switch {
	case update.State == patch.Phased, s.Packages != nil && !named, s.SecurityOnly && update.Security == "no":
		return ""
	case update.State == patch.Held && !update.Withheld() && !named:
		return ""
	case slices.ContainsFunc(excluded, func(pattern string) bool {
		return patch.Excludes(pattern, update.Package, update.Source, update.Candidate)
	}):
		return salt.LeftExcluded
	case update.State == patch.Held:
		return salt.LeftHeld
	case s.SecurityOnly && update.Security != "yes":
		return salt.LeftUnclassified
	case update.State == patch.KeptBack:
		return salt.LeftKeptBack
	}
	return unoffered
}
