package jobsapi

import (
	"context"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
)

// Job is a job without its results.
type Job struct {
	JID        string    `json:"jid"`
	Master     string    `json:"master"`
	Function   string    `json:"function" doc:"A runner's or wheel's starts with its client, as in Salt."`
	Target     string    `json:"target"`
	TargetType *string   `json:"target_type"`
	User       *string   `json:"user"`
	StartTime  *string   `json:"start_time" doc:"UTC, as Salt writes it."`
	StartedAt  time.Time `json:"started_at"`
	Status     string    `json:"status" enum:"running,complete" doc:"Complete does not mean succeeded: see outcome."`
	Outcome    string    `json:"outcome" enum:"running,failed,unknown,succeeded,untracked"`
	Origin     string    `json:"origin" enum:"run,salt,routine"`
	DryRun     bool      `json:"dry_run"`
}

// JobFreshness says how current the history is.
type JobFreshness struct {
	LastPolledAt *time.Time `json:"last_polled_at"`
	ActiveKnown  bool       `json:"active_known" doc:"The last catch-up poll of every master succeeded."`
}

// JobList is a window on the history.
type JobList struct {
	Total int   `json:"total" doc:"The number returned."`
	Jobs  []Job `json:"jobs"`
	JobFreshness
}

// JobFilter selects jobs.
type JobFilter struct {
	api.Master
	Limit    int       `query:"limit" minimum:"1" maximum:"500" default:"50"`
	Offset   int       `query:"offset" minimum:"0"`
	Live     bool      `query:"live" doc:"List the master's job cache first."`
	Search   string    `query:"q" doc:"Words to find in the function, user, jid or target, or a whole minion id."`
	Function string    `query:"function"`
	User     string    `query:"user"`
	Minion   string    `query:"minion" doc:"Only this minion's jobs, each with the outcome that it had there."`
	Outcome  string    `query:"outcome" enum:"running,failed,unknown,succeeded"`
	Origin   string    `query:"origin" enum:"run,salt,routine" doc:"The pollers' own calls are listed only for routine."`
	Since    time.Time `query:"since"`
}

// JobDetail is a job with its results.
type JobDetail struct {
	Job
	Arguments  []any           `json:"arguments"`
	Kwargs     map[string]any  `json:"kwargs"`
	Withheld   *string         `json:"withheld" doc:"Why arguments and kwargs are left empty."`
	Unreadable *string         `json:"unreadable" doc:"Why Saltern's last lookup of the master's record failed."`
	Minions    []string        `json:"minions"`
	Results    []JobResult     `json:"results" doc:"Failures first. A minion that has not returned has none."`
	Missing    []JobUnreturned `json:"missing" doc:"The minions that have not returned."`
}

// JobUnreturned is a minion that has given no result.
type JobUnreturned struct {
	Minion  string  `json:"minion"`
	Outcome string  `json:"outcome" enum:"running,failed,unknown,succeeded"`
	Message *string `json:"message"`
}

// JobResult is one minion's return. The minion of a runner or wheel job is empty.
type JobResult struct {
	JobUnreturned
	Success     *bool   `json:"success" doc:"False for any failure, even one that Salt called a success."`
	Retcode     *int64  `json:"retcode"`
	ReturnValue any     `json:"return_value"`
	Withheld    *string `json:"withheld" doc:"Why return_value is missing or incomplete."`
	Confirmed   bool    `json:"confirmed" doc:"The return is in the master's record, and not only in an event."`
}

// JobPath names one job.
type JobPath struct {
	JID string `path:"jid"`
	api.Master
}

// JobPage names a job and a window on its minions.
type JobPage struct {
	JobPath
	api.Paging
	Minion  string `query:"minion" doc:"Only this minion's result."`
	Search  string `query:"q" doc:"Only the results of minions whose id has this text."`
	Outcome string `query:"outcome" enum:"running,failed,unknown,succeeded"`
}

