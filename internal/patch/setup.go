package patch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
)

const (
	taskFollowSetup schedule.Kind = "patch.follow_setup"
	setupDeadline                 = 3 * time.Minute
	setupPoll                     = time.Second
	// SettingUp is a minion's failure text while its set-up job is under way.
	SettingUp = "Setting up…"
)

// SetUp sends minions our modules, and scans each once it has them. It returns
// when the job is sent, and needs collect:inventory on the minions.
func (s *Service) SetUp(ctx context.Context, actor permit.Actor, names []fleet.Name) error {
	action := audit.Action{Name: "patch.setup", Resource: resourceOf(names), Minions: fleet.NamedIDs(names)}
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.CollectInventory, names)
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, err)
	}
	var errs []error
	for master, group := range fleet.ByMaster(minions) {
		action.Master, action.Minions = master, fleet.IDs(group)
		errs = append(errs, s.sendSetup(context.WithoutCancel(ctx), actor, action))
	}
	return errors.Join(errs...)
}

func (s *Service) sendSetup(ctx context.Context, actor permit.Actor, action audit.Action) error {
	scanner, err := s.Masters[action.Master].Scan()
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, fleet.SaltFault(err))
	}
	action.JID = salt.NewJID(s.Now())
	job := store.SetupJob{Jid: action.JID, Master: action.Master, Minions: action.Minions, SentAt: s.Now()}
	err = s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		if job.AuditID, err = s.Audit.Intend(ctx, tx, actor, action); err != nil {
			return err
		}
		if err := store.New(tx).InsertSetupJob(ctx, store.InsertSetupJobParams(job)); err != nil {
			return err
		}
		if err := noteSetup(ctx, tx, job.Master, job.Minions, SettingUp); err != nil {
			return err
		}
		return schedule.Wake(ctx, tx, taskFollowSetup, job.Jid)
	})
	if err != nil {
		return fmt.Errorf("record the set-up job: %w", err)
	}
	if _, err = scanner.Setup(ctx, job.Jid, job.Minions); err == nil {
		return nil
	}
	shown := fleet.SaltFault(err)
	if salt.MayHaveReached(err) {
		return shown
	}
	problems := map[string]string{}
	for _, id := range job.Minions {
		problems[id] = fault.From(shown).Message
	}
	return errors.Join(shown, s.finishSetup(ctx, job, problems, audit.Failure(shown)))
}

func (s *Service) followSetup(ctx context.Context, jid string) (time.Duration, error) {
	job, err := store.New(s.DB).SetupJob(ctx, jid)
	if postgres.IsNoRows(err) || err == nil && s.Masters[job.Master] == nil {
		return schedule.Done, nil
	}
	if err != nil {
		return 0, fmt.Errorf("load the set-up job: %w", err)
	}
	// Until the deadline, a failed lookup is no different from a job that nobody has answered.
	found, _ := s.Masters[job.Master].Read().Job(ctx, jid)
	problems, silent := setupProblems(job.Minions, found)
	if waited := s.Now().Sub(job.SentAt); silent > 0 && waited < setupDeadline {
		return setupPoll + waited/10, s.scanSetUp(ctx, job, problems)
	}
	outcome := audit.Success("")
	if len(problems) > 0 {
		outcome = audit.Outcome{Result: audit.Failed, Code: http.StatusBadGateway,
			Message: "Not set up: " + fault.Names(slices.Sorted(maps.Keys(problems))) + "."}
	}
	if silent > 0 && silent == len(problems) {
		outcome.Result = audit.Unknown
	}
	return schedule.Done, s.finishSetup(ctx, job, problems, outcome)
}

// setupProblems says what went wrong on each minion that has not reported success.
func setupProblems(ids []string, job salt.Job) (problems map[string]string, silent int) {
	problems = map[string]string{}
	for _, id := range ids {
		answer, returned := job.Returns[id]
		if !returned {
			problems[id] = "The minion did not answer."
			silent++
			continue
		}
		if run := salt.DecodeStateRun(answer); run.Failure != nil {
			problems[id] = run.Failure.Text
		} else if failed := run.Value.Failed(); len(failed) > 0 {
			problems[id] = failed[0].Comment
		}
	}
	return problems, silent
}

// scanSetUp has the minions that are done scanned, so that they need not wait for the slowest.
func (s *Service) scanSetUp(ctx context.Context, job store.SetupJob, problems map[string]string) error {
	done := slices.DeleteFunc(slices.Clone(job.Minions), func(id string) bool { _, failed := problems[id]; return failed })
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		requested, err := store.New(tx).RequestScansAfterSetup(ctx, store.RequestScansAfterSetupParams{Master: job.Master, Ids: done, SentAt: job.SentAt})
		if err != nil || requested == 0 {
			return err
		}
		return schedule.Wake(ctx, tx, taskScanDue, job.Master)
	})
}

func (s *Service) finishSetup(ctx context.Context, job store.SetupJob, problems map[string]string, outcome audit.Outcome) error {
	if err := s.scanSetUp(ctx, job, problems); err != nil {
		return err
	}
	return s.DB.Tx(ctx, func(tx pgx.Tx) error {
		for id, problem := range problems {
			if err := noteSetup(ctx, tx, job.Master, []string{id}, "Set-up failed: "+problem); err != nil {
				return err
			}
		}
		if err := store.New(tx).DeleteSetupJob(ctx, job.Jid); err != nil {
			return err
		}
		return s.Audit.Settle(ctx, tx, job.AuditID, outcome)
	})
}

func noteSetup(ctx context.Context, tx pgx.Tx, master string, ids []string, text string) error {
	if err := store.New(tx).NoteSetup(ctx, store.NoteSetupParams{Master: master, Ids: ids, Text: postgres.Clip(text, maxFailureBytes)}); err != nil {
		return err
	}
	return postgres.Signal(ctx, tx, fleet.TopicMinions)
}
