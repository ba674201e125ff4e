package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/fleet"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/salt"
)

const refreshTimeout = 10 * time.Second

// Result is one minion's part in a job. Minion is empty for a runner or wheel job.
type Result struct {
	Minion  string
	Status  Status
	Message string
	// Returned is nil until a return has arrived. Confirmed means that the master's record has it too.
	Returned  *time.Time
	Confirmed bool
	Success   *bool
	Retcode   *int64
	// Value is decoded JSON. Where it is missing or incomplete, Withheld says why.
	Value    any
	Withheld string
	StateCounts
}

// StateCounts sum up a state run. A state that a dry run would change is in neither Passed nor Failed.
type StateCounts struct {
	Passed, Failed, Changed, Total int
	Took                           time.Duration
}

// States returns the states of a state run: the failed ones, then those with changes, then the rest.
func (r Result) States() []salt.State {
	if r.Total == 0 {
		return nil
	}
	states := salt.DecodeStateRun(salt.Return{Value: json.RawMessage(encode(r.Value))}).Value.States
	rank := func(state salt.State) int { return slices.Index([]bool{state.Failed(), state.Changed(), true}, true) }
	slices.SortStableFunc(states, func(a, b salt.State) int { return rank(a) - rank(b) })
	return states
}

// ResultQuery selects among a job's minions.
type ResultQuery struct {
	// Minion is a whole id, and Search a part of one.
	Minion, Search string
	Status         Status
	Page           postgres.Page
}

// Results returns the actor's minions in a job that Get returned, failures first, and how many match.
func (s *Service) Results(ctx context.Context, actor permit.Actor, job Job, query ResultQuery) ([]Result, int, error) {
	f := resultFilter(actor, job, query)
	var total int
	if err := s.db.QueryRow(ctx, "SELECT count(*) FROM job_minions"+f.Where(), f.Args...).Scan(&total); err != nil {
		return nil, 0, fmt.Errorf("count a job's results: %w", err)
	}
	hidden, err := s.hiddenFrom(ctx, actor, job.ref)
	if err != nil {
		return nil, 0, err
	}
	rows, _ := s.db.Query(ctx, `
		SELECT minion, status, message, returned_at, confirmed, success, retcode, output, silent, pass_count, fail_count, change_count, total_count, duration_ms
		FROM job_minions`+f.Where()+" ORDER BY array_position('{failed,unknown,running}'::text[], status), minion COLLATE natural_order"+query.Page.SQL(), f.Args...)
	results, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r Result, err error) {
		var output string
		var silent bool
		var milliseconds int64
		err = row.Scan(&r.Minion, &r.Status, &r.Message, &r.Returned, &r.Confirmed, &r.Success, &r.Retcode, &output, &silent,
			&r.Passed, &r.Failed, &r.Changed, &r.Total, &milliseconds)
		r.Took = time.Duration(milliseconds) * time.Millisecond
		r.reveal(actor, job, output, silent)
		r.Value, r.Message = hidden.value(r.Value), hidden.text(r.Message)
		return r, err
	})
	if err != nil {
		return nil, 0, fmt.Errorf("list a job's results: %w", err)
	}
	return results, total, nil
}

func resultFilter(actor permit.Actor, job Job, query ResultQuery) *postgres.Filter {
	f := &postgres.Filter{}
	f.Add("job_ref = " + f.Param(job.ref))
	f.Scope("minion", scopeOf(actor))
	f.Equal("minion", query.Minion)
	if query.Search != "" {
		f.Add("minion ILIKE " + f.Param(postgres.Contains(query.Search)))
	}
	f.Equal("status", string(query.Status))
	return f
}

// Minions returns the ids of the actor's minions in a job that Get returned, narrowed to statuses if any are given.
func (s *Service) Minions(ctx context.Context, actor permit.Actor, job Job, statuses ...Status) ([]string, error) {
	f := resultFilter(actor, job, ResultQuery{})
	f.Add("minion <> ''")
	if len(statuses) > 0 {
		f.Add("status = ANY(" + f.Param(statuses) + "::text[])")
	}
	rows, _ := s.db.Query(ctx, "SELECT minion FROM job_minions"+f.Where()+" ORDER BY minion COLLATE natural_order", f.Args...)
	ids, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("list a job's minions: %w", err)
	}
	return ids, nil
}

// Refresh is Get after asking the master about a job that is not stored or lacks a return.
// A stored job is returned even if the master cannot be asked.
func (s *Service) Refresh(ctx context.Context, actor permit.Actor, name Name) (Job, error) {
	job, err := s.Get(ctx, actor, name)
	switch {
	case err == nil && (job.Origin == Routine || job.Status != Unknown && job.Counts[Running]+job.Counts[Unknown] == 0):
		return job, nil
	case err == nil:
		name = job.Name
	case !fault.Is(err, fault.NotFound):
		return job, err
	}
	masters, selectErr := s.masters.Select(name.Master)
	if selectErr != nil {
		return job, selectErr
	}
	for _, master := range masters {
		if fetchErr := s.fetch(ctx, Name{master, name.JID}); fault.Is(fetchErr, fault.Internal) || fetchErr != nil && err != nil {
			return job, fetchErr
		}
	}
	return s.Get(ctx, actor, name)
}

func (s *Service) fetch(ctx context.Context, name Name) error {
	asked, follower := s.now(), s.masters[name.Master].Read().Follow(name.JID)
	follower.LookupTimeout = refreshTimeout
	follower.LookUp(ctx)
	record, err := follower.Job, follower.Err
	switch {
	case errors.Is(err, salt.ErrUnknownJob) || salt.KindOf(err) == salt.Refused:
		return nil
	case err != nil:
		return fleet.SaltFault(err)
	case !namesFunction(record):
		return nil
	}
	stored, err := s.discover(ctx, s.db, name.Master, record)
	if err != nil || stored.Origin == string(Routine) || !hasOwnJID(stored) {
		return err
	}
	return s.storeLookup(ctx, stored.Ref, follower, asked)
}
