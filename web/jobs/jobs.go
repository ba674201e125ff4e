package jobsweb

import (
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	jobsview "github.com/saltern/saltern/templ/jobs"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) listJobs(r *page.Request) (err error) {
	ctx, list := r.Context(), r.List()
	query := jobs.Query{Name: jobs.Name{Master: list.Get("master")}, Search: list.Get("q"), Function: list.Get("function"), User: list.Get("user"),
		Minion: list.Get("minion"), Status: jobs.Status(list.Get("status")), Origin: jobs.Origin(list.Get("origin"))}
	if hours, err := strconv.ParseUint(list.Get("hours"), 10, 16); err == nil {
		query.Since = r.Now().Add(-time.Duration(hours) * time.Hour)
	}
	view := jobsview.JobList{List: list, Masters: r.Masters()}
	if view.Counts, err = h.Jobs.Count(ctx, r.Actor, query); err != nil {
		return err
	}
	if view.List.Total = view.Counts.Total(); query.Status != "" {
		view.List.Total = view.Counts[query.Status]
	}
	query.Page = view.List.Page()
	if view.Jobs, err = h.Jobs.List(ctx, r.Actor, query); err != nil {
		return err
	}
	return r.Show("Jobs", jobsview.Jobs(view), jobs.Topic)
}

func jobName(r *page.Request) jobs.Name {
	return jobs.Name{Master: r.Form.Get("master"), JID: r.Param("jid")}
}

func jobPath(r *page.Request, name jobs.Name) string {
	return jobsview.Path(name, len(r.Masters()) > 1, "")
}

func (h Handlers) showJob(r *page.Request) (err error) {
	view := jobsview.JobDetail{List: r.List()}
	if view.Job, err = h.Jobs.Get(r.Context(), r.Actor, jobName(r)); err != nil {
		return err
	}
	view.List.Path = jobsview.Path(view.Job.Name, false, "")
	query := jobs.ResultQuery{Minion: r.Form.Get("minion"), Search: r.Form.Get("q"), Status: jobs.Status(r.Form.Get("status"))}
	if err := page.Load(&view.List, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		view.Results, total, err = h.Jobs.Results(r.Context(), r.Actor, view.Job, query)
		return total, err
	}); err != nil {
		return err
	}
	return r.Show(view.Job.Function, jobsview.Job(view), jobs.Topic)
}

func (h Handlers) refreshJob(r *page.Request) error {
	_, err := h.Jobs.Refresh(r.Context(), r.Actor, jobName(r))
	return r.Back(jobPath(r, jobName(r)), "Looked for late results.", err)
}

func (h Handlers) askToKillJob(r *page.Request) error {
	job, minions, err := h.Jobs.Killable(r.Context(), r.Actor, jobName(r))
	if fault.From(err).Code == "not_running" && !page.IsLiveUpdate(r.Request) {
		r.Flash(ui.Info, fault.From(err).Message)
		return r.Redirect(jobPath(r, job.Name))
	}
	if err != nil && fault.From(err).Code != "not_running" {
		return err
	}
	return r.Show("Kill a job", jobsview.KillJob(job, minions), jobs.Topic)
}

func (h Handlers) killJob(r *page.Request) error {
	message, err := h.Jobs.Kill(r.Context(), r.Actor, jobName(r))
	return r.Back(jobPath(r, jobName(r)), message, err)
}

func (h Handlers) showJobSettings(r *page.Request) error {
	retention, err := h.Jobs.Retention(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Job settings", jobsview.JobSettings(retention, strconv.Itoa(retention.Days), strconv.Itoa(retention.OutputDays)))
}

func (h Handlers) saveJobSettings(r *page.Request) error {
	days, outputDays := r.PostForm.Get("days"), r.PostForm.Get("output_days")
	var retention jobs.Retention
	// Anything but a number is refused as out of range.
	retention.Days, _ = strconv.Atoi(strings.TrimSpace(days))
	retention.OutputDays, _ = strconv.Atoi(strings.TrimSpace(outputDays))
	err := h.Jobs.SetRetention(r.Context(), r.Actor, retention)
	return r.Answer("/settings/jobs", "Saved.", err, func() (page.Page, error) {
		p := page.Page{Title: "Job settings", Content: jobsview.JobSettings(retention, days, outputDays), URL: "/settings/jobs", Toast: true}
		return p, r.Actor.Require(permit.EditSettings)
	})
}
