package api

import (
	"context"
	"net/http"
	"time"

	"github.com/saltern/saltern/internal/callformat"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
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
	Master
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
	Master
}

// JobPage names a job and a window on its minions.
type JobPage struct {
	JobPath
	Paging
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

func (a *API) registerJobs() {
	add(a, route{method: http.MethodGet, path: "/api/jobs", id: "list-jobs", summary: "List jobs"}, a.listJobs)
	add(a, route{method: http.MethodGet, path: "/api/jobs/activity", id: "job-activity", summary: "Count jobs by the hour"}, a.jobActivity)
	add(a, route{method: http.MethodGet, path: "/api/jobs/{jid}", id: "get-job", summary: "Get a job and its results",
		description: "If a result is missing, the master is first asked for late ones."}, a.getJob)
	add(a, route{method: http.MethodGet, path: "/api/jobs/{jid}/call", id: "get-job-call", summary: "Get a job's call, to run it again"},
		func(ctx context.Context, actor permit.Actor, in *JobPath) (*response[JobCall], error) {
			draft, err := a.console.Jobs.Again(ctx, actor, in.name())
			return respond(JobCall{draft.Master, draft.Text}, err)
		})
	add(a, route{method: http.MethodPost, path: "/api/jobs/{jid}/kill", id: "kill-job", status: http.StatusAccepted,
		summary: "Kill a job; killing a package run can break the minion"}, a.killJob)
	add(a, route{method: http.MethodGet, path: "/api/settings/jobs", id: "get-job-retention", summary: "Get the retention of jobs"}, a.getJobRetention)
	add(a, route{method: http.MethodPut, path: "/api/settings/jobs", id: "set-job-retention", summary: "Set the retention of jobs"}, a.setJobRetention)
}

func jobOf(job jobs.Job) Job {
	status, function := "complete", job.Function
	if job.Status == jobs.Running {
		status = "running"
	}
	if job.Client != callformat.Local {
		function = string(job.Client) + "." + function
	}
	return Job{JID: job.JID, Master: job.Master, Function: function, Target: job.Target, TargetType: optional(job.TargetType), User: optional(job.User),
		StartTime: new(job.Started.UTC().Format("2006, Jan 02 15:04:05.000000")), StartedAt: job.Started.UTC(),
		Status: status, Outcome: string(job.Status), Origin: string(job.Origin), DryRun: job.DryRun}
}

func (a *API) jobFreshness(ctx context.Context) (JobFreshness, error) {
	freshness, err := a.console.Jobs.Freshness(ctx)
	return JobFreshness{utc(freshness.LastPolled), freshness.Current}, err
}

func (a *API) listJobs(ctx context.Context, actor permit.Actor, in *JobFilter) (*response[JobList], error) {
	if in.Live {
		if err := a.console.Jobs.CatchUp(ctx, actor); err != nil {
			return nil, err
		}
	}
	found, err := a.console.Jobs.List(ctx, actor, jobs.Query{Name: jobs.Name{Master: in.Master.Master}, Search: in.Search, Function: in.Function,
		User: in.User, Minion: in.Minion, Status: jobs.Status(in.Outcome), Origin: jobs.Origin(in.Origin), Since: in.Since,
		Page: postgres.Page{Limit: in.Limit, Offset: in.Offset}})
	if err != nil {
		return nil, err
	}
	freshness, err := a.jobFreshness(ctx)
	return respond(JobList{len(found), slicex.Map(found, jobOf), freshness}, err)
}

func (a *API) jobActivity(ctx context.Context, actor permit.Actor, in *JobWindow) (*response[JobActivity], error) {
	hours, err := a.console.Jobs.Activity(ctx, actor, in.Hours)
	if err != nil {
		return nil, err
	}
	counts, err := a.console.Jobs.Count(ctx, actor, jobs.Query{Since: hours[0].Start})
	if err != nil {
		return nil, err
	}
	activity := JobActivity{Hours: in.Hours, Running: counts[jobs.Running]}
	for _, hour := range hours {
		activity.Buckets = append(activity.Buckets, JobHour{hour.Start, hour.Count})
		activity.Total += hour.Count
	}
	activity.JobFreshness, err = a.jobFreshness(ctx)
	return respond(activity, err)
}

func (a *API) getJob(ctx context.Context, actor permit.Actor, in *JobPage) (*response[JobDetail], error) {
	job, err := a.console.Jobs.Refresh(ctx, actor, in.name())
	if err != nil {
		return nil, err
	}
	results, _, err := a.console.Jobs.Results(ctx, actor, job, jobs.ResultQuery{Minion: in.Minion, Search: in.Search, Status: jobs.Status(in.Outcome), Page: in.page()})
	if err != nil {
		return nil, err
	}
	minions, err := a.console.Jobs.Minions(ctx, actor, job)
	detail := JobDetail{jobOf(job), orEmpty(job.Args), orEmptyMap(job.Kwargs), optional(job.Withheld), optional(job.Unreadable),
		orEmpty(minions), []JobResult{}, []JobUnreturned{}}
	for _, result := range results {
		part := JobUnreturned{result.Minion, string(result.Status), optional(result.Message)}
		if result.Returned == nil {
			detail.Missing = append(detail.Missing, part)
			continue
		}
		success := map[jobs.Status]*bool{jobs.Succeeded: new(true), jobs.Failed: new(false)}[result.Status]
		detail.Results = append(detail.Results, JobResult{part, success, result.Retcode, result.Value, optional(result.Withheld), result.Confirmed})
	}
	return respond(detail, err)
}

func (a *API) killJob(ctx context.Context, actor permit.Actor, in *JobPath) (*none, error) {
	_, err := a.console.Jobs.Kill(ctx, actor, in.name())
	return nil, err
}

func (a *API) getJobRetention(ctx context.Context, actor permit.Actor, _ *none) (*revised[JobRetention], error) {
	retention, err := a.console.Jobs.Retention(ctx, actor)
	return respondRevised(JobRetention(retention), retention.Fields(), err)
}

func (a *API) setJobRetention(ctx context.Context, actor permit.Actor, in *struct{ Body JobRetention }) (*revised[JobRetention], error) {
	return respondRevised(in.Body, jobs.Retention(in.Body).Fields(), a.console.Jobs.SetRetention(ctx, actor, jobs.Retention(in.Body)))
}
