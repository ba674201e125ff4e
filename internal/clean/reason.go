package clean

import (
	"cmp"
	"strings"
)

// Reason is the stable code for one way of not being clean.
type Reason string

// These leave no scan to go by.
const (
	NeverScanned Reason = "never_scanned"
	Silent       Reason = "silent"
	NotSetUp     Reason = "not_set_up"
	Unsupported  Reason = "unsupported"
	ScanFailed   Reason = "scan_failed"
	Replaced     Reason = "replaced"
	BeingPatched Reason = "being_patched"
	OldScan      Reason = "old_scan"
)

// These say what the minion lacks.
const (
	HalfConfigured Reason = "half_configured"
	Update         Reason = "update"
	KeptBack       Reason = "kept_back"
	Held           Reason = "held"
	NotOffered     Reason = "fix_not_offered"
	Reboot         Reason = "reboot"
	Restart        Reason = "restart"
)

// With these it may lack fixes that its scan does not show.
const (
	OldFormula        Reason = "old_formula"
	SourceMissing     Reason = "source_missing"
	SourceDisabled    Reason = "source_disabled"
	SourceEmpty       Reason = "source_empty"
	ReleaseLocked     Reason = "release_locked"
	EndOfLife         Reason = "end_of_life"
	KernelPinned      Reason = "kernel_pinned"
	RepositoryFailing Reason = "repository_failing"
	RefreshFailed     Reason = "refresh_failed"
	OldLists          Reason = "old_lists"
	UnnamedUpdates    Reason = "unnamed_updates"
	Unmatched         Reason = "unmatched"
)

// Cause is a reason and what it is about, such as a repository or a release.
type Cause struct {
	Reason  Reason `json:"reason"`
	Subject string `json:"subject,omitempty"`
}

// Sentence says what is wrong.
func (c Cause) Sentence() string {
	sentence, _ := c.words()
	return sentence
}

// Remedy says what to do about it.
func (c Cause) Remedy() string {
	_, remedy := c.words()
	return remedy
}

// String is the sentence and the remedy, or "" for the zero Cause.
func (c Cause) String() string {
	if c.Reason == "" {
		return ""
	}
	return c.Sentence() + " " + c.Remedy()
}

func (c Cause) words() (sentence, remedy string) {
	const orMirror = " If a private mirror carries the fixes, say so in Settings → Patching."
	repository := "its vendor's update repository"
	if c.Subject != "" {
		repository = "the repository " + c.Subject
	}
	switch c.Reason {
	case NeverScanned:
		return "It has not been scanned yet.", "The first scan runs as soon as it answers."
	case Silent:
		return "It does not answer.", "Check the machine and its salt-minion."
	case NotSetUp:
		return "It has not been set up for scanning.", "Set it up on the Patching page."
	case Unsupported:
		return "Updates cannot be read on this system.", "Patch it by other means, and exempt it."
	case ScanFailed:
		return "Its last scan failed.", "Mend the cause, and scan it again."
	case Replaced:
		return "It has a new key, and has not been scanned since.", "A scan follows by itself."
	case BeingPatched:
		return "It was sent updates, and has not been scanned since.", "A scan follows when the run is over."
	case OldScan:
		return "Its last scan is too old.", "Scan it, and check the pollers."
	case HalfConfigured:
		return "An installation was left unfinished.", "Start a repair."
	case Update:
		return "It has updates to install.", "Start a rollout."
	case KeptBack:
		return "An ordinary upgrade would leave some of its updates.", "Start a rollout that may remove packages."
	case Held:
		return "Its own configuration withholds an update that is, or may be, a security fix.", "Release the hold, or lift the pin or exclusion on the minion."
	case NotOffered:
		return "Its vendor has published a fix" + strings.TrimSuffix(" for "+c.Subject, " for ") + " that it is not offered.",
			"Refresh its lists, or repair its mirror, pin or subscription."
	case Reboot:
		return "It does not run all that it has installed.", "Reboot it."
	case Restart:
		return "Some of its services still run old code, or were left stopped by a run.", "Restart them, or reboot it."
	case RepositoryFailing:
		return "It cannot refresh " + repository + ", so it may have missed updates.", "Mend or remove that, and refresh its lists."
	case OldFormula:
		return "It runs an older formula, which cannot tell whether fixes are hidden.", "Put the new one on the master with \"saltern formula --force\", then set it up again."
	case SourceMissing:
		return "It lacks " + repository + ", so it would not see fixes.", "Add that and refresh its lists." + orMirror
	case SourceDisabled:
		return "It has disabled " + repository + ", so it would not see fixes.", "Enable that and refresh its lists." + orMirror
	case SourceEmpty:
		return "It gets no packages from " + repository + ", so it would not see fixes.", "Repair that, or the mirror behind it, and refresh its lists."
	case ReleaseLocked:
		if c.Subject == "" {
			return "It is locked to its release, and has yet to learn whether there is a newer one.", "Refresh its lists, or write latest to /etc/dnf/vars/releasever."
		}
		return "It is locked to its release, and " + c.Subject + " has updates that it cannot see.",
			"Move it to that release, or write latest to /etc/dnf/vars/releasever."
	case EndOfLife:
		return cmp.Or(c.Subject, "Its release") + " is past its end of life, and gets no more fixes.",
			"Upgrade it. If a repository gives it extended support, say so in Settings → Patching."
	case KernelPinned:
		return "It is pinned to the kernel " + c.Subject + ", so a reboot would change nothing.", "Remove the pin, and reboot it."
	case RefreshFailed:
		return "Its package lists could not be refreshed, so it may have missed updates.", "Mend the cause, and refresh them."
	case OldLists:
		return "Its package lists are old, so it may have missed updates.", "Refresh them."
	case UnnamedUpdates:
		return "It reports updates without saying which.", "Make your status function name them."
	case Unmatched:
		return "Its latest scan has not been matched against its vendor's advisories yet.", "That follows by itself."
	}
	return string(c.Reason), ""
}
