package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/background"
	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

const (
	quickLook   = time.Second
	slowLook    = 10 * time.Second
	firstProbe  = 30 * time.Second
	longestRest = 5 * time.Minute
	// cacheLag is how long after its event a return may still be missing from the master's record.
	cacheLag     = 5 * time.Second
	lookTimeout  = time.Minute
	followAtOnce = 4

	noResult = "No result has arrived, and the job is not known to be running. It may or may not have run."
)

func storeDueTimes(ctx context.Context, tx pgx.Tx, before, job store.Job) error {
	if before == job {
		return nil
	}
	err := store.New(tx).Plan(ctx, store.PlanParams{Ref: job.Ref, AuditID: job.AuditID,
		LookedAt: job.LookedAt, LookAt: job.LookAt, ProbedAt: job.ProbedAt, ProbeAt: job.ProbeAt, LookError: job.LookError})
	if err == nil && before.LookAt == nil && job.LookAt != nil {
		err = schedule.Wake(ctx, tx, taskLook, job.Master)
	}
	if err == nil && before.ProbeAt == nil && job.ProbeAt != nil {
		err = schedule.Wake(ctx, tx, taskProbe, job.Master)
	}
	return err
}

func (s *Service) lookAtDue(ctx context.Context, master string) (time.Duration, error) {
	next, err := store.New(s.db).NextLooks(ctx, store.NextLooksParams{Master: master, Now: s.now()})
	if err != nil {
		return 0, fmt.Errorf("list the jobs to look up: %w", err)
	}
	return s.followDue(ctx, next, func(job store.Job) *time.Time { return job.LookAt }, s.look)
}

// probeDue is apart from lookAtDue because one silent minion holds a probe up.
func (s *Service) probeDue(ctx context.Context, master string) (time.Duration, error) {
	next, err := store.New(s.db).NextProbes(ctx, master)
	if err != nil {
		return 0, fmt.Errorf("list the jobs to probe: %w", err)
	}
	return s.followDue(ctx, next, func(job store.Job) *time.Time { return job.ProbeAt }, s.probe)
}

func (s *Service) followDue(ctx context.Context, next []store.Job, due func(store.Job) *time.Time, follow func(context.Context, store.Job) error) (time.Duration, error) {
	if len(next) == 0 {
		return schedule.Done, nil
	}
	var group background.Group
	group.SetLimit(followAtOnce)
	rest := 2 * time.Second
	for _, job := range next {
		wait := due(job).Sub(s.now())
		if rest = min(rest, max(wait, 0)); wait <= 0 {
			group.Go(func() error { return follow(ctx, job) })
		}
	}
	return rest, group.Wait()
}

// hasOwnJID is false for our runner and wheel calls, which the master files under a jid of its choosing.
func hasOwnJID(job store.Job) bool {
	return job.Origin != string(FromRun) || job.Client == string(callformat.Local)
}

func (s *Service) follow(job store.Job) *salt.Follower {
	follower := s.masters[job.Master].Read().Follow(job.Jid)
	follower.LookupTimeout = lookTimeout
	return follower
}

func (s *Service) look(ctx context.Context, stored store.Job) error {
	asked, follower := s.now(), s.follow(stored)
	follower.LookUp(ctx)
	return s.storeLookup(ctx, stored.Ref, follower, asked)
}

// storeLookup adds the master's record to a job. A failed or empty lookup takes nothing away.
func (s *Service) storeLookup(ctx context.Context, ref int64, follower *salt.Follower, asked time.Time) error {
	return s.change(ctx, ref, func(tx pgx.Tx, job *store.Job) error {
		if follower.Err == nil {
			if err := s.storeRecord(ctx, tx, job, follower.Job, asked); err != nil {
				return err
			}
		}
		if follower.Err == nil || errors.Is(follower.Err, salt.ErrUnknownJob) {
			job.LookedAt, job.LookError = &asked, ""
		} else {
			job.LookError = postgres.Clip(follower.Err.Error(), maxTextBytes)
		}
		return s.advance(ctx, tx, job, asked)
	})
}

func (s *Service) storeRecord(ctx context.Context, tx pgx.Tx, job *store.Job, record salt.Job, asked time.Time) error {
	queries := store.New(tx)
	if job.Origin == string(FromSalt) && job.LookedAt == nil && namesFunction(record) {
		if err := s.describe(ctx, tx, job.Ref, record); err != nil {
			return err
		}
		described, err := queries.LockJob(ctx, job.Ref)
		if err != nil {
			return err
		}
		job.Fun, job.Confidential = described.Fun, described.Confidential
	}
	expected, returns := record.Minions, maps.Clone(record.Returns)
	if job.Client != string(callformat.Local) {
		expected, returns = []string{theMaster}, masterReturn(record)
	}
	if err := expect(ctx, tx, job.Ref, expected); err != nil || len(returns) == 0 {
		return err
	}
	confirmed, err := queries.ConfirmedMinions(ctx, job.Ref)
	if err != nil {
		return err
	}
	for _, id := range confirmed {
		delete(returns, id)
	}
	redactor := callOf(record).Redactor()
	for id, ret := range returns {
		if err := s.recordReturn(ctx, tx, job, redactor, id, ret, true); err != nil {
			return err
		}
	}
	return queries.DoubtUnconfirmed(ctx, store.DoubtUnconfirmedParams{JobRef: job.Ref, Before: asked.Add(-cacheLag),
		Message: "An event reported this result, but the master's record of the job lacks it."})
}

