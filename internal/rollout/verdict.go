package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	dryRunDeadline = 30 * time.Minute
	// clockMargin allows for a minion whose clock is behind ours.
	clockMargin = 5 * time.Minute

	// refusedRepeat is the formula's answer to a second delivery. The run record tells how the first went.
	refusedRepeat   = "repeat"
	refusedOutdated = "plan_outdated"
)

// activity is what a minion said when asked whether it is running a job.
type activity int

const (
	notKnown activity = iota
	working
	idle
	unreachable
)

// evidence is all that one round of following learnt of a job on a host.
type evidence struct {
	sentAt time.Time
	// answer is the minion's return, and wasDryRun is from the master's record of the job.
	answer      *salt.PatchRun
	wasDryRun   bool
	lookupError string
	activity    activity
	// status is a scan made after the return or the probe.
	status *salt.PatchStatus
	// source is from that scan, or else from the last good one.
	source clean.Source
}

// foundNothing reports whether a dry run passed and would change nothing.
func (e evidence) foundNothing() bool {
	return e.answer != nil && e.answer.Problem == "" && len(e.answer.Changes) == 0 && (e.answer.Pinned || len(e.answer.OtherChanges) == 0)
}

// passes reports whether a dry run, which left the host as it is, earns it a pass.
func (e evidence) passes(host Host) bool {
	return e.answer != nil && e.wasDryRun && e.answer.Problem == "" && !host.Outdated && host.Status != HostPlanFailed
}

// trial judges a host by the evidence. It is pure.
type trial struct {
	rollout record
	timing  Timing
	now     time.Time
	evidence
}

// judge returns the host as the evidence leaves it.
func (t trial) judge(host Host) Host {
	switch {
	case host.Stage.isDryRun():
		return t.judgeDryRun(host)
	case host.Stage == StageReboot:
		return t.judgeReboot(host)
	}
	return t.judgeRun(host)
}

func (t trial) judgeDryRun(host Host) Host {
	switch answer := t.answer; {
	case answer != nil && !t.wasDryRun:
		return host.stopped(t.rollout, "The master's record of this job does not show test=True, so it may have changed the minion. Check it.")
	case t.busyWith() != "":
		return t.turnedDown(host, t.busyWith())
	case answer != nil && answer.Refused == refusedOutdated && host.Stage != StagePlan:
		return host.outOfDate(answer.Comment)
	case answer != nil && answer.Failure != nil && answer.Failure.ModuleMissing():
		return host.stopped(t.rollout, lacksModules+" "+answer.Problem)
	case answer != nil && answer.Problem != "":
		return host.stopped(t.rollout, answer.Problem)
	case answer != nil && len(answer.Changes) > 0 && !answer.Preview:
		return host.stopped(t.rollout, "The dry run reports its changes as made, so it may have changed the minion. Check it.")
	case t.awaitsProof(host) && t.status == nil:
		if waited, enough := host.waited(t.now, t.timing.DryRunSilence); !enough {
			return waited
		}
		return host.stopped(t.rollout, "The dry run found nothing to install, but no scan could bear that out. Its page says why the scan failed.")
	case answer != nil && host.Stage == StagePlan:
		return t.plan(host)
	case answer != nil:
		return t.recheck(host)
	case t.activity == unreachable:
		return host.stopped(t.rollout, didNotAnswer)
	case t.now.Sub(t.sentAt) > dryRunDeadline:
		return host.stopped(t.rollout, "The dry run did not finish in 30 minutes. Something may be holding the package lock.")
	case t.activity == working:
		host.silentSince = nil
		return host
	}
	if waited, enough := host.waited(t.now, t.timing.DryRunSilence); !enough {
		return waited
	}
	return host.stopped(t.rollout, noDryRunResult+" "+t.lookupError)
}

// awaitsProof reports whether a dry run would end the host as having nothing to install, which takes a scan.
func (t trial) awaitsProof(host Host) bool {
	return t.foundNothing() && host.Stage != StagePrecheck && !t.rollout.scope.RebootOnly
}

// readBack returns the host with the shortfall that its fresh scan shows.
func (t trial) readBack(host Host, unoffered string) Host {
	host.Shortfall = shortfallOf(t.rollout.scope.left(host, *t.status, unoffered), t.doubt())
	return host
}

