// Package pages holds the content of each page.
package pages

import (
	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/templ/ui"
)

func look(word string, icon ui.Icon, tone ui.Tone) ui.Look {
	return ui.Look{Word: word, Icon: icon, Tone: tone}
}

func statusLook(status fleet.Status) ui.Look {
	switch status {
	case fleet.Online:
		return look("Online", ui.IconCheck, ui.Good)
	case fleet.Offline:
		return look("Offline", ui.IconOffline, ui.Bad)
	default:
		return bucketLook(salt.Bucket(status))
	}
}

func bucketLook(bucket salt.Bucket) ui.Look {
	return map[salt.Bucket]ui.Look{
		salt.Accepted: look("Accepted", ui.IconCheck, ui.Good),
		salt.Pending:  look("Pending", ui.IconClock, ui.Warn),
		salt.Rejected: look("Rejected", ui.IconBan, ui.Quiet),
		salt.Denied:   look("Denied", ui.IconAlert, ui.Bad),
	}[bucket]
}

func needLook(need fleet.Need) ui.Look {
	return map[fleet.Need]ui.Look{
		fleet.NeedUpdates:    look("Has updates", ui.IconPackage, ui.Info),
		fleet.NeedSecurity:   look("Security updates", ui.IconSecurity, ui.Bad),
		fleet.NeedReboot:     look("Needs reboot", ui.IconReboot, ui.Warn),
		fleet.NeedAttention:  look("Needs attention", ui.IconAlert, ui.Warn),
		fleet.NeedStaleLists: look("Old lists", ui.IconClock, ui.Warn),
		fleet.NeedUnknown:    look("Not known", ui.IconUnknown, ui.Warn),
		fleet.NeedSetup:      look("Needs set-up", ui.IconSetup, ui.Warn),
		fleet.NeedNothing:    look("Up to date", ui.IconCheck, ui.Good),
	}[need]
}

// patchLook sums a minion's verdict up in one status.
func patchLook(minion fleet.Minion) ui.Look {
	switch verdict := minion.Verdict; {
	case verdict.Clean():
		return needLook(fleet.NeedNothing)
	case verdict.Blind():
		return scanLook(minion)
	case verdict.Has(clean.Update):
		return needLook(fleet.NeedUpdates)
	case verdict.Has(clean.HalfConfigured), verdict.Has(clean.KeptBack), verdict.Has(clean.Held):
		return needLook(fleet.NeedAttention)
	case verdict.Has(clean.Reboot):
		return needLook(fleet.NeedReboot)
	}
	return doubtLook(minion.Verdict.Reasons()[0])
}

// scanLook says why there is no scan to go by.
func scanLook(minion fleet.Minion) ui.Look {
	switch {
	case minion.FailureKind == patch.SettingUp:
		return look("Setting up", ui.IconBusy, ui.Info)
	case minion.NeedsSetup:
		return needLook(fleet.NeedSetup)
	case minion.Scan == fleet.ScanFailed && minion.FailureKind == string(salt.NotReturned):
		return look("No answer", ui.IconOffline, ui.Bad)
	case minion.Scan == fleet.ScanFailed:
		return look("Scan failed", ui.IconFailed, ui.Bad)
	case minion.Scan == fleet.ScanUnsupported:
		return look("Unsupported", ui.IconBan, ui.Quiet)
	case minion.Scan == fleet.ScanStale:
		return look("Stale scan", ui.IconClock, ui.Warn)
	}
	return look("Not scanned", ui.IconUnknown, ui.Warn)
}

// doubtLook says why a good scan may have missed fixes.
func doubtLook(reason clean.Reason) ui.Look {
	switch reason {
	case clean.OldFormula:
		return look("Old formula", ui.IconSetup, ui.Warn)
	case clean.SourceMissing, clean.SourceDisabled, clean.SourceEmpty:
		return look("No source of fixes", ui.IconUnknown, ui.Warn)
	case clean.ReleaseLocked:
		return look("Release locked", ui.IconUnknown, ui.Warn)
	case clean.EndOfLife:
		return look("End of life", ui.IconUnknown, ui.Bad)
	case clean.KernelPinned:
		return look("Kernel pinned", ui.IconHeld, ui.Warn)
	case clean.RefreshFailed:
		return look("Refresh failed", ui.IconFailed, ui.Bad)
	case clean.OldLists:
		return needLook(fleet.NeedStaleLists)
	}
	return needLook(fleet.NeedUnknown)
}

