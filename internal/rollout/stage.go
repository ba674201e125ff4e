package rollout

import (
	"strings"

	"github.com/saltern/saltern/internal/salt"
)

// Stage is one of the jobs that a minion is sent in a rollout.
type Stage string

// The stages, in order. The first three are dry runs.
const (
	StagePlan Stage = "plan"
	// StagePrecheck tries a scheduled plan ahead of its window, to warn in time.
	StagePrecheck Stage = "precheck"
	// StageRecheck renews a pass that is too old by the time the minion's turn comes.
	StageRecheck Stage = "recheck"
	StageDrain   Stage = "drain"
	StageApply   Stage = "apply"
	StageReboot  Stage = "reboot"
	StageHealth  Stage = "health"
	StageUndrain Stage = "undrain"
)

const notRebooted = "It was patched, but not rebooted; a reboot-only rollout can finish it. "

func (s Stage) isDryRun() bool {
	return s == StagePlan || s == StagePrecheck || s == StageRecheck
}

func (s Stage) auditName() string {
	if s.isDryRun() {
		return "patch.dry_run"
	}
	return "patch." + string(s)
}

func (o Options) hookOf(stage Stage) string {
	return map[Stage]string{StageDrain: o.DrainHook, StageHealth: o.HealthHook, StageUndrain: o.UndrainHook}[stage]
}

// at returns the host with no job, in a status.
func (h Host) at(status HostStatus, message string) Host {
	h.Status, h.Stage, h.sent, h.silentSince, h.ending = status, "", false, nil, ""
	return h.doneWaiting().saying(message)
}

// needing returns the host in flight and due for a job.
func (h Host) needing(stage Stage) Host {
	h.Status, h.Stage, h.sent, h.silentSince = HostApplying, stage, false, nil
	if stage == StageReboot {
		h.Status = HostRebooting
	}
	return h
}

// begun returns a host that is cleared to go, due for the first job that it has not had.
func (h Host) begun(r record) Host {
	switch {
	case r.options.DrainHook != "" && !h.Drained:
		return h.needing(StageDrain)
	case r.scope.RebootOnly:
		return h.needing(StageReboot)
	}
	return h.needing(StageApply)
}

// updated returns a host that has its updates and any reboot.
func (h Host) updated(options Options) Host {
	if options.HealthHook != "" {
		return h.needing(StageHealth)
	}
	return h.concluded(true, h.Message)
}

// rebooted returns a host that has a new boot id. That proves nothing unless it now runs what it has installed.
func (h Host) rebooted(options Options, status salt.PatchStatus) Host {
	if h.Rebooted = true; !status.RebootRequired() {
		return h.updated(options)
	}
	problem := "It has rebooted, but still needs a reboot. "
	if status.KernelNeedsReboot != nil && *status.KernelNeedsReboot {
		problem = "It came back on an old kernel. Check its boot loader's default entry. "
	}
	return h.at(HostFailed, problem+strings.Join(status.RebootReasons, " "))
}

// concluded ends a host on which nothing went wrong, in the status that its shortfall allows.
func (h Host) concluded(changed bool, message string) Host {
	return h.restored(h.Shortfall.outcome(changed), strings.TrimSpace(message+"\n"+h.Shortfall.String()))
}

// restored ends a host that is fit to serve, undraining it first if need be.
func (h Host) restored(status HostStatus, message string) Host {
	if !h.Drained {
		return h.at(status, message)
	}
	h = h.at(status, message).needing(StageUndrain)
	if status != HostSucceeded {
		h.ending = status
	}
	return h
}

// stopped ends a host whose current stage failed or could not be sent. One that
// may be broken stays drained.
func (h Host) stopped(r record, problem string) Host {
	switch h.Stage {
	case StagePlan:
		return h.at(HostPlanFailed, problem)
	case StagePrecheck:
		return h.at(HostWaiting, "The plan could not be rechecked. "+problem)
	case StageRecheck, StageDrain, StageApply:
		return h.restored(HostSkipped, problem)
	case StageReboot:
		if r.scope.RebootOnly {
			return h.restored(HostSkipped, problem)
		}
		return h.at(HostFailed, notRebooted+problem)
	case StageHealth:
		h.Unhealthy = true
		return h.at(HostFailed, "The health check did not pass. "+problem)
	}
	return h.at(HostFailed, h.Message+" It could not be undrained. "+problem)
}

// outOfDate skips a host whose plan no longer holds.
func (h Host) outOfDate(why string) Host {
	h.Outdated = true
	if h.Stage == StagePrecheck {
		return h.at(HostWaiting, "Plan outdated; it will be skipped. "+why)
	}
	return h.restored(HostSkipped, "Plan outdated. "+why)
}
