package rollout

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/salt"
)

const (
	dryRunDeadline = 30 * time.Minute
	// clockMargin allows for a minion whose clock is behind ours.
	clockMargin = 5 * time.Minute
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
	scope  Scope
	// run is the minion's return, and wasDryRun is from the master's record of the job.
	run         *salt.PatchRun
	wasDryRun   bool
	lookupError string
	activity    activity
	// status is a scan made after the return or the probe.
	status *salt.PatchStatus
}

// judgeDryRun returns the host as the evidence leaves it.
func judgeDryRun(host Host, found evidence, now time.Time, timing Timing) Host {
	switch {
	case found.run != nil:
		return planFrom(host, found)
	case found.activity == unreachable:
		return host.with(HostPlanFailed, "The minion did not answer.")
	case now.Sub(found.sentAt) > dryRunDeadline:
		return host.with(HostPlanFailed, "The dry run did not finish in 30 minutes. Something may be holding the package lock.")
	case found.activity == working:
		return host.with(HostPlanning, "")
	}
	return endureSilence(host, now, timing.DryRunSilence, HostPlanFailed, "No result of the dry run arrived. "+found.lookupError)
}

func planFrom(host Host, found evidence) Host {
	run := found.run
	switch {
	case !found.wasDryRun:
		return host.with(HostPlanFailed, "The master's record of this job does not show test=True, so it may have changed the minion. Check it.")
	case run.Failure != nil && run.Failure.ModuleMissing():
		return host.with(HostPlanFailed, "The minion lacks Saltern's modules; use Set up on the Patching page. "+run.Problem)
	case run.Problem != "":
		return host.with(HostPlanFailed, run.Problem)
	case !run.Pinned && found.scope.needsFormula(host.Excluded):
		return host.with(HostPlanFailed, "This minion runs your site's own patch state, which cannot be narrowed, "+
			"honour exclusions or switch to a full upgrade.")
	}
	host.Plan, host.Pinned, host.bootID, host.OtherChanges = run.Changes, run.Pinned, run.BootID, nil
	for _, state := range run.OtherChanges {
		host.OtherChanges = append(host.OtherChanges, state.Function+" "+state.Name)
	}
	message := sentence("Kept back, and not part of this plan: ", run.KeptBack)
	if len(host.Plan) == 0 && (host.Pinned || len(host.OtherChanges) == 0) {
		return host.with(HostUpToDate, message)
	}
	return host.with(HostPlanned, message)
}

// judgeApply returns the host as the evidence leaves it. Success needs both a
// result that says so and a scan that bears it out.
func judgeApply(host Host, found evidence, now time.Time, timing Timing) Host {
	record, recorded := runRecord(found.status, host.JID)
	// "repeat" is the answer to a second delivery; the record tells how the first went.
	returned := found.run != nil && found.run.Refused != "repeat"
	switch {
	case recorded && record.State == "running", !returned && found.activity == working:
		host.silentSince = nil
		return host
	case returned && found.run.Refused != "":
		return host.with(HostSkipped, "The minion refused the plan and changed nothing. "+found.run.Comment)
	case returned && found.run.Problem != "":
		host.Result = found.run.Changes
		return host.with(HostFailed, found.run.Problem)
	case returned && (found.wasDryRun || found.run.Preview):
		return host.with(HostFailed, "The apply ran as a dry run, so nothing was installed. Look for test: True in the minion's configuration.")
	case returned && found.status != nil:
		return verify(host, found.run.Changes, *found.status)
	case returned:
		host.Result = found.run.Changes
		return endureSilence(host, now, timing.ApplySilence, HostUnknown, "Salt reported success, but the minion's state could not be read back.")
	case recorded:
		return fromRecord(host, record, *found.status)
	case host.Pinned && found.status != nil && found.status.Contract > 0 && now.Sub(found.sentAt) > startWindow+clockMargin:
		return host.with(HostFailed, "The apply never started, and the minion would now refuse it as late.")
	}
	return endureSilence(host, now, timing.ApplySilence, HostUnknown,
		"No result arrived, so the minion may or may not have been patched. The apply will not be sent again. "+found.lookupError)
}

func runRecord(status *salt.PatchStatus, runID string) (salt.RunRecord, bool) {
	if status != nil {
		for _, record := range status.Runs {
			if record.RunID == runID {
				return record, true
			}
		}
	}
	return salt.RunRecord{}, false
}

func fromRecord(host Host, record salt.RunRecord, status salt.PatchStatus) Host {
	switch record.State {
	case "succeeded":
		return verify(host, record.Changes, status)
	case "refused":
		return host.with(HostSkipped, "The minion refused the plan and changed nothing. "+record.Message)
	}
	host.Result = record.Changes
	return host.with(HostFailed, cmp.Or(record.Message, "The minion recorded the run as "+record.State+"."))
}

// verify compares a reported success with the plan and with the host's fresh status.
func verify(host Host, result []salt.Change, status salt.PatchStatus) Host {
	host.Result = result
	var unplanned, notInstalled, stillPending []string
	for _, change := range result {
		if !slices.ContainsFunc(host.Plan, sameOutcome(change)) {
			unplanned = append(unplanned, strings.TrimSpace(change.Package+" "+change.New))
		}
	}
	for _, change := range host.Plan {
		switch {
		case stillAwaits(status, change, host.Pinned):
			stillPending = append(stillPending, change.Package)
		case !slices.ContainsFunc(result, sameOutcome(change)):
			notInstalled = append(notInstalled, change.Package)
		}
	}
	message := strings.TrimSpace(sentence("Salt reported success, but these are still pending: ", stillPending) +
		sentence("Half-configured: ", status.HalfConfigured) +
		sentence("Changed, but not as planned: ", unplanned) +
		sentence("Planned, but not changed by this run: ", notInstalled))
	if len(stillPending) > 0 || len(status.HalfConfigured) > 0 || host.Pinned && len(unplanned) > 0 {
		return host.with(HostFailed, message)
	}
	return host.with(HostSucceeded, message)
}

func sameOutcome(change salt.Change) func(salt.Change) bool {
	return func(other salt.Change) bool { return other.Package == change.Package && other.New == change.New }
}

// stillAwaits reports whether a planned change has evidently not happened. The
// dry run of a site's own state may list kept-back packages that it never installs.
func stillAwaits(status salt.PatchStatus, change salt.Change, pinned bool) bool {
	if !pinned && slices.Contains(status.KeptBack, change.Package) {
		return false
	}
	if candidate, pending := status.PendingUpgrades[change.Package]; pending && candidate == change.New {
		return true
	}
	return change.Old != "" && slices.ContainsFunc(status.Packages, func(pending salt.PendingPackage) bool {
		return pending.Key == change.Package && pending.Installed == change.Old
	})
}

// endureSilence leaves a host as it is until it has been silent for limit.
func endureSilence(host Host, now time.Time, limit time.Duration, status HostStatus, message string) Host {
	switch {
	case host.Status == status:
	case host.silentSince == nil:
		host.silentSince = &now
	case now.Sub(*host.silentSince) >= limit:
		host.Status, host.Message = status, strings.TrimSpace(message)
	}
	return host
}

func sentence(lead string, names []string) string {
	if len(names) == 0 {
		return ""
	}
	return lead + fault.Names(names) + ". "
}
