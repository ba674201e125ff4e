package rollout

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/salt"
)

// reboot goes by the boot id and the run's record: a minion often stops before its return is sent.
func reboot() stage {
	return stage{
		name: StageReboot, status: HostRebooting, guards: anyJob | changes | inWindow | sameBoot | reboots,
		submit: func(s *sender, jid string, hosts []Host) (submission, error) {
			clearance, err := s.applier.ClearReboot(s.stepRequest(jid, hosts))
			return s.cleared(clearance, nil), err
		},
		sending: noteReboots, logged: true,
		decode:    decodeStep,
		readsBack: func(j judgement, _ Host) bool { return j.busyWith() != "" || j.activity == salt.Idle },
		judge:     judgement.judgeReboot, recover: judgement.awaitBoot,
		unfinished: NotRebooted,
	}
}

func rebootIsDue(options Options, host Host) bool {
	return options.wouldReboot(host) && !host.NeverRebooted()
}

// noteReboots writes one line for a wave. Minions reboot as each is ready, and a line for every job would drown the timeline.
func noteReboots(ctx context.Context, t *transaction, hosts []Host) error {
	return t.noteWave(ctx, *hosts[0].Wave, "rebooting", "began to reboot.")
}

func (j judgement) judgeReboot(host Host) Host {
	switch answer := j.answer; {
	case j.turnedJobDown(host):
		return j.turnedDown(host)
	case answer.Refused == salt.RefusedRepeat || j.saltWasBusy():
	case answer.Problem != "":
		return j.rollout.stop(host, because(Reported).saying(answer.Problem))
	case answer.Preview:
		return j.rollout.stop(host, because(RanAsDryRun))
	}
	return j.awaitBoot(host)
}

func (j judgement) awaitBoot(host Host) Host {
	booted := j.status != nil && j.status.BootID != "" && j.status.BootID != host.bootID
	switch record, recorded := j.runRecord(host.JID); {
	case booted && record.State == salt.RunRunning:
		// Its services are still starting.
	case booted && record.Failed == salt.FailedUnits:
		host, why := diagnosed(host.having(StageReboot), record.RunNotes, recordedFailure(record))
		return host.at(HostFailed, why)
	case booted:
		return j.rollout.rebooted(host, *j.status)
	case recorded && record.State != salt.RunRunning && record.State != salt.RunSucceeded:
		return j.rollout.stop(host, recordedFailure(record))
	case !recorded && j.neverStarted(host):
		return j.rollout.stop(host, because(NeverStarted))
	}
	// Starting its clock slows the following down to the probes.
	host, _ = host.waited(j.now, 0)
	if timeout := time.Duration(j.rollout.options.RebootTimeoutMinutes) * time.Minute; j.now.Sub(j.sentAt) > timeout {
		return host.unknown(because(RebootTimeout).about(inMinutes(timeout)))
	}
	return host
}

// rebooted moves on a host that has a new boot id. That proves nothing unless it now runs what it has installed.
func (r record) rebooted(host Host, status salt.PatchStatus) Host {
	if host = host.doneWaiting().having(StageReboot); !status.RebootRequired() {
		host.Shortfall = host.Shortfall.AfterReboot().without(func(left salt.Omission) bool {
			return left.Why == salt.LeftStopped && !slices.Contains(status.StoppedServices, left.Package)
		})
		return r.advance(host)
	}
	code := StillNeedsReboot
	if status.KernelNeedsReboot != nil && *status.KernelNeedsReboot {
		code = OldKernel
	}
	return host.at(HostFailed, because(code).saying(strings.Join(status.RebootReasons, " ")))
}