// doubt is why an empty list of updates would not make the host clean.
func (t trial) doubt() clean.Cause {
	if len(t.status.HalfConfigured) > 0 {
		return clean.Cause{Reason: clean.HalfConfigured}
	}
	return clean.Sight{Source: t.source, ListsAt: t.status.ListsUpdated, OwnModule: t.status.Contract == 0}.Doubt(fleet.StaleListsAfter, t.now)
}

func (t trial) otherChanges() []string {
	var names []string
	for _, state := range t.answer.OtherChanges {
		names = append(names, state.Function+" "+state.Name)
	}
	return names
}

func (t trial) plan(host Host) Host {
	if !t.answer.Pinned && t.rollout.scope.needsFormula(host.Excluded) {
		return host.at(HostPlanFailed, "This minion runs your site's own patch state, which cannot be narrowed, "+
			"honour exclusions, switch to a full upgrade or reboot.")
	}
	host.Plan, host.Pinned, host.bootID, host.OtherChanges = t.answer.Changes, t.answer.Pinned, t.answer.BootID, t.otherChanges()
	if t.rollout.scope.RebootOnly {
		return host.at(HostPlanned, "")
	}
	if host.Shortfall = shortfallOf(t.answer.Left, t.source.Doubt(t.now)); t.foundNothing() {
		return t.readBack(host, salt.LeftKeptBack).concluded(false, "")
	}
	return host.at(HostPlanned, host.Shortfall.String())
}

// recheck passes a repeated dry run whose changes are all in the plan.
func (t trial) recheck(host Host) Host {
	changes := t.answer.Changes
	unplanned := slices.ContainsFunc(changes, func(change salt.Change) bool { return !slices.ContainsFunc(host.Plan, sameOutcome(change)) })
	if unplanned || t.answer.Pinned != host.Pinned || !slicex.IsSubset(t.otherChanges(), host.OtherChanges) {
		return host.outOfDate("It would now change more than was reviewed.")
	}
	host.Outdated, host.bootID = false, t.answer.BootID
	switch {
	case host.Stage == StagePrecheck:
		return host.at(HostWaiting, "")
	case t.foundNothing():
		return t.readBack(host, salt.LeftNewer).concluded(false, "Its updates had been installed by the time its turn came.")
	}
	return host.begun(t.rollout)
}

// judgeRun judges an apply or a hook by its return, or failing that by the host's own record.
func (t trial) judgeRun(host Host) Host {
	record, recorded := t.runRecord(host.JID)
	answer := t.answer
	if answer != nil && (answer.Refused == refusedRepeat || t.mayBeSecondDelivery(host)) {
		answer = nil
	}
	switch {
	case recorded && record.State == "running", answer == nil && t.activity == working:
		host.silentSince = nil
		return host
	case t.turnedJobDown(host):
		return t.turnedDown(host, t.busyWith())
	case answer != nil && answer.Refused == refusedOutdated:
		return host.outOfDate(answer.Comment)
	case answer != nil && answer.Refused != "":
		return host.stopped(t.rollout, "The minion refused the run and changed nothing. "+answer.Comment)
	case answer != nil && t.saltWasBusy():
		return host.stopped(t.rollout, "Salt turned the run down, because of "+t.busyWith()+".")
	case answer != nil && answer.Problem != "":
		return t.failed(host, answer.Changes, answer.Problem)
	case answer != nil && (t.wasDryRun || answer.Preview):
		return t.failed(host, nil, "It ran as a dry run, so nothing changed. Look for a test argument in its states.")
	case answer != nil:
		return t.succeeded(host, answer.Changes, answer.Comment)
	case recorded && record.State == "succeeded":
		return t.succeeded(host, record.Changes, record.Message)
	case recorded && record.State == "refused":
		return host.stopped(t.rollout, "The minion refused the run and changed nothing. "+record.Message)
	case recorded:
		return t.failed(host, record.Changes, cmp.Or(record.Message, "The minion recorded the run as "+record.State+"."))
	case t.neverStarted(host):
		return t.failed(host, nil, "The run never started, and the minion would now refuse it as late.")
	}
	return t.endure(host, fmt.Sprintf("No result of the %s arrived, so it may or may not have run. It will not be sent again. %s", host.Stage, t.lookupError))
}

func (e evidence) runRecord(runID string) (salt.RunRecord, bool) {
	if e.status != nil {
		for _, record := range e.status.Runs {
			if record.RunID == runID {
				return record, true
			}
		}
	}
	return salt.RunRecord{}, false
}

