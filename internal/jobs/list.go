package jobs

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Query selects jobs. Zero fields select every job but the routine ones.
type Query struct {
	Name
	// Search is words to find in the function, user, jid or target, or a whole minion id.
	Search                 string
	Function, User, Minion string
	Status                 Status
	Origin                 Origin
	// WithRoutine adds the pollers' own calls.
	WithRoutine bool
	Since       time.Time
	Page        postgres.Page
}

func scopeOf(actor permit.Actor) []string { return actor.Scope(permit.ViewJob, permit.ViewMinion) }

// selection is a query on "jobs j" for one user.
type selection struct {
	postgres.Filter
	// visible selects from the rows of job_minions r that belong to j and that the user may view, and rows from those that count.
	visible, rows string
}

func (s *Service) selection(ctx context.Context, actor permit.Actor, q Query) (*selection, error) {
	if err := actor.Require(permit.ViewJob); err != nil {
		return nil, err
	}
	masters, err := s.masters.Select(q.Master)
	if err != nil {
		return nil, err
	}
	if q.Minion, err = s.fleet.Spell(ctx, actor, q.Minion); err != nil {
		return nil, err
	}
	f := &selection{rows: " FROM job_minions r WHERE r.job_ref = j.ref"}
	f.Add("j.master = ANY(" + f.Param(masters) + ")")
	searched := "concat_ws(' ', j.fun, j.username, j.jid, j.target)"
	if scope := scopeOf(actor); len(scope) > 0 {
		f.rows += " AND r.minion <> '' AND r.minion ~ ALL(" + f.Param(scope) + "::text[])"
		f.Add("EXISTS (SELECT" + f.rows + ")")
		// Searching the target would tell which hidden ids it holds.
		searched = "concat_ws(' ', j.fun, j.username, j.jid)"
	}
	f.visible = f.rows
	if q.Minion != "" {
		f.rows += " AND r.minion = " + f.Param(postgres.Text(q.Minion))
		f.Add(f.has("true"))
	}
	for word := range strings.FieldsSeq(postgres.Text(q.Search)) {
		f.Add(searched + " ILIKE " + f.Param(postgres.Contains(word)) + " OR " + f.has("r.minion = "+f.Param(word)))
	}
	f.Equal("j.jid", q.JID)
	f.Equal("j.fun", q.Function)
	f.Equal("j.username", q.User)
	f.Equal("j.origin", string(q.Origin))
	f.Equal(f.status(), string(q.Status))
	if !q.WithRoutine && q.Origin != Routine {
		f.Add("j.origin <> 'routine'")
	}
	if !q.Since.IsZero() {
		f.Add("j.started_at >= " + f.Param(q.Since))
	}
	return f, nil
}

func (f *selection) has(condition string) string {
	return "EXISTS (SELECT" + f.rows + " AND " + condition + ")"
}

func (f *selection) status() string {
	return "CASE WHEN j.origin = 'routine' THEN 'untracked'" +
		" WHEN " + f.has("r.status = 'running'") + " THEN 'running'" +
		" WHEN " + f.has("r.status = 'failed'") + " THEN 'failed'" +
		" WHEN " + f.has("r.status = 'unknown'") + " OR NOT " + f.has("true") + " THEN 'unknown' ELSE 'succeeded' END"
}

