package jobs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/jobs/store"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
	"github.com/saltern/saltern/internal/schedule"
	"github.com/saltern/saltern/internal/slicex"
)

// OnEvent stores what an event says. The master's record, read later, overrules it.
func (s *Service) OnEvent(ctx context.Context, master string, event salt.Event) error {
	switch event.Kind {
	case salt.EventConnected:
		return schedule.Wake(ctx, s.db, taskAfterGap, master)
	case salt.EventJobNew:
		return s.onJobStart(ctx, master, event.Job)
	case salt.EventJobReturn:
		return s.onJobReturn(ctx, master, event)
	}
	return nil
}

func (s *Service) onJobStart(ctx context.Context, master string, told salt.Job) error {
	stored, err := s.discover(ctx, s.db, master, told)
	if err != nil {
		return fmt.Errorf("record a job: %w", err)
	}
	if stored.Origin != string(FromSalt) || stored.LookedAt != nil {
		return nil
	}
	return s.change(ctx, stored.Ref, func(tx pgx.Tx, job *store.Job) error {
		job.LookAt, job.ProbeAt = new(s.now().Add(slowLook)), new(s.now().Add(firstProbe))
		return expect(ctx, tx, job.Ref, told.Minions)
	})
}

func expect(ctx context.Context, tx pgx.Tx, ref int64, minions []string) error {
	ids := slicex.Map(minions, func(id string) string { return postgres.Clip(id, maxNameBytes) })
	return store.New(tx).Expect(ctx, store.ExpectParams{JobRef: ref, Minions: ids})
}

func (s *Service) onJobReturn(ctx context.Context, master string, event salt.Event) error {
	stored, wanted, err := s.jobOfReturn(ctx, master, event)
	if err != nil {
		return fmt.Errorf("find the job of a return: %w", err)
	}
	if !wanted {
		return nil
	}
	return s.change(ctx, stored.Ref, func(tx pgx.Tx, job *store.Job) error {
		// A minion's own scheduled runs would each cost the master a lookup.
		if job.TargetType != "" {
			job.LookAt = cmp.Or(job.LookAt, new(s.now().Add(slowLook)))
		}
		return s.recordReturn(ctx, tx, job, callOf(event.Job).Redactor(), event.Minion, event.Return, false)
	})
}

// jobOfReturn finds or makes the job that a return belongs to, unless the return is to be ignored.
func (s *Service) jobOfReturn(ctx context.Context, master string, event salt.Event) (job store.Job, wanted bool, err error) {
	queries, minion := store.New(s.db), postgres.Text(event.Minion)
	job, err = queries.FindJob(ctx, store.FindJobParams{Master: master, Jid: event.Job.JID})
	known := err == nil
	switch {
	case !known && !postgres.IsNoRows(err):
		return job, false, err
	case job.Origin == string(Routine):
		return job, false, nil
	case !known && isPollFunction(event.Job.Function, s.masters[master].Config()):
		// Only the catch-up poll can tell whether this is a poller's.
		return job, false, nil
	case job.TargetType != "":
		wanted, err = queries.Expected(ctx, store.ExpectedParams{JobRef: job.Ref, Minion: minion})
		return job, wanted, err
	}
	if wanted, err = queries.IsAccepted(ctx, store.IsAcceptedParams{Master: master, ID: minion}); err != nil || !wanted || known {
		return job, wanted, err
	}
	job, err = s.discover(ctx, s.db, master, event.Job)
	return job, job.Origin == string(FromSalt), err
}