func rolloutLook(status rollout.Status, declined bool) ui.Look {
	if declined {
		return look("Declined", ui.IconBan, ui.Quiet)
	}
	return map[rollout.Status]ui.Look{
		rollout.Planning:         look("Dry run", ui.IconBusy, ui.Info),
		rollout.Planned:          look("Ready for review", ui.IconPlan, ui.Warn),
		rollout.AwaitingApproval: look("Awaiting approval", ui.IconVerified, ui.Warn),
		rollout.Scheduled:        look("Scheduled", ui.IconClock, ui.Info),
		rollout.Paused:           look("Paused", ui.IconHeld, ui.Warn),
		rollout.Running:          look("Running", ui.IconBusy, ui.Info),
		rollout.Succeeded:        look("Succeeded", ui.IconCheck, ui.Good),
		rollout.Failed:           look("Failed", ui.IconFailed, ui.Bad),
		rollout.Cancelled:        look("Cancelled", ui.IconSkipped, ui.Quiet),
	}[status]
}

// hostOrder lists the statuses of a rollout's minions, most urgent first.
func hostOrder() []rollout.HostStatus {
	return []rollout.HostStatus{rollout.HostUnknown, rollout.HostFailed, rollout.HostPlanFailed, rollout.HostSkipped, rollout.HostIncomplete, rollout.HostApplying, rollout.HostRebooting,
		rollout.HostPlanning, rollout.HostWaiting, rollout.HostPlanned, rollout.HostUnsupported, rollout.HostUnclassified, rollout.HostSucceeded, rollout.HostExcluded, rollout.HostUpToDate}
}

func hostLook(status rollout.HostStatus) ui.Look {
	return map[rollout.HostStatus]ui.Look{
		rollout.HostPlanning:     look("In dry run", ui.IconBusy, ui.Info),
		rollout.HostPlanned:      look("Planned", ui.IconPlan, ui.Info),
		rollout.HostUpToDate:     look("Nothing to install", ui.IconCheck, ui.Quiet),
		rollout.HostExcluded:     look("All excluded", ui.IconBan, ui.Quiet),
		rollout.HostUnclassified: look("None known to be security", ui.IconAlert, ui.Quiet),
		rollout.HostUnsupported:  look("Unsupported", ui.IconBan, ui.Quiet),
		rollout.HostIncomplete:   look("Incomplete", ui.IconAlert, ui.Warn),
		rollout.HostPlanFailed:   look("Dry run failed", ui.IconFailed, ui.Bad),
		rollout.HostWaiting:      look("Waiting", ui.IconClock, ui.Quiet),
		rollout.HostApplying:     look("Applying", ui.IconBusy, ui.Info),
		rollout.HostRebooting:    look("Rebooting", ui.IconReboot, ui.Info),
		rollout.HostSucceeded:    look("Succeeded", ui.IconCheck, ui.Good),
		rollout.HostFailed:       look("Failed", ui.IconFailed, ui.Bad),
		rollout.HostUnknown:      look("Outcome unknown", ui.IconUnknown, ui.Warn),
		rollout.HostSkipped:      look("Skipped", ui.IconSkipped, ui.Quiet),
	}[status]
}

func resultLook(result audit.Result) ui.Look {
	return map[audit.Result]ui.Look{
		audit.Succeeded: look("Succeeded", ui.IconCheck, ui.Good),
		audit.Failed:    look("Failed", ui.IconFailed, ui.Bad),
		audit.Refused:   look("Refused", ui.IconBan, ui.Warn),
		audit.Unknown:   look("Unknown", ui.IconUnknown, ui.Warn),
		audit.Open:      look("No outcome yet", ui.IconClock, ui.Info),
	}[result]
}
