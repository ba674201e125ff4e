package jobs

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/slicex"
)

// Killable returns a job with the minions that Kill would signal: those that may
// still be running it, and on which the actor holds kill:job. There is at least one.
func (s *Service) Killable(ctx context.Context, actor permit.Actor, name Name) (Job, []string, error) {
	if err := actor.Require(permit.KillJob); err != nil {
		return Job{}, nil, err
	}
	job, err := s.Get(ctx, actor, name)
	if err != nil {
		return job, nil, err
	}
	open, err := s.Minions(ctx, actor, job, Running, Unknown)
	if err != nil {
		return job, nil, err
	}
	if len(open) == 0 {
		return job, nil, fault.New(fault.Conflict, "not_running", "No minion is running this job.")
	}
	permitted := slicex.Filter(open, func(id string) bool { return actor.Can(permit.KillJob, id) })
	if len(permitted) == 0 {
		return job, nil, actor.Require(permit.KillJob, open...)
	}
	return job, permitted, nil
}

// Kill sends SIGKILL to a job on its Killable minions, and says what came of it.
// It is an error if no minion says that it killed the job.
func (s *Service) Kill(ctx context.Context, actor permit.Actor, name Name) (string, error) {
	action := audit.Action{Name: "job.kill", Resource: "job:" + name.JID, Master: name.Master, JID: name.JID}
	job, minions, err := s.Killable(ctx, actor, name)
	if err != nil {
		return "", s.audit.Refuse(ctx, actor, action, err)
	}
	action.Master, action.Minions, action.Args = job.Master, minions, map[string]any{"fun": job.Function}
	killer, err := s.masters[job.Master].Kill()
	if err != nil {
		return "", s.audit.Refuse(ctx, actor, action, fleet.SaltFault(err))
	}
	intent, err := s.audit.Intend(ctx, s.db, actor, action)
	if err != nil {
		return "", err
	}
	ctx = context.WithoutCancel(ctx)
	answers, sendErr := killer.Kill(ctx, minions, job.JID)
	killed := slicex.Filter(minions, func(id string) bool { return answers[id].Failure == nil && answers[id].Value })
	outcome, killErr := judgeKill(killed, answers.Failed(), sendErr)
	if err := s.audit.Finish(ctx, s.db, intent, outcome); err != nil {
		return "", err
	}
	if err := s.change(ctx, job.ref, func(tx pgx.Tx, row *store.Job) error {
		message := "Killed by " + postgres.Text(actor.Username) + ". What the job had done by then is not known."
		if err := mark(ctx, tx, row.Ref, killed, Failed, message); err != nil {
			return err
		}
		return s.advance(ctx, tx, row, s.now())
	}); err != nil {
		return "", err
	}
	return outcome.Message, killErr
}

func judgeKill(killed, silent []string, sendErr error) (audit.Outcome, error) {
	var done string
	if len(killed) > 0 {
		done = "Killed the job on " + fault.Names(killed) + "."
	}
	var err *fault.Error
	switch {
	case sendErr != nil && !salt.MayHaveReached(sendErr):
		return audit.Failure(fleet.SaltFault(sendErr)), fleet.SaltFault(sendErr)
	case sendErr != nil:
		err = fault.New(fault.SaltFailed, "outcome_unknown", "The job may or may not have been killed. %v", sendErr)
	case len(silent) > 0 && len(killed) > 0:
		return audit.Outcome{Result: audit.Unknown, Code: http.StatusAccepted, Message: done + " No answer came from " + fault.Names(silent) + "."}, nil
	case len(silent) > 0:
		err = fault.New(fault.SaltFailed, "outcome_unknown", "No answer came from %s, so the job may still be running.", fault.Names(silent))
	case len(killed) == 0:
		err = fault.New(fault.Conflict, "not_running", "No minion was running this job.")
		return audit.Failure(err), err
	default:
		return audit.Outcome{Result: audit.Succeeded, Code: http.StatusAccepted, Message: done}, nil
	}
	return audit.Outcome{Result: audit.Unknown, Code: int(err.Kind), Message: err.Message}, err
}