// JobCall is the call that a job made.
type JobCall struct {
	Master string `json:"master"`
	Text   string `json:"text" doc:"For the text of POST /api/run. Secrets in it are redacted."`
}

func (p JobPath) name() jobs.Name { return jobs.Name{Master: p.Master.Master, JID: p.JID} }

// JobActivity counts the jobs of the last hours.
type JobActivity struct {
	Hours   int       `json:"hours"`
	Buckets []JobHour `json:"buckets"`
	Total   int       `json:"total"`
	Running int       `json:"running"`
	JobFreshness
}

// JobHour is how many jobs started in one hour.
type JobHour struct {
	HourStart time.Time `json:"hour_start"`
	Count     int       `json:"count"`
}

// JobWindow is how far back activity reaches.
type JobWindow struct {
	Hours int `query:"hours" minimum:"1" maximum:"168" default:"24"`
}

// JobRetention says how long the history is kept.
type JobRetention struct {
	Days       int `json:"days" doc:"For a job, with each minion's status and state counts."`
	OutputDays int `json:"output_days" doc:"For what the minions returned."`
}

func (h Handlers) jobsRoutes(r *api.Router) {
	api.Add(r, api.Get("/api/jobs", "list-jobs", "List jobs"), h.listJobs)
	api.Add(r, api.Get("/api/jobs/activity", "job-activity", "Count jobs by the hour"), h.jobActivity)
	api.Add(r, api.Get("/api/jobs/{jid}", "get-job", "Get a job and its results").
		Described("If a result is missing, the master is first asked for late ones."), h.getJob)
	api.Add(r, api.Get("/api/jobs/{jid}/call", "get-job-call", "Get a job's call, to run it again"),
		func(ctx context.Context, actor permit.Actor, in *JobPath) (*api.Response[JobCall], error) {
			draft, err := h.Jobs.Again(ctx, actor, in.name())
			return api.Respond(JobCall{draft.Master, draft.Text}, err)
		})
	api.Add(r, api.Post("/api/jobs/{jid}/kill", "kill-job", "Kill a job; killing a package run can break the minion").Accepted(), h.killJob)
	api.Add(r, api.Get("/api/settings/jobs", "get-job-retention", "Get the retention of jobs"), h.getJobRetention)
	api.Add(r, api.Put("/api/settings/jobs", "set-job-retention", "Set the retention of jobs"), h.setJobRetention)
	api.Add(r, api.Get("/api/job-counts", "count-jobs", "Count jobs by outcome"), h.countJobs)
}

func (h Handlers) countJobs(ctx context.Context, actor permit.Actor, in *JobCountFilter) (*api.Response[JobCounts], error) {
	counts, err := h.Jobs.Count(ctx, actor, jobs.Query{Name: jobs.Name{Master: in.Master.Master}, Search: in.Search, Since: in.Since})
	return api.Respond(JobCounts{counts.Total(), api.ByName(counts)}, err)
}

func jobOf(job jobs.Job) Job {
	status, function := "complete", job.Function
	if job.Status == jobs.Running {
		status = "running"
	}
	if job.Client != callformat.Local {
		function = string(job.Client) + "." + function
	}
	return Job{JID: job.JID, Master: job.Master, Function: function, Target: job.Target, TargetType: api.Optional(job.TargetType), User: api.Optional(job.User),
		StartTime: new(job.Started.UTC().Format("2006, Jan 02 15:04:05.000000")), StartedAt: job.Started.UTC(),
		Status: status, Outcome: string(job.Status), Origin: string(job.Origin), DryRun: job.DryRun}
}

func (h Handlers) jobFreshness(ctx context.Context) (JobFreshness, error) {
	freshness, err := h.Jobs.Freshness(ctx)
	return JobFreshness{api.UTC(freshness.LastPolled), freshness.Current}, err
}

