package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/patch/store"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

// The FailureKind of a minion that needs set-up, from when it is sent that job until its next scan.
const (
	SettingUp   = "setting_up"
	SetupFailed = "setup_failed"
)

// Started says which minions were sent a state.
type Started struct {
	Count int
	// Busy are the ids of those left out because a rollout holds them.
	Busy []string
}

// SetUp sends minions our modules, and scans each once it has them. It returns
// when the job is sent, and needs collect:inventory on the minions. Those
// that a rollout holds are left out, and named in a Conflict fault.
func (s *Service) SetUp(ctx context.Context, actor permit.Actor, names []fleet.Name) error {
	started, err := s.prepare(ctx, actor, kindSetup, names)
	if err == nil && len(started.Busy) > 0 {
		return fault.New(fault.Conflict, "minion_busy", "A rollout is working on %s, so only the others are being set up.", fault.Names(started.Busy))
	}
	return err
}

// Refresh has minions refresh their package lists, and scans each once it has.
// It returns when the job is sent, and needs collect:inventory on the minions.
func (s *Service) Refresh(ctx context.Context, actor permit.Actor, names []fleet.Name) (Started, error) {
	return s.prepare(ctx, actor, kindRefresh, names)
}

func actionOf(kind string, ids []string) audit.Action {
	return audit.Action{Name: "patch." + kind, Resource: resourceOf(ids), Minions: ids}
}

func (s *Service) prepare(ctx context.Context, actor permit.Actor, kind string, names []fleet.Name) (started Started, err error) {
	action := actionOf(kind, fleet.NamedIDs(names))
	minions, err := s.fleet.ResolveTargets(ctx, actor, permit.CollectInventory, names)
	if err != nil {
		return started, s.Audit.Refuse(ctx, actor, action, err)
	}
	locked, err := store.New(s.DB).Locked(ctx, fleet.Refs(minions))
	if err != nil {
		return started, fmt.Errorf("read the rollouts' locks: %w", err)
	}
	var free []fleet.Identity
	for _, minion := range minions {
		if _, busy := slices.BinarySearch(locked, minion.Ref); busy {
			started.Busy = append(started.Busy, minion.ID)
		} else {
			free = append(free, minion)
		}
	}
	if started.Count = len(free); started.Count == 0 {
		return started, s.Audit.Refuse(ctx, actor, action,
			fault.New(fault.Conflict, "minion_busy", "A rollout is working on %s. Try again when it is done.", fault.Names(started.Busy)))
	}
	var errs []error
	for master, group := range fleet.ByMaster(free) {
		errs = append(errs, s.sendState(context.WithoutCancel(ctx), actor, s.newJob(master, kind), group))
	}
	return started, errors.Join(errs...)
}

// sendState records the intent and the job, and then sends it, once.
func (s *Service) sendState(ctx context.Context, actor permit.Actor, job store.ScanJob, minions []fleet.Identity) error {
	action := actionOf(job.Kind, fleet.IDs(minions))
	action.Master, job.Waiting = job.Master, fleet.Refs(minions)
	scanner, err := s.Masters[job.Master].Scan()
	if err != nil {
		return s.Audit.Refuse(ctx, actor, action, fleet.SaltFault(err))
	}
	action.JID = job.Jid
	err = s.DB.Tx(ctx, func(tx pgx.Tx) (err error) {
		if job.Kind == kindSetup {
			err = cmp.Or(store.New(tx).BeginSetup(ctx, store.BeginSetupParams{Refs: job.Waiting, Now: job.SentAt}),
				store.New(tx).NoteSetup(ctx, store.NoteSetupParams{Refs: job.Waiting, Kind: SettingUp, Text: "Setting up…"}))
		} else {
			err = store.New(tx).BeginRefresh(ctx, store.BeginRefreshParams{Refs: job.Waiting, Now: job.SentAt})
		}
		if err != nil {
			return err
		}
		if job.AuditID, err = s.Audit.Intend(ctx, tx, actor, action); err != nil {
			return err
		}
		return cmp.Or(insertJob(ctx, tx, job), postgres.Signal(ctx, tx, fleet.TopicMinions))
	})
	if err != nil {
		return fmt.Errorf("record the %s job: %w", job.Kind, err)
	}
	send := scanner.Refresh
	if job.Kind == kindSetup {
		send = scanner.Setup
	}
	if _, err = send(ctx, job.Jid, action.Minions); err == nil {
		return nil
	}
	shown := fleet.SaltFault(err)
	if salt.MayHaveReached(err) && !errors.Is(err, salt.ErrNoMinions) {
		return shown
	}
	// Only the first outcome counts, so this one stands when the job is abandoned.
	if err := s.Audit.Finish(ctx, s.DB, job.AuditID, audit.Failure(shown)); err != nil {
		return err
	}
	return cmp.Or(s.abandon(ctx, job, fault.From(shown).Message), shown)
}

// collectStates notes how a set-up or refresh went on each minion, and has those that may have changed scanned.
func (s *Service) collectStates(ctx context.Context, job store.ScanJob, replies []reply, progress *store.AdvanceJobParams) error {
	queries := store.New(s.DB)
	var changed []int64
	for _, given := range replies {
		problem, run := given.gaveUp, salt.DecodeStateRun(given.returned)
		if problem != "" {
			progress.Silent = append(progress.Silent, given.ID)
		} else if problem = stateProblem(run); problem != "" {
			progress.Failed = append(progress.Failed, given.ID)
		}
		if run.Failure != nil && run.Failure.Busy() {
			handled, err := s.retrySoon(ctx, job.Kind, given.Ref)
			if err != nil {
				return fmt.Errorf("put off a %s: %w", job.Kind, err)
			}
			if problem = "The minion was busy with a state run, such as a highstate."; handled {
				continue
			}
		}
		var err error
		if problem = postgres.Clip(maskAddresses(problem), maxFailureBytes); job.Kind == kindRefresh {
			err = queries.EndRefresh(ctx, store.EndRefreshParams{Ref: given.Ref, Now: s.Now(), Error: problem})
		} else if problem != "" {
			err = queries.NoteSetup(ctx, store.NoteSetupParams{Refs: []int64{given.Ref}, Kind: SetupFailed, Text: "Set-up failed: " + problem})
		}
		if err != nil {
			return fmt.Errorf("store the result of a %s: %w", job.Kind, err)
		}
		// A refresh that failed may still have fetched some of the lists.
		if problem == "" || job.Kind == kindRefresh && given.gaveUp == "" {
			changed = append(changed, given.Ref)
		}
	}
	return cmp.Or(s.requestScans(ctx, s.DB, job.Master, changed...), postgres.Signal(ctx, s.DB, fleet.TopicMinions))
}

// stateProblem is empty only for a run in which every state passed for real.
func stateProblem(run salt.Result[salt.StateRun]) string {
	if failed := run.Value.Failed(); len(failed) > 0 {
		return cmp.Or(failed[0].Comment, "The state failed and gave no reason.")
	}
	if run.Failure != nil {
		return run.Failure.Text
	}
	if slices.ContainsFunc(run.Value.States, func(state salt.State) bool { return state.Result == nil }) {
		return "Nothing was done: the minion only said what it would do."
	}
	return ""
}
