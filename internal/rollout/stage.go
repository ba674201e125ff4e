package rollout

import (
	"context"

	"github.com/saltern/saltern/internal/salt"
)

// Stage names one of the jobs that a minion is sent in a rollout.
type Stage string

// The stages. The first three are dry runs, and the last two errands.
const (
	StagePlan Stage = "plan"
	// StagePrecheck tries a scheduled plan ahead of its window, to warn in time.
	StagePrecheck Stage = "precheck"
	// StageRecheck renews a pass that is too old by the time the minion's turn comes.
	StageRecheck Stage = "recheck"
	StageDrain   Stage = "drain"
	StageApply   Stage = "apply"
	StageRestart Stage = "restart"
	StageRepair  Stage = "repair"
	StageHold    Stage = "hold"
	StageRelease Stage = "release"
	StageReboot  Stage = "reboot"
	StageHealth  Stage = "health"
	StageUndrain Stage = "undrain"
	// StageDownload is for a minion that waits, and StageDiscard for one that has ended without using its downloads.
	StageDownload Stage = "download"
	StageDiscard  Stage = "discard"
)

func (s Stage) isDryRun() bool {
	return s == StagePlan || s == StagePrecheck || s == StageRecheck
}

func (s Stage) isErrand() bool { return s == StageDownload || s == StageDiscard }

// isRealRun reports whether the stage is part of a minion's turn, and changes it.
func (s Stage) isRealRun() bool { return !s.isDryRun() && !s.isErrand() }

func (s Stage) auditName() string {
	if s.isDryRun() {
		return "patch.dry_run"
	}
	return "patch." + string(s)
}

// stage is a row of a Kind. Each is made in a file stage_*.go. The fields marked optional may be nil.
type stage struct {
	name Stage
	// status is that of a minion that has started and is at this stage.
	status HostStatus
	// wanted reports whether a minion needs the stage. Optional.
	wanted func(Options, Host) bool
	// guards must all pass before its job is sent.
	guards guardSet

	// gather reads into the sender's facts what prepare or submit needs.
	gather []gatherer
	// prepare adds to a minion what its job needs to know. Optional.
	prepare func(facts, Host) Host
	// arguments tells apart the minions that cannot share a job. Optional.
	arguments func(Host) string
	// submit builds the job for minions with the same arguments.
	submit func(s *sender, jid string, hosts []Host) (submission, error)
	// sending runs in the transaction that commits to the job, before hosts are saved. Optional.
	sending func(ctx context.Context, t *transaction, hosts []Host) error
	// usesPass means that sending it uses up the dry-run pass. doneOnceSent means that even a run that fails may have its effect.
	usesPass, doneOnceSent bool
	// logged means that its run leaves a log on the minion. keepsLists means that it says nothing of a refresh of the package lists.
	logged, keepsLists bool

	// decode reads a minion's return.
	decode func(*salt.Master, salt.Return) salt.PatchRun
	// readsBack reports whether a scan of the minion would add to the evidence.
	readsBack func(judgement, Host) bool
	// consults add to the evidence what Saltern itself knows.
	consults []func(round, context.Context, []Host) error
	// judge goes by the minion's return, and recover by whatever else is known when there is none.
	judge, recover func(judgement, Host) Host
	// passed and failed are where those lead once they know how the job went. Without failed, the minion is stopped.
	passed func(judgement, Host) Host
	failed func(judgement, Host, Reason) Host
	// unfinished says what a minion lacks if it stops here, after the kind's action.
	unfinished Code
}

type gatherer func(ctx context.Context, s *sender, hosts []Host) error

func (s stage) gathering(more ...gatherer) stage {
	s.gather = append(s.gather, more...)
	return s
}

func (s stage) guardedBy(more guardSet) stage {
	s.guards |= more
	return s
}

func (s stage) consulting(more ...func(round, context.Context, []Host) error) stage {
	s.consults = append(s.consults, more...)
	return s
}

func (s stage) withoutRefresh() stage {
	s.keepsLists = true
	return s
}

func (s stage) when(wanted func(Options, Host) bool) stage {
	s.wanted = wanted
	return s
}
