// Package rolloutview draws rollouts, from plan to result.
package rolloutview

import (
	"github.com/saltern/saltern/internal/rollout"
	"github.com/saltern/saltern/templ/ui"
)

// Look is how a rollout's status is shown.
func Look(status rollout.Status, declined bool) ui.Look {
	if declined {
		return ui.NewLook("Declined", ui.IconBan, ui.Quiet)
	}
	return map[rollout.Status]ui.Look{
		rollout.Planning:         ui.NewLook("Dry run", ui.IconBusy, ui.Info),
		rollout.Planned:          ui.NewLook("Ready for review", ui.IconPlan, ui.Warn),
		rollout.AwaitingApproval: ui.NewLook("Awaiting approval", ui.IconVerified, ui.Warn),
		rollout.Scheduled:        ui.NewLook("Scheduled", ui.IconClock, ui.Info),
		rollout.Paused:           ui.NewLook("Paused", ui.IconHeld, ui.Warn),
		rollout.Running:          ui.NewLook("Running", ui.IconBusy, ui.Info),
		rollout.Succeeded:        ui.NewLook("Succeeded", ui.IconCheck, ui.Good),
		rollout.Failed:           ui.NewLook("Failed", ui.IconFailed, ui.Bad),
		rollout.Cancelled:        ui.NewLook("Cancelled", ui.IconSkipped, ui.Quiet),
	}[status]
}

// hostOrder lists the statuses of a rollout's minions, most urgent first.
func hostOrder() []rollout.HostStatus {
	return []rollout.HostStatus{rollout.HostUnknown, rollout.HostFailed, rollout.HostPlanFailed, rollout.HostSkipped, rollout.HostIncomplete, rollout.HostApplying, rollout.HostRebooting,
		rollout.HostPlanning, rollout.HostWaiting, rollout.HostPlanned, rollout.HostUnsupported, rollout.HostUnclassified, rollout.HostSucceeded, rollout.HostExcluded, rollout.HostUpToDate}
}

func hostLook(status rollout.HostStatus) ui.Look {
	return map[rollout.HostStatus]ui.Look{
		rollout.HostPlanning:     ui.NewLook("In dry run", ui.IconBusy, ui.Info),
		rollout.HostPlanned:      ui.NewLook("Planned", ui.IconPlan, ui.Info),
		rollout.HostUpToDate:     ui.NewLook("Nothing to install", ui.IconCheck, ui.Quiet),
		rollout.HostExcluded:     ui.NewLook("All excluded", ui.IconBan, ui.Quiet),
		rollout.HostUnclassified: ui.NewLook("None known to be security", ui.IconAlert, ui.Quiet),
		rollout.HostUnsupported:  ui.NewLook("Unsupported", ui.IconBan, ui.Quiet),
		rollout.HostIncomplete:   ui.NewLook("Incomplete", ui.IconAlert, ui.Warn),
		rollout.HostPlanFailed:   ui.NewLook("Dry run failed", ui.IconFailed, ui.Bad),
		rollout.HostWaiting:      ui.NewLook("Waiting", ui.IconClock, ui.Quiet),
		rollout.HostApplying:     ui.NewLook("Applying", ui.IconBusy, ui.Info),
		rollout.HostRebooting:    ui.NewLook("Rebooting", ui.IconReboot, ui.Info),
		rollout.HostSucceeded:    ui.NewLook("Succeeded", ui.IconCheck, ui.Good),
		rollout.HostFailed:       ui.NewLook("Failed", ui.IconFailed, ui.Bad),
		rollout.HostUnknown:      ui.NewLook("Outcome unknown", ui.IconUnknown, ui.Warn),
		rollout.HostSkipped:      ui.NewLook("Skipped", ui.IconSkipped, ui.Quiet),
	}[status]
}