// masterReturn takes a runner's or wheel's value out of the envelope that the cache keeps it in.
func masterReturn(record salt.Job) map[string]salt.Return {
	for _, ret := range record.Returns {
		var envelope struct {
			Return  json.RawMessage
			Success *bool
		}
		if json.Unmarshal(ret.Value, &envelope) == nil && envelope.Return != nil && envelope.Success != nil {
			ret.Value, ret.Success = envelope.Return, envelope.Success
		}
		return map[string]salt.Return{theMaster: ret}
	}
	return nil
}

// advance plans a job's next lookup and probe, or closes it and finishes its audit entry.
func (s *Service) advance(ctx context.Context, tx pgx.Tx, job *store.Job, asked time.Time) error {
	tally, err := store.New(tx).Tally(ctx, store.TallyParams{JobRef: job.Ref, Since: asked.Add(-cacheLag)})
	if err != nil {
		return err
	}
	now, open := s.now(), tally.Running > 0 || tally.JustHeard > 0
	job.LookAt = nil
	if open && hasOwnJID(*job) {
		least := slowLook
		if job.Origin == string(FromRun) {
			least = quickLook
		}
		job.LookAt = new(now.Add(salt.Backoff{Least: least, Most: longestRest, Divisor: 5}.After(now.Sub(job.StartedAt))))
	}
	if tally.Running > 0 {
		job.ProbeAt = cmp.Or(job.ProbeAt, new(job.StartedAt.Add(firstProbe)))
		return nil
	}
	job.ProbeAt = nil
	if open {
		return nil
	}
	outcome := audit.Outcome{Result: audit.Succeeded, Code: http.StatusAccepted,
		Message: fmt.Sprintf("%d succeeded, %d failed, %d unknown.", tally.Succeeded, tally.Failed, tally.Unknown)}
	switch {
	case tally.Failed > 0:
		outcome.Result = audit.Failed
	case tally.Unknown > 0 || tally.Succeeded == 0:
		outcome.Result = audit.Unknown
	}
	return s.finishIntent(ctx, tx, job, outcome)
}

func (s *Service) finishIntent(ctx context.Context, tx pgx.Tx, job *store.Job, outcome audit.Outcome) error {
	intent := job.AuditID
	if intent == nil {
		return nil
	}
	job.AuditID = nil
	return s.audit.Finish(ctx, tx, *intent, outcome)
}

// probe asks the minions that have not returned whether they are still at work.
func (s *Service) probe(ctx context.Context, stored store.Job) error {
	rows, err := store.New(s.db).Unreturned(ctx, store.UnreturnedParams{Master: stored.Master, JobRef: stored.Ref})
	if err != nil {
		return fmt.Errorf("list the minions that have not returned: %w", err)
	}
	var online, offline []string
	for _, row := range rows {
		if row.Offline {
			offline = append(offline, row.Minion)
		} else {
			online = append(online, row.Minion)
		}
	}
	asked, follower := s.now(), s.follow(stored)
	// Nobody can be asked about a runner or wheel job.
	heard := stored.Client == string(callformat.Local) && follower.Probe(ctx, online, offline...) == nil
	unheardFor := s.now().Sub(*cmp.Or(stored.ProbedAt, &stored.StartedAt))
	if !heard && unheardFor >= salt.Patience && hasOwnJID(stored) {
		follower.LookUp(ctx)
	}
	if follower.LookedUp {
		if err := s.storeLookup(ctx, stored.Ref, follower, asked); err != nil {
			return err
		}
	}
	working := slicex.Filter(online, func(id string) bool { return follower.Activity(id) == salt.Working })
	lost := slicex.Filter(append(online, offline...), func(id string) bool { return follower.Lost(id, unheardFor) })
	return s.change(ctx, stored.Ref, func(tx pgx.Tx, job *store.Job) error {
		if err := errors.Join(mark(ctx, tx, job.Ref, working, Running, ""), mark(ctx, tx, job.Ref, lost, Unknown, noResult)); err != nil {
			return err
		}
		now := s.now()
		if heard {
			job.ProbedAt = &now
		}
		job.ProbeAt = new(now.Add(salt.Backoff{Least: firstProbe, Most: longestRest, Divisor: 10}.After(now.Sub(job.StartedAt))))
		return s.advance(ctx, tx, job, now)
	})
}

// mark sets the status of those of minions that have not returned.
func mark(ctx context.Context, tx pgx.Tx, ref int64, minions []string, status Status, message string) error {
	return store.New(tx).MarkUnreturned(ctx, store.MarkUnreturnedParams{JobRef: ref, Minions: minions, Status: string(status), Message: message})
}
