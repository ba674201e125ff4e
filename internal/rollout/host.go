package rollout

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// HostStatus is where one minion of a rollout stands.
type HostStatus string

// The statuses of a minion in a rollout.
const (
	HostPlanning HostStatus = "planning"
	HostPlanned  HostStatus = "planned"
	HostUpToDate HostStatus = "up_to_date"
	// HostExcluded has nothing to install but what exclusions leave out.
	HostExcluded HostStatus = "excluded"
	// HostUnclassified has no known security update to install, but has updates that may be one.
	HostUnclassified HostStatus = "unclassified"
	// HostIncomplete had nothing go wrong, but lacks updates in the scope, or cannot show that it has them all.
	HostIncomplete HostStatus = "incomplete"
	// HostUnsupported was found by a search, and left out before the dry run because its system cannot be patched.
	HostUnsupported HostStatus = "unsupported"
	HostPlanFailed  HostStatus = "plan_failed"
	HostWaiting     HostStatus = "waiting"
	HostApplying    HostStatus = "applying"
	HostRebooting   HostStatus = "rebooting"
	HostSucceeded   HostStatus = "succeeded"
	HostFailed      HostStatus = "failed"
	HostUnknown     HostStatus = "unknown"
	HostSkipped     HostStatus = "skipped"
)

// InFlight reports whether the minion has started and not finished.
func (s HostStatus) InFlight() bool {
	return s == HostApplying || s == HostRebooting
}

// Concluded reports whether the minion has ended with nothing gone wrong.
func (s HostStatus) Concluded() bool {
	return s == HostSucceeded || s == HostUpToDate || s == HostExcluded || s == HostUnclassified || s == HostIncomplete
}

// Host is one minion's part in a rollout.
type Host struct {
	Ref        int64
	Master, ID string
	Status     HostStatus
	Message    string
	// Stage is the job that it needs or awaits, and JID the latest job sent to it.
	Stage Stage
	JID   string
	// Wave is 0 for the canary, and nil for a minion that is not part of a confirmed plan.
	Wave                  *int
	StartedAt, FinishedAt *time.Time

	// Dropped means that a person took it out of the plan, or cancelled before its turn.
	Dropped bool
	// Outdated means that its plan can no longer be installed as it was reviewed.
	Outdated bool
	// HostsControl means that it runs the Salt master or this console.
	HostsControl                 bool
	Drained, Unhealthy, Rebooted bool

	// Plan is what the dry run would change, and Result what the apply did, once that is known.
	Plan, Result []salt.Change
	// OtherChanges names the states, other than packages, that the dry run would change.
	OtherChanges []string
	// Excluded are the patterns of the packages that were kept out of the plan.
	Excluded []string
	// Shortfall is what its dry run foresaw that it would lack, and once it has been read back, what it does lack.
	Shortfall *Shortfall
	// Pinned means that the minion installs the plan's versions or refuses.
	Pinned bool
	// PassedAt is when its dry run passed. It is nil once the pass is used or void.
	PassedAt *time.Time

	sent, acknowledged bool
	// cancelled tells a cancellation from being left out. applied means that its updates are in.
	cancelled, applied bool
	ending             HostStatus
	silentSince        *time.Time
	// It has been busy with something else since busySince, and is sent its job again at retryAt.
	busySince, retryAt  *time.Time
	bootID, fingerprint string
	// These describe the minion now, and are never saved.
	closes                                                 *time.Time
	online, needsReboot, lockedElsewhere, patchedElsewhere bool
}

// differsFrom ignores the plan and result, which may not be loaded and never change alone.
func (h Host) differsFrom(other Host) bool {
	h.Plan, h.Result = other.Plan, other.Result
	return !reflect.DeepEqual(h, other)
}

// Unsettled reports whether the minion has stopped in a state that a person must
// look at. Until then it keeps its lock and its slot.
func (h Host) Unsettled() bool {
	return !h.Status.InFlight() && (h.Status == HostUnknown || h.Drained || h.Unhealthy)
}

