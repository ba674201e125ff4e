package jobs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

const (
	maxNameBytes     = 500
	maxTextBytes     = 4000
	maxArgumentBytes = callformat.MaxBytes
	maxOutputBytes   = 2 << 20
	notKept          = "[not kept]"
	// theMaster is the minion of a runner or wheel job's one result.
	theMaster = ""
)

// newRow describes a call for the jobs table, without its secrets.
func (s *Service) newRow(name Name, call callformat.Call, user string) store.InsertJobParams {
	clean := call.Redacted()
	row := store.InsertJobParams{Master: name.Master, Jid: postgres.Clip(name.JID, maxNameBytes), Origin: string(FromSalt),
		Client: string(call.Client.Family()), Fun: postgres.Clip(call.Function, maxNameBytes), Username: postgres.Clip(user, maxNameBytes),
		Target:     postgres.Clip(cmp.Or(clean.Target.Expression, strings.Join(call.Target.IDs, ",")), maxTextBytes),
		TargetType: postgres.Clip(call.Target.Type, maxNameBytes), Args: encode(clean.Args), Kwargs: encode(clean.Kwargs),
		DryRun:    strings.HasPrefix(call.Function, "state.") && salt.Job{Args: call.Args, Kwargs: call.Kwargs}.IsDryRun(),
		StartedAt: startOf(name.JID, s.now())}
	// The arguments of a state run name SLS files, such as vault.server, and not functions.
	row.Confidential = confidentialCall.MatchString(call.Function) ||
		!slices.Contains(stateFunctions(), call.Function) && confidentialCall.MatchString(row.Args+row.Kwargs)
	if len(row.Args)+len(row.Kwargs) > maxArgumentBytes {
		// A large plan's job is still known by the state that it runs.
		kept := []any{tooLarge(maxArgumentBytes)}
		if len(row.Args) < maxNameBytes {
			kept = append(clean.Args, kept...)
		}
		row.Args, row.Kwargs = encode(kept), "null"
	}
	return row
}

func tooLarge(limit int) string { return fmt.Sprintf("%s Larger than %d KiB.", notKept, limit>>10) }

// discover stores a job that the master told of, unless it is known, and returns its row.
func (s *Service) discover(ctx context.Context, conn postgres.Conn, master string, job salt.Job) (store.Job, error) {
	row := s.newRow(Name{master, job.JID}, callOf(job), job.User)
	if isRoutine(job, s.masters[master].Config()) {
		row.Origin, row.Args, row.Kwargs = string(Routine), "null", "null"
		if len(job.Target.IDs) > 1 && row.Client == string(callformat.Local) {
			row.Target = fmt.Sprintf("%d minions", len(job.Target.IDs))
		}
	}
	queries := store.New(conn)
	stored, err := queries.InsertJob(ctx, row)
	if postgres.IsNoRows(err) {
		return queries.FindJob(ctx, store.FindJobParams{Master: master, Jid: row.Jid})
	}
	return stored, err
}

// describe replaces what an event said of a job by the master's record.
func (s *Service) describe(ctx context.Context, conn postgres.Conn, ref int64, job salt.Job) error {
	row := s.newRow(Name{}, callOf(job), job.User)
	return store.New(conn).Describe(ctx, store.DescribeParams{Ref: ref, Fun: row.Fun, Target: row.Target, TargetType: row.TargetType,
		Args: row.Args, Kwargs: row.Kwargs, Username: row.Username, DryRun: row.DryRun, Confidential: row.Confidential})
}

// change runs work with the job's row locked, then stores the row's plan and wakes the tasks that it calls for.
func (s *Service) change(ctx context.Context, ref int64, work func(tx pgx.Tx, job *store.Job) error) error {
	err := s.db.Tx(ctx, func(tx pgx.Tx) error {
		job, err := store.New(tx).LockJob(ctx, ref)
		if postgres.IsNoRows(err) {
			return nil
		}
		if err != nil {
			return err
		}
		before := job
		if err := work(tx, &job); err != nil {
			return err
		}
		if err := storeDueTimes(ctx, tx, before, job); err != nil {
			return err
		}
		if slices.Contains(stateFunctions(), job.Fun) {
			if err := postgres.Signal(ctx, tx, fleet.TopicMinions); err != nil {
				return err
			}
		}
		return postgres.Signal(ctx, tx, Topic)
	})
	if err != nil {
		return fmt.Errorf("update a job: %w", err)
	}
	return nil
}

// recordReturn judges a return as it came, and stores it redacted.
func (s *Service) recordReturn(ctx context.Context, tx pgx.Tx, job *store.Job, redactor callformat.Redactor, minion string, ret salt.Return, confirmed bool) error {
	row := store.RecordReturnParams{JobRef: job.Ref, Minion: postgres.Clip(minion, maxNameBytes), Status: string(Succeeded), ReturnedAt: new(s.now()),
		Confirmed: confirmed, Success: ret.Success, Retcode: new(int64(ret.Retcode))}
	run := salt.DecodeStateRun(ret)
	failure := ret.Failure()
	if job.Client == string(callformat.Local) && slices.Contains(stateFunctions(), job.Fun) {
		// Salt can call a state run a success although it never started.
		failure = run.Failure
	}
	if failure != nil {
		row.Status, row.Message = string(Failed), postgres.Clip(redactor.Text(failure.Text), maxTextBytes)
		row.Silent = failure.Silent() || failure.TimedOut()
	}
	countStates(&row, run.Value)
	if row.FailCount > 0 {
		// Each state's comment is in the output, and follows its rules.
		row.Message = ""
	}
	switch {
	case job.Confidential && job.Origin != string(FromRun):
		row.Output, row.Message = encode(callformat.RedactedText), ""
	case len(ret.Value) > maxOutputBytes:
		row.Output = encode(tooLarge(maxOutputBytes))
	case !job.OutputDropped:
		row.Output = encode(redactor.Value(decode[any](string(ret.Value))))
	}
	return store.New(tx).RecordReturn(ctx, row)
}

func countStates(row *store.RecordReturnParams, run salt.StateRun) {
	var took time.Duration
	for _, state := range run.States {
		row.TotalCount++
		switch {
		case state.Failed():
			row.FailCount++
		case state.Result != nil:
			row.PassCount++
		}
		if hasChanges(state) {
			row.ChangeCount++
		}
		took += state.Duration
	}
	row.DurationMs = took.Milliseconds()
}

// hasChanges differs from State.Changed, which also counts a dry run's state that lists no changes.
func hasChanges(state salt.State) bool {
	state.Result = new(true)
	return state.Changed()
}
