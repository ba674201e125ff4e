package rollout

import (
	"slices"
	"time"

	"github.com/saltern/saltern/internal/ability"
	"github.com/saltern/saltern/internal/clean"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// clockMargin allows for a minion whose clock is behind ours.
const clockMargin = 5 * time.Minute

// evidence is all that one round of following learnt of a job on a host.
type evidence struct {
	sentAt time.Time
	// answer is the minion's return, and wasDryRun is from the master's record of the job.
	answer      *salt.PatchRun
	wasDryRun   bool
	lookupError string
	activity    salt.Activity
	// status is a scan made after the return or the probe.
	status *salt.PatchStatus
	// source is from that scan, or else from the last good one.
	source clean.Source
	// seen is from after that scan. Of a first dry run that found changes, it takes them as installed.
	seen scopedExposure
	// tooNew are the packages of a first dry run whose updates are too new to plan, or to have been tested.
	tooNew []string
	// never are the globs of the services that are not restarted.
	never []string
	// excluded are the packages of a first dry run that an exclusion covers.
	excluded []string
}

// judgement judges a host at a stage by the evidence. It is pure.
type judgement struct {
	rollout record
	stage   stage
	timing  Timing
	now     time.Time
	evidence
}

// judge returns the host as the evidence leaves it.
func (j judgement) judge(host Host) Host {
	if j.answer == nil {
		return j.stage.recover(j, host)
	}
	return j.stage.judge(j, host)
}

// judgeRun judges a real run by its return.
func (j judgement) judgeRun(host Host) Host {
	record, _ := j.runRecord(host.JID)
	switch answer := j.answer; {
	case record.State == salt.RunRunning, !j.hasOwnAnswer(), j.mayBeSecondDelivery(host):
		return j.stage.recover(j, host)
	case j.turnedJobDown(host):
		return j.turnedDown(host)
	case answer.Refused == salt.RefusedOutdated:
		return j.rollout.outdate(host, because(Reported).saying(answer.Comment))
	case answer.Refused != "":
		return j.rollout.stop(host, because(MinionRefused).saying(answer.Comment))
	case j.saltWasBusy():
		return j.rollout.stop(host, j.busy(SaltRefused))
	case answer.Problem != "":
		return j.fail(host, answer.Changes, answer.RunNotes, problemOf(answer))
	case j.wasDryRun || answer.Preview:
		return j.fail(host, nil, salt.RunNotes{}, because(RanAsDryRun))
	}
	return j.stage.passed(j, host.doneWaiting())
}

// recoverRun judges a real run by the minion's own record of it.
func (j judgement) recoverRun(host Host) Host {
	switch record, recorded := j.runRecord(host.JID); {
	case record.State == salt.RunRunning, j.activity == salt.Working:
		return host.heardFrom()
	case record.State == salt.RunSucceeded:
		j.answer = &salt.PatchRun{Changes: record.Changes, RunNotes: record.RunNotes}
		return j.stage.passed(j, host.doneWaiting())
	case record.State == salt.RunRefused:
		return j.rollout.stop(host, because(MinionRefused).saying(record.Message))
	case recorded:
		return j.fail(host, record.Changes, record.RunNotes, recordedFailure(record))
	case j.neverStarted(host):
		return j.fail(host, nil, salt.RunNotes{}, because(NeverStarted))
	}
	return j.unknownOnceSilent(host, because(NoResult).about(string(host.Stage)).saying(j.lookupError))
}

// problemOf prefers the formula's own words, where it knows the cause, to Salt's account of which state failed.
func problemOf(answer *salt.PatchRun) Reason {
	if answer.Failed != "" && answer.Comment != "" {
		return because(Reported).saying(answer.Comment)
	}
	return because(Reported).saying(answer.Problem)
}

func recordedFailure(record salt.RunRecord) Reason {
	if record.Message == "" {
		return because(RecordedAs).about(record.State)
	}
	return because(Reported).saying(record.Message)
}

func (j judgement) advance(host Host) Host { return j.rollout.advance(host) }

// fail ends a host whose run failed after making some changes, or none.
func (j judgement) fail(host Host, made []salt.Change, notes salt.RunNotes, why Reason) Host {
	if host, why = diagnosed(host, notes, why); j.stage.failed == nil {
		return j.rollout.stop(host, why)
	}
	j.answer = &salt.PatchRun{Changes: made, RunNotes: notes}
	return j.stage.failed(j, host, why)
}

// diagnosed gives a failure the code of its cause, where the minion has named one that the console can cure.
func diagnosed(host Host, notes salt.RunNotes, why Reason) (Host, Reason) {
	switch {
	case notes.Failed == salt.FailedUnits:
		why = because(UnitsStopped).about(fault.Names(notes.StoppedUnits)).saying(why.Detail)
	case notes.Failed == salt.FailedBoot:
		why.Code = BootFull
	case notes.Failed == salt.FailedInterrupted:
		why.Code = NeedsRepair
	case notes.Failed == salt.FailedRefresh && len(notes.FailedRepositories) > 0:
		why.Code = RepositoryFailed
		host.Work.Repositories = slicex.Map(notes.FailedRepositories, func(failed salt.FailedRepository) string { return postgres.Text(failed.ID) })
	}
	return host, why
}

// hasOwnAnswer is false for the formula's refusal of a second delivery. The run record tells how the first went.
func (e evidence) hasOwnAnswer() bool {
	return e.answer != nil && e.answer.Refused != salt.RefusedRepeat
}

func (j judgement) needsRunRecord(Host) bool {
	return j.busyWith() != "" || !j.hasOwnAnswer() && j.activity == salt.Idle
}

func (e evidence) runRecord(runID string) (salt.RunRecord, bool) {
	if e.status != nil {
		if i := slices.IndexFunc(e.status.Runs, func(record salt.RunRecord) bool { return record.RunID == runID }); i >= 0 {
			return e.status.Runs[i], true
		}
	}
	return salt.RunRecord{}, false
}

// neverStarted is for a host that has no record of the run.
func (j judgement) neverStarted(host Host) bool {
	return host.keepsRecords() && j.status != nil && j.status.Can().Has(ability.KeepRecords) && j.now.Sub(j.sentAt) > startWindow+clockMargin
}

// refresh tells how the refresh went with which the formula begins a dry run or an
// apply. It is not known of a site's own state, or of a run that failed otherwise.
func (e evidence) refresh(host Host) (problem string, known bool) {
	var notes salt.RunNotes
	var comment string
	switch record, recorded := e.runRecord(host.JID); {
	case e.hasOwnAnswer() && e.answer.Can.Has(ability.RefreshLists):
		notes, comment, known = e.answer.RunNotes, e.answer.Comment, e.answer.Problem == "" || e.answer.Refused == salt.RefusedOutdated
	case recorded && record.Kind == salt.RunApply:
		notes, comment, known = record.RunNotes, record.Message, record.State == salt.RunSucceeded
	}
	if notes.Failed == salt.FailedRefresh {
		return comment, true
	}
	return "", known
}

// withShortfall returns the host with what its fresh scan shows it to lack.
func (j judgement) withShortfall(host Host, unoffered string) Host {
	doubt := clean.Cause{Reason: clean.HalfConfigured}
	if len(j.status.HalfConfigured) == 0 {
		doubt = clean.Sight{Source: j.source, ListsAt: j.status.ListsUpdated, Can: j.status.Can()}.Doubt(fleet.StaleListsAfter, j.now)
	}
	host.Shortfall = j.rollout.scope.review(host, *j.status, j.rollout.scope.left(host, *j.status, unoffered), doubt, j.seen)
	return host
}

// unknownOnceSilent makes a host unknown once it has been silent too long. It goes on being followed.
func (j judgement) unknownOnceSilent(host Host, why Reason) Host {
	host, enough := host.waited(j.now, j.timing.ApplySilence)
	if enough {
		return host.unknown(why)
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

func (h Host) heardFrom() Host {
	h.silentSince = nil
	return h
}