// neverStarted is for a host that has no record of the run.
func (t trial) neverStarted(host Host) bool {
	return host.Pinned && t.status != nil && t.status.Contract > 0 && t.now.Sub(t.sentAt) > startWindow+clockMargin
}

func (t trial) failed(host Host, changes []salt.Change, problem string) Host {
	switch host.Stage {
	case StageApply:
		host.Result = changes
		return host.at(HostFailed, problem)
	case StageDrain:
		problem = "The drain failed. " + problem
	}
	return host.stopped(t.rollout, problem)
}

func (t trial) succeeded(host Host, changes []salt.Change, comment string) Host {
	// Its window may be long over, and a person may be at work on it.
	late := host.Status == HostUnknown
	switch host = host.doneWaiting(); host.Stage {
	case StageApply:
		host.Result, host.Message = changes, withConfigNotes(host.Message, comment)
		return t.applied(host, late)
	case StageDrain:
		if late {
			return host.restored(HostSkipped, "The result of its drain came too late to go on.")
		}
		return host.begun(t.rollout)
	case StageHealth:
		if late {
			host = host.saying("")
		}
		return host.concluded(true, host.Message)
	}
	host.Drained = false
	if late {
		host = host.saying(host.Shortfall.String())
	}
	return host.at(cmp.Or(host.ending, HostSucceeded), host.Message)
}

// applied needs a scan that bears a reported success out.
func (t trial) applied(host Host, late bool) Host {
	if t.status == nil {
		return t.endure(host, "Salt reported success, but the minion's state could not be read back.")
	}
	message, stands := verify(host, *t.status)
	reboot := t.rollout.options.Reboot == RebootAlways || t.rollout.options.Reboot == RebootIfNeeded && t.status.RebootRequired()
	host = t.readBack(host, salt.LeftNewer).saying(message)
	switch host.applied = stands; {
	case !stands:
		return host.at(HostFailed, message)
	case reboot && late:
		return host.at(HostFailed, notRebooted+"The result came too late. "+message)
	case reboot:
		return host.needing(StageReboot)
	}
	return host.updated(t.rollout.options)
}

// judgeReboot goes by the boot id alone: a minion often stops before its return is sent.
func (t trial) judgeReboot(host Host) Host {
	record, recorded := t.runRecord(host.JID)
	switch answer := t.answer; {
	case t.turnedJobDown(host):
		return t.turnedDown(host, t.busyWith())
	case answer != nil && answer.Refused != refusedRepeat && !t.saltWasBusy() && (answer.Problem != "" || answer.Preview):
		return host.stopped(t.rollout, cmp.Or(answer.Problem, "It ran as a dry run."))
	case t.status != nil && t.status.BootID != "" && t.status.BootID != host.bootID:
		if host = host.doneWaiting(); host.Status == HostUnknown {
			host = host.saying("")
		}
		return host.rebooted(t.rollout.options, *t.status)
	case recorded && record.State != "running" && record.State != "succeeded":
		return host.stopped(t.rollout, cmp.Or(record.Message, "The minion recorded the reboot as "+record.State+"."))
	case !recorded && t.neverStarted(host):
		return host.stopped(t.rollout, "The reboot never started, and the minion would now refuse it as late.")
	}
	// Setting silentSince slows the following down to the probes.
	host, _ = host.waited(t.now, 0)
	if minutes := t.rollout.options.RebootTimeoutMinutes; t.now.Sub(t.sentAt) > time.Duration(minutes)*time.Minute {
		host.Status = HostUnknown
		host = host.saying(fmt.Sprintf("It has not come back with a new boot id in %d minutes. The reboot will not be sent again.", minutes))
	}
	return host
}

// endure makes a host unknown once it has been silent too long. It goes on being followed.
func (t trial) endure(host Host, message string) Host {
	host, enough := host.waited(t.now, t.timing.ApplySilence)
	if enough && host.Status != HostUnknown {
		host.Status = HostUnknown
		host = host.saying(message)
	}
	return host
}

// waited starts the host's clock if it is not running, and reports whether it has reached limit.
func (h Host) waited(now time.Time, limit time.Duration) (Host, bool) {
	if h.silentSince == nil {
		h.silentSince = &now
		return h, false
	}
	return h, now.Sub(*h.silentSince) >= limit
}