// List returns the matching jobs, newest first. A user who is limited to some minions
// gets the jobs that reached one of those, each as if it had been sent to them alone.
func (s *Service) List(ctx context.Context, actor permit.Actor, query Query) ([]Job, error) {
	f, err := s.selection(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	target := "j.target, j.target_type"
	if len(scopeOf(actor)) > 0 {
		target = "(SELECT string_agg(r.minion, ',' ORDER BY r.minion COLLATE natural_order)" + f.visible + "), 'list'"
	}
	// A job's arguments are no secret from someone who may see into any of its minions.
	revealed := "true"
	if scope := actor.Scope(permit.RevealOutput); len(scope) > 0 {
		revealed = "EXISTS (SELECT" + f.visible + " AND r.minion <> '' AND r.minion ~ ALL(" + f.Param(scope) + "::text[]))"
	}
	const order = " ORDER BY j.started_at DESC, j.ref DESC"
	rows, _ := s.db.Query(ctx, `
		SELECT j.ref, j.master, j.jid, j.origin, j.client, j.fun, `+target+`, j.args, j.kwargs, j.username, j.dry_run, j.confidential, j.started_at, `+f.status()+`,
		       j.look_error, coalesce(j.sender = `+f.Param(actor.UserID)+`, false), `+revealed+`,
		       (SELECT coalesce(jsonb_object_agg(status, count), '{}') FROM (SELECT r.status, count(*)`+f.rows+` GROUP BY 1) tally)
		FROM (SELECT * FROM jobs j`+f.Where()+order+query.Page.SQL()+") j"+order, f.Args...)
	jobs, err := pgx.CollectRows(rows, s.scanJob)
	if err != nil {
		return nil, fmt.Errorf("list jobs: %w", err)
	}
	var only int64
	if len(jobs) == 1 {
		only = jobs[0].ref
	}
	hidden, err := s.hiddenFrom(ctx, actor, only)
	for i := range jobs {
		args, _ := hidden.value(jobs[i].Args).([]any)
		kwargs, _ := hidden.value(jobs[i].Kwargs).(map[string]any)
		jobs[i].lacksIDs = len(jobs[i].Args) > 0 && !reflect.DeepEqual(args, jobs[i].Args) ||
			len(jobs[i].Kwargs) > 0 && !reflect.DeepEqual(kwargs, jobs[i].Kwargs)
		jobs[i].Args, jobs[i].Kwargs = args, kwargs
	}
	return jobs, err
}

func (s *Service) scanJob(row pgx.CollectableRow) (job Job, err error) {
	var args, kwargs string
	var revealed bool
	err = row.Scan(&job.ref, &job.Master, &job.JID, &job.Origin, &job.Client, &job.Function, &job.Target, &job.TargetType,
		&args, &kwargs, &job.User, &job.DryRun, &job.confidential, &job.Started, &job.Status, &job.Unreadable, &job.sent, &revealed, &job.Counts)
	job.Args, job.Kwargs = decode[[]any](args), decode[map[string]any](kwargs)
	job.Target = postgres.Clip(job.Target, maxTextBytes)
	if err == nil {
		job.withholdArguments(s.masters[job.Master].Config(), revealed)
	}
	return job, err
}

// Count counts the jobs that match everything in the query but its Status.
func (s *Service) Count(ctx context.Context, actor permit.Actor, query Query) (Counts, error) {
	query.Status = ""
	f, err := s.selection(ctx, actor, query)
	if err != nil {
		return nil, err
	}
	var counts Counts
	if err := s.db.QueryRow(ctx, "SELECT coalesce(jsonb_object_agg(status, count), '{}') FROM (SELECT "+f.status()+
		" AS status, count(*) FROM jobs j"+f.Where()+" GROUP BY 1) tally", f.Args...).Scan(&counts); err != nil {
		return nil, fmt.Errorf("count jobs: %w", err)
	}
	return counts, nil
}

// Get returns one job. One that reached none of the actor's minions is not found.
func (s *Service) Get(ctx context.Context, actor permit.Actor, name Name) (Job, error) {
	found, err := s.List(ctx, actor, Query{Name: name, WithRoutine: true, Page: postgres.Page{Limit: 2}})
	found = slices.DeleteFunc(found, func(job Job) bool { return job.JID != name.JID })
	switch {
	case err != nil:
		return Job{}, err
	case len(found) == 0:
		return Job{}, fault.New(fault.NotFound, "not_found", "Job not found")
	case len(found) > 1:
		return Job{}, fault.New(fault.Conflict, "ambiguous_job", "Several masters know this job. Say which with ?master=.")
	}
	return found[0], nil
}

// Hour is how many jobs started in one hour.
type Hour struct {
	Start time.Time
	Count int
}

// Activity counts the jobs of each of the last hours, oldest first and ending with the present one.
func (s *Service) Activity(ctx context.Context, actor permit.Actor, hours int) ([]Hour, error) {
	first := s.now().UTC().Truncate(time.Hour).Add(-time.Duration(hours-1) * time.Hour)
	f, err := s.selection(ctx, actor, Query{Since: first})
	if err != nil {
		return nil, err
	}
	activity := make([]Hour, hours)
	for i := range activity {
		activity[i].Start = first.Add(time.Duration(i) * time.Hour)
	}
	var hour Hour
	rows, _ := s.db.Query(ctx, "SELECT date_trunc('hour', j.started_at, 'UTC'), count(*) FROM jobs j"+f.Where()+" GROUP BY 1", f.Args...)
	if _, err := pgx.ForEachRow(rows, []any{&hour.Start, &hour.Count}, func() error {
		activity[min(int(hour.Start.Sub(first)/time.Hour), hours-1)].Count += hour.Count
		return nil
	}); err != nil {
		return nil, fmt.Errorf("count jobs by the hour: %w", err)
	}
	return activity, nil
}