func (h Handlers) listJobs(ctx context.Context, actor permit.Actor, in *JobFilter) (*api.Response[JobList], error) {
	if in.Live {
		if err := h.Jobs.CatchUp(ctx, actor); err != nil {
			return nil, err
		}
	}
	found, err := h.Jobs.List(ctx, actor, jobs.Query{Name: jobs.Name{Master: in.Master.Master}, Search: in.Search, Function: in.Function,
		User: in.User, Minion: in.Minion, Status: jobs.Status(in.Outcome), Origin: jobs.Origin(in.Origin), Since: in.Since,
		Page: postgres.Page{Limit: in.Limit, Offset: in.Offset}})
	if err != nil {
		return nil, err
	}
	freshness, err := h.jobFreshness(ctx)
	return api.Respond(JobList{len(found), slicex.Map(found, jobOf), freshness}, err)
}

func (h Handlers) jobActivity(ctx context.Context, actor permit.Actor, in *JobWindow) (*api.Response[JobActivity], error) {
	hours, err := h.Jobs.Activity(ctx, actor, in.Hours)
	if err != nil {
		return nil, err
	}
	counts, err := h.Jobs.Count(ctx, actor, jobs.Query{Since: hours[0].Start})
	if err != nil {
		return nil, err
	}
	activity := JobActivity{Hours: in.Hours, Running: counts[jobs.Running]}
	for _, hour := range hours {
		activity.Buckets = append(activity.Buckets, JobHour{hour.Start, hour.Count})
		activity.Total += hour.Count
	}
	activity.JobFreshness, err = h.jobFreshness(ctx)
	return api.Respond(activity, err)
}

func (h Handlers) getJob(ctx context.Context, actor permit.Actor, in *JobPage) (*api.Response[JobDetail], error) {
	job, err := h.Jobs.Refresh(ctx, actor, in.name())
	if err != nil {
		return nil, err
	}
	results, _, err := h.Jobs.Results(ctx, actor, job, jobs.ResultQuery{Minion: in.Minion, Search: in.Search, Status: jobs.Status(in.Outcome), Page: in.Page()})
	if err != nil {
		return nil, err
	}
	minions, err := h.Jobs.Minions(ctx, actor, job)
	detail := JobDetail{jobOf(job), api.OrEmpty(job.Args), api.OrEmptyMap(job.Kwargs), api.Optional(job.Withheld), api.Optional(job.Unreadable),
		api.OrEmpty(minions), []JobResult{}, []JobUnreturned{}}
	for _, result := range results {
		part := JobUnreturned{result.Minion, string(result.Status), api.Optional(result.Message)}
		if result.Returned == nil {
			detail.Missing = append(detail.Missing, part)
			continue
		}
		success := map[jobs.Status]*bool{jobs.Succeeded: new(true), jobs.Failed: new(false)}[result.Status]
		detail.Results = append(detail.Results, JobResult{part, success, result.Retcode, result.Value, api.Optional(result.Withheld), result.Confirmed})
	}
	return api.Respond(detail, err)
}

func (h Handlers) killJob(ctx context.Context, actor permit.Actor, in *JobPath) (*api.None, error) {
	_, err := h.Jobs.Kill(ctx, actor, in.name())
	return nil, err
}

func (h Handlers) getJobRetention(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Revised[JobRetention], error) {
	retention, err := h.Jobs.Retention(ctx, actor)
	return api.RespondRevised(JobRetention(retention), retention.Fields(), err)
}

func (h Handlers) setJobRetention(ctx context.Context, actor permit.Actor, in *struct{ Body JobRetention }) (*api.Revised[JobRetention], error) {
	return api.RespondRevised(in.Body, jobs.Retention(in.Body).Fields(), h.Jobs.SetRetention(ctx, actor, jobs.Retention(in.Body)))
}

// JobCounts are the figures on the cards of the Jobs page.
type JobCounts struct {
	Total     int            `json:"total"`
	ByOutcome map[string]int `json:"by_outcome" doc:"One that is absent is 0."`
}

// JobCountFilter selects the jobs to count.
type JobCountFilter struct {
	api.Master
	Search string    `query:"q" doc:"A search, as for the list of jobs."`
	Since  time.Time `query:"since"`
}