const lacksModules = "The minion lacks Saltern's modules. Retry once Patching shows it as set up."

// Explanation is Message for people: without guards' codes, or Salt's words for what it has just explained.
func (h Host) Explanation() string {
	text := h.Message
	if before, _, found := strings.Cut(text, lacksModules); found {
		text = before + lacksModules
	}
	for _, guard := range []salt.Guard{GuardKey, GuardExclusion, GuardGroups, GuardFormula, salt.GuardReadOnly, salt.GuardConfirm,
		salt.GuardChangeReference, salt.GuardExactIDs, salt.GuardBatchSize, salt.GuardDryRun, salt.GuardIdle, salt.GuardRequest} {
		text = strings.ReplaceAll(text, " ["+string(guard)+"]", "")
	}
	return text
}

// Online reports whether the minion is online now, whatever it was during the rollout.
func (h Host) Online() bool {
	return h.online
}

// stuckAfter is how long a minion may be in flight before a person can take it over.
const stuckAfter = 30 * time.Minute

// Stuck reports whether the minion has been in flight for so long that a person may settle it.
func (h Host) Stuck(now time.Time) bool {
	return h.Status.InFlight() && now.Sub(*h.StartedAt) > stuckAfter
}

func (h Host) holdsSlot() bool {
	return h.Status.InFlight() || h.Unsettled()
}

func (h Host) holdsLock() bool {
	return h.holdsSlot() || h.sent
}

// untouched reports whether a started minion has been sent nothing that changes it.
func (h Host) untouched(scope Scope) bool {
	first := h.Stage == StageRecheck || h.Stage == StageDrain || h.Stage == StageApply || h.Stage == StageReboot && scope.RebootOnly
	return h.Status.InFlight() && first && (!h.sent || h.Stage == StageRecheck) && !h.Drained
}

// WentWrong reports whether the minion failed, is unknown, or was skipped by anything but a person.
func (h Host) WentWrong() bool {
	status := h.Status
	if h.ending != "" {
		status = h.ending
	}
	return status == HostPlanFailed || status == HostFailed || status == HostUnknown || status == HostSkipped && !h.Dropped
}

// tookItsTurn reports whether the minion was changed as planned, which is what a canary must show.
func (h Host) tookItsTurn() bool {
	return h.Status == HostSucceeded || h.Status == HostIncomplete && h.applied
}

// spendsBudget leaves out an outdated plan, which says nothing about the updates.
func (h Host) spendsBudget() bool {
	onlyOutdated := h.Outdated && (h.Status == HostSkipped || h.Status.InFlight())
	return h.Wave != nil && h.WentWrong() && !h.acknowledged && !onlyOutdated
}

// LikelyReboot guesses, from the plan's package names, that the minion will need a reboot.
func (h Host) LikelyReboot() bool {
	return h.needsReboot || slices.ContainsFunc(h.Plan, func(change salt.Change) bool {
		name, _, _ := strings.Cut(change.Package, ":")
		return strings.HasPrefix(name, "linux-image") || strings.HasSuffix(name, "-microcode") ||
			slices.Contains([]string{"kernel", "kernel-core", "kernel-default", "libc6", "glibc", "systemd", "dbus", "microcode_ctl"}, name)
	})
}

func inStatus(hosts []Host, statuses ...HostStatus) []Host {
	return slicex.Filter(hosts, func(host Host) bool { return slices.Contains(statuses, host.Status) })
}

func byMaster(hosts []Host) map[string][]Host {
	return slicex.GroupBy(hosts, func(host Host) string { return host.Master })
}

func identitiesOf(hosts []Host) []fleet.Identity {
	return slicex.Map(hosts, func(host Host) fleet.Identity { return fleet.Identity{Ref: host.Ref, Master: host.Master, ID: host.ID} })
}

// IDs returns the hosts' minion ids.
func IDs(hosts []Host) []string {
	return slicex.Map(hosts, func(host Host) string { return host.ID })
}

func refsOf(hosts []Host) []int64 {
	return slicex.Map(hosts, func(host Host) int64 { return host.Ref })
}
