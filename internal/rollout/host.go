package rollout

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch"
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
	// HostExcluded has nothing to install but what exclusions leave out, or the scope holds back.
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
	// Reasons say why it has that status, the main one first.
	Reasons []Reason
	// Stage is the job that it needs or awaits, and JID the latest job sent to it.
	Stage Stage
	JID   string
	// Wave is 0 for the canary, and nil for a minion that is not part of a confirmed plan.
	Wave                  *int
	StartedAt, FinishedAt *time.Time

	// Done are the stages whose effect on it stands: drain until it is undrained, and those that it is for.
	Done []Stage
	// HostsControl means that it runs the Salt master or this console.
	HostsControl bool
	// tier is its place in the order of groups. keptUp means that it was never to be rebooted when the plan was confirmed.
	tier                       int
	keptUp, inNeverRebootGroup bool

	// Plan is what the dry run would change, and Result what the apply did, once that is known.
	Plan, Result []salt.Change
	// OtherChanges names the states, other than packages, that the dry run would change.
	OtherChanges []string
	// Excluded are the patterns of the packages that were kept out of the plan.
	Excluded []string
	// Shortfall is what its dry run foresaw that it would lack, and once it has been read back, what it does lack.
	Shortfall *Shortfall
	// Work is what its plan does besides changing packages, and Progress how far its present run has got.
	Work     Work
	Progress Progress
	// UndoneBy, unless 0, is the rollout that was sent to go back from this one on the minion.
	UndoneBy int64
	// Download is how far its packages are downloaded ahead.
	Download Download
	// Platform is its system, release and architecture at its dry run, such as "Debian 12 amd64". It is empty if they were not known.
	Platform string
	// Can is what its dry run showed that it can do.
	Can ability.Set
	// PassedAt is when its dry run passed. It is nil once the pass is used or void.
	PassedAt *time.Time

	// sent means that its stage's job may have reached it. acknowledged means that a person resumed after it went wrong.
	sent, acknowledged bool
	// outcome is the status that it takes once it is undrained.
	outcome     HostStatus
	silentSince *time.Time
	// It has been busy with something else since busySince, and is sent its job again at retryAt.
	busySince, retryAt  *time.Time
	bootID, fingerprint string
	// asked are the packages that its first dry run names for the scope's sake. Only the sender has them.
	asked []string
	// tested, unless nil, is all that its first dry run may plan. Only the sender has it.
	tested []salt.Tested
	// inverse is the plan that its first dry run tries, when it goes back. Only the sender has it.
	inverse []salt.Change
	// These describe the minion now, and are never saved.
	online, needsReboot, needsRepair, lockedElsewhere, patchedElsewhere bool
	missedPings                                                         int
}

// differsFrom ignores the plan and result, which may not be loaded and never change alone.
func (h Host) differsFrom(other Host) bool {
	same := slices.Equal(h.Reasons, other.Reasons) && slices.Equal(h.Done, other.Done)
	h.Plan, h.Result, h.Reasons, h.Done, h.asked = other.Plan, other.Result, other.Reasons, other.Done, other.asked
	h.tested, h.inverse = other.tested, other.inverse
	return !same || !reflect.DeepEqual(h, other)
}

// Has reports whether any of some codes is among the minion's reasons.
func (h Host) Has(codes ...Code) bool {
	return slices.ContainsFunc(h.Reasons, func(reason Reason) bool { return slices.Contains(codes, reason.Code) })
}

func (h Host) did(stage Stage) bool { return slices.Contains(h.Done, stage) }

// Pinned reports whether the minion installs the plan's versions or refuses.
func (h Host) Pinned() bool { return h.Can.Has(ability.FollowPlans) }

func (h Host) keepsRecords() bool { return h.Can.Has(ability.KeepRecords) }

// Drained reports whether the minion may be out of service.
func (h Host) Drained() bool { return h.did(StageDrain) }

// Rebooted reports whether the minion has come back with a new boot id.
func (h Host) Rebooted() bool { return h.did(StageReboot) }

// Dropped reports whether a person took the minion out of the plan, or ended the rollout before its turn.
func (h Host) Dropped() bool { return h.Has(Removed, RolloutCancelled, RolloutDeclined) }

// Outdated reports whether the minion's plan can no longer be installed as it was reviewed.
func (h Host) Outdated() bool { return h.Has(PlanOutdated) }

// Unhealthy reports whether the minion's health check failed, and nobody has looked at it since.
func (h Host) Unhealthy() bool { return h.Has(HealthFailed) && !h.Has(Settled) }

// Unreached reports whether the minion was left out because it never answered its dry run.
func (h Host) Unreached() bool {
	return (h.Status == HostPlanFailed || h.Status == HostSkipped) && h.Has(NoAnswer, NoDryRunResult)
}

// Unsettled reports whether the minion has stopped in a state that a person must
// look at. Until then it keeps its lock and its slot.
func (h Host) Unsettled() bool {
	return !h.Status.InFlight() && (h.Status == HostUnknown || h.Drained() || h.Unhealthy())
}

// Online reports whether the minion is online now, whatever it was during the rollout.
func (h Host) Online() bool {
	return h.online
}

// NeedsRepair reports whether the minion's latest scan shows an unfinished package transaction.
func (h Host) NeedsRepair() bool { return h.needsRepair }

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
func (h Host) untouched(kind *Kind) bool {
	return h.Status.InFlight() && kind.leadsToAction(h.Stage) && (!h.sent || h.Stage.isDryRun()) && !h.Drained()
}

// WentWrong reports whether the minion failed, is unknown, or was skipped by anything but a person.
func (h Host) WentWrong() bool {
	return h.Status == HostPlanFailed || h.Status == HostFailed || h.Status == HostUnknown ||
		(h.Status == HostSkipped || h.outcome == HostSkipped) && !h.Dropped()
}

// tookItsTurn reports whether the minion was changed as planned, which is what a canary must show.
func (h Host) tookItsTurn() bool {
	return h.Status == HostSucceeded || h.Status == HostIncomplete && (h.did(StageApply) || h.Work.Taken != nil)
}

// spendsBudget leaves out an outdated plan, which says nothing about the updates.
func (h Host) spendsBudget() bool {
	onlyOutdated := h.Outdated() && (h.Status == HostSkipped || h.Status.InFlight())
	return h.Wave != nil && h.WentWrong() && !h.acknowledged && !onlyOutdated
}

// Removals counts the packages that its plan removes.
func (h Host) Removals() int {
	return slicex.Count(changesIn(h.Plan, h.Work.Steps), func(change salt.Change) bool { return change.New == "" })
}

// LikelyReboot guesses, from the plan's package names, that the minion will need a reboot.
func (h Host) LikelyReboot() bool {
	return h.needsReboot || slices.ContainsFunc(h.Plan, func(change salt.Change) bool {
		name := patch.PackageName(change.Package)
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

func namesOf(hosts []Host) []fleet.Name {
	return slicex.Map(hosts, func(host Host) fleet.Name { return fleet.Name{Master: host.Master, ID: host.ID} })
}
