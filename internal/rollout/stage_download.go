package rollout

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	downloadDeadline = 30 * time.Minute
	// downloadsOutlast is how long after a rollout's next opening a minion keeps files that nothing has come for.
	downloadsOutlast = 30 * 24 * time.Hour
)

// errand is a stage that deals with downloads. However it goes, the minion's status and reasons stay as they are.
func errand(name Stage, plan func(Host) []salt.Change, passed func(judgement, Host) Host) stage {
	return stage{
		name: name, guards: dryRuns | rechecks,
		submit: func(s *sender, jid string, hosts []Host) (submission, error) {
			request := salt.DownloadRequest{JID: jid, Minions: IDs(hosts), Store: s.rollout.storeName(), Plan: plan(hosts[0]),
				Without: s.rollout.scope.WithoutRepositories, StartBy: s.Now().Add(startWindow)}
			if opens := s.rollout.HoldUntil; opens != nil {
				request.KeepUntil = opens.Add(downloadsOutlast)
			}
			return submission{
				send: func(ctx context.Context) (salt.Submitted, error) { return s.applier.Download(ctx, request) },
				args: map[string]any{"downloads": request.Store, "plan": request.Plan},
			}, s.applier.May(salt.DownloadRight())
		},
		decode:    func(_ *salt.Master, returned salt.Return) salt.PatchRun { return salt.DecodeDownloadRun(returned) },
		readsBack: func(judgement, Host) bool { return false },
		judge:     judgement.judgeErrand, recover: judgement.awaitErrand, passed: passed,
	}
}

// download fetches a waiting minion's packages ahead of its turn.
func download() stage {
	s := errand(StageDownload, func(host Host) []salt.Change { return host.Plan }, func(j judgement, host Host) Host {
		host.Download = Download{State: Downloaded, Downloaded: j.answer.Downloaded, Missing: packagesOf(j.answer.Omitted), OnMinion: true}
		return host.errandOver()
	})
	s.arguments = planArguments
	s.sending = func(_ context.Context, _ *transaction, hosts []Host) error {
		for i := range hosts {
			hosts[i].Download.OnMinion = true
		}
		return nil
	}
	return s
}

// discard deletes the downloads of a minion that has ended without using them.
func discard() stage {
	return errand(StageDiscard, func(Host) []salt.Change { return nil }, func(_ judgement, host Host) Host {
		return host.errandOver().withoutDownloads()
	})
}

func (j judgement) judgeErrand(host Host) Host {
	switch answer := j.answer; {
	case j.busyWith() != "" && host.Stage == StageDiscard:
		// Its own download may still be running.
		if waiting, enough := host.waitingFor(j.busy(Busy), j.now, j.timing); !enough {
			waiting.Reasons, waiting.sent, waiting.silentSince = host.Reasons, false, nil
			return waiting
		}
		fallthrough
	case j.busyWith() != "":
		return host.errandFailed(j.busy(DownloadBusy))
	case answer.Failed == salt.FailedRoom:
		return host.errandFailed(because(NoRoom).saying(answer.Comment))
	case answer.Problem != "":
		return host.errandFailed(because(Reported).saying(answer.Problem))
	}
	return j.stage.passed(j, host)
}

func (j judgement) awaitErrand(host Host) Host {
	switch {
	case j.activity == salt.Silent:
		return host.errandFailed(because(NoAnswer))
	case j.now.Sub(j.sentAt) > downloadDeadline:
		return host.errandFailed(because(DownloadTimeout).about(inMinutes(downloadDeadline)))
	case j.activity == salt.Working:
		return host.heardFrom()
	}
	return j.stopOnceSilent(host, because(NoAnswer).saying(j.lookupError))
}

func (h Host) errandOver() Host {
	if h.Stage == StageDiscard {
		h.JID, h.Download.OwnJID = h.Download.OwnJID, ""
	}
	h.Stage, h.sent, h.silentSince, h.busySince, h.retryAt = "", false, nil, nil, nil
	return h
}

func (h Host) errandFailed(why Reason) Host {
	if h.Download.State, h.Download.Why = DownloadFailed, why; h.Stage == StageDiscard {
		h.Download.State = DownloadLeft
	}
	if why.Code == DownloadDenied && h.Download.Tries == 1 {
		h.Download.OnMinion = false
	}
	return h.errandOver()
}

// withoutDownloads is for a minion that has deleted its files, if it had any.
func (h Host) withoutDownloads() Host {
	if h.Download.OnMinion {
		h.Download = Download{State: DownloadDeleted, Downloaded: h.Download.Downloaded}
	}
	return h
}

func packagesOf(omissions []salt.Omission) []string {
	return slicex.Map(omissions, func(omission salt.Omission) string { return postgres.Text(omission.Package) })
}
