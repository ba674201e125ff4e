// Package fleetview draws the Minions list and the page of a minion.
package fleetview

import (
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/vulnerability"
	"github.com/saltern/saltern/templ/ui"
)

// StatusLook is how a minion's presence is shown.
func StatusLook(status fleet.Status) ui.Look {
	switch status {
	case fleet.Online:
		return ui.NewLook("Online", ui.IconCheck, ui.Good)
	case fleet.Offline:
		return ui.NewLook("Offline", ui.IconOffline, ui.Bad)
	default:
		return BucketLook(salt.Bucket(status))
	}
}

// BucketLook is how the state of a key is shown.
func BucketLook(bucket salt.Bucket) ui.Look {
	return map[salt.Bucket]ui.Look{
		salt.Accepted: ui.NewLook("Accepted", ui.IconCheck, ui.Good),
		salt.Pending:  ui.NewLook("Pending", ui.IconClock, ui.Warn),
		salt.Rejected: ui.NewLook("Rejected", ui.IconBan, ui.Quiet),
		salt.Denied:   ui.NewLook("Denied", ui.IconAlert, ui.Bad),
	}[bucket]
}

// NeedLook is how a minion's need of patching is shown.
func NeedLook(need fleet.Need) ui.Look {
	return map[fleet.Need]ui.Look{
		fleet.NeedUpdates:    ui.NewLook("Has updates", ui.IconPackage, ui.Info),
		fleet.NeedSecurity:   ui.NewLook("Security updates", ui.IconSecurity, ui.Bad),
		fleet.NeedReboot:     ui.NewLook("Needs reboot", ui.IconReboot, ui.Warn),
		fleet.NeedRestart:    ui.NewLook("Needs restart", ui.IconRefresh, ui.Warn),
		fleet.NeedAttention:  ui.NewLook("Needs attention", ui.IconAlert, ui.Warn),
		fleet.NeedStaleLists: ui.NewLook("Old lists", ui.IconClock, ui.Warn),
		fleet.NeedUnknown:    ui.NewLook("Not known", ui.IconUnknown, ui.Warn),
		fleet.NeedSetup:      ui.NewLook("Needs set-up", ui.IconSetup, ui.Warn),
		fleet.NeedNothing:    ui.NewLook("Up to date", ui.IconCheck, ui.Good),
	}[need]
}

// PatchLook sums a minion's verdict up in one status.
func PatchLook(minion fleet.Minion) ui.Look {
	switch verdict := minion.Verdict; {
	case verdict.Clean():
		return NeedLook(fleet.NeedNothing)
	case verdict.Blind():
		return scanLook(minion)
	case verdict.Has(clean.Update):
		return NeedLook(fleet.NeedUpdates)
	case verdict.Has(clean.HalfConfigured), verdict.Has(clean.KeptBack), verdict.Has(clean.Held):
		return NeedLook(fleet.NeedAttention)
	case verdict.Has(clean.NotOffered):
		return ExposureLook(vulnerability.NotOffered)
	case verdict.Has(clean.Reboot) && !minion.RebootRequired:
		return ExposureLook(vulnerability.NeedsRestart)
	case verdict.Has(clean.Reboot):
		return NeedLook(fleet.NeedReboot)
	case verdict.Has(clean.Restart):
		return NeedLook(fleet.NeedRestart)
	}
	return DoubtLook(minion.Verdict.Reasons()[0])
}

// scanLook says why there is no scan to go by.
func scanLook(minion fleet.Minion) ui.Look {
	switch {
	case minion.FailureKind == patch.SettingUp:
		return ui.NewLook("Setting up", ui.IconBusy, ui.Info)
	case minion.NeedsSetup:
		return NeedLook(fleet.NeedSetup)
	case minion.Scan == fleet.ScanFailed && minion.FailureKind == string(salt.NotReturned):
		return ui.NewLook("No answer", ui.IconOffline, ui.Bad)
	case minion.Scan == fleet.ScanFailed:
		return ui.NewLook("Scan failed", ui.IconFailed, ui.Bad)
	case minion.Scan == fleet.ScanUnsupported:
		return ui.NewLook("Unsupported", ui.IconBan, ui.Quiet)
	case minion.Scan == fleet.ScanStale:
		return ui.NewLook("Stale scan", ui.IconClock, ui.Warn)
	}
	return ui.NewLook("Not scanned", ui.IconUnknown, ui.Warn)
}

// DoubtLook says why a good scan may have missed fixes.
func DoubtLook(reason clean.Reason) ui.Look {
	switch reason {
	case clean.OldFormula:
		return ui.NewLook("Old formula", ui.IconSetup, ui.Warn)
	case clean.SourceMissing, clean.SourceDisabled, clean.SourceEmpty:
		return ui.NewLook("No source of fixes", ui.IconUnknown, ui.Warn)
	case clean.ReleaseLocked:
		return ui.NewLook("Release locked", ui.IconUnknown, ui.Warn)
	case clean.EndOfLife:
		return ui.NewLook("End of life", ui.IconUnknown, ui.Bad)
	case clean.KernelPinned:
		return ui.NewLook("Kernel pinned", ui.IconHeld, ui.Warn)
	case clean.RepositoryFailing:
		return ui.NewLook("Repository fails", ui.IconFailed, ui.Bad)
	case clean.RefreshFailed:
		return ui.NewLook("Refresh failed", ui.IconFailed, ui.Bad)
	case clean.Unmatched:
		return ui.NewLook("Being matched", ui.IconBusy, ui.Info)
	case clean.OldLists:
		return NeedLook(fleet.NeedStaleLists)
	}
	return NeedLook(fleet.NeedUnknown)
}

// ExposureLook is how a minion's state with a vulnerability is shown.
func ExposureLook(state vulnerability.State) ui.Look {
	switch state {
	case vulnerability.FixAvailable:
		return ui.NewLook(state.Label(), ui.IconPackage, ui.Info)
	case vulnerability.NotOffered:
		return ui.NewLook(state.Label(), ui.IconBan, ui.Bad)
	case vulnerability.NeedsRestart:
		return ui.NewLook(state.Label(), ui.IconReboot, ui.Warn)
	case vulnerability.NoFix:
		return ui.NewLook(state.Label(), ui.IconClock, ui.Quiet)
	case vulnerability.NotAffected:
		return ui.NewLook(state.Label(), ui.IconCheck, ui.Good)
	}
	return ui.NewLook(state.Label(), ui.IconUnknown, ui.Warn)
}

// ExploitedLook marks what attackers are known to use.
func ExploitedLook() ui.Look { return ui.NewLook("Exploited", ui.IconSecurity, ui.Bad) }

// Needs are in the order in which pages list them.
func Needs() []fleet.Need {
	return []fleet.Need{fleet.NeedSecurity, fleet.NeedUpdates, fleet.NeedReboot, fleet.NeedRestart, fleet.NeedAttention, fleet.NeedUnknown, fleet.NeedNothing}
}
