package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/jobs"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
)

func (s *Server) listJobs(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	ctx, list := r.Context(), listOf(r)
	query := jobs.Query{Name: jobs.Name{Master: list.Get("master")}, Search: list.Get("q"), Function: list.Get("function"), User: list.Get("user"),
		Minion: list.Get("minion"), Status: jobs.Status(list.Get("status")), Origin: jobs.Origin(list.Get("origin"))}
	if hours, err := strconv.ParseUint(list.Get("hours"), 10, 16); err == nil {
		query.Since = s.console.Now().Add(-time.Duration(hours) * time.Hour)
	}
	view := pages.JobList{List: list, Masters: s.console.Masters.Names()}
	if view.Counts, err = s.console.Jobs.Count(ctx, actor, query); err != nil {
		return err
	}
	if view.List.Total = view.Counts.Total(); query.Status != "" {
		view.List.Total = view.Counts[query.Status]
	}
	query.Page = view.List.Page()
	if view.Jobs, err = s.console.Jobs.List(ctx, actor, query); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Jobs", content: pages.Jobs(view), follows: []postgres.Topic{jobs.Topic}})
}

func jobName(r *http.Request) jobs.Name {
	return jobs.Name{Master: r.Form.Get("master"), JID: pathValue(r, "jid")}
}

func (s *Server) jobPath(name jobs.Name) string {
	return pages.JobPath(name, len(s.console.Masters) > 1, "")
}

func (s *Server) showJob(w http.ResponseWriter, r *http.Request, actor permit.Actor) (err error) {
	view := pages.JobDetail{List: listOf(r)}
	if view.Job, err = s.console.Jobs.Get(r.Context(), actor, jobName(r)); err != nil {
		return err
	}
	view.List.Path = pages.JobPath(view.Job.Name, false, "")
	query := jobs.ResultQuery{Minion: r.Form.Get("minion"), Search: r.Form.Get("q"), Status: jobs.Status(r.Form.Get("status"))}
	if err := loadPage(&view.List, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		view.Results, total, err = s.console.Jobs.Results(r.Context(), actor, view.Job, query)
		return total, err
	}); err != nil {
		return err
	}
	return s.render(w, r, page{title: view.Job.Function, content: pages.Job(view), follows: []postgres.Topic{jobs.Topic}})
}

func (s *Server) refreshJob(r *http.Request, actor permit.Actor) (done, error) {
	_, err := s.console.Jobs.Refresh(r.Context(), actor, jobName(r))
	return done{path: s.jobPath(jobName(r)), message: "Looked for late results."}, err
}

func (s *Server) askToKillJob(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	job, minions, err := s.console.Jobs.Killable(r.Context(), actor, jobName(r))
	if fault.From(err).Code == "not_running" && !isLiveUpdate(r) {
		s.flash(r, ui.Info, fault.From(err).Message)
		s.redirect(w, r, s.jobPath(job.Name))
		return nil
	}
	if err != nil && fault.From(err).Code != "not_running" {
		return err
	}
	return s.render(w, r, page{title: "Kill a job", content: pages.KillJob(job, minions), follows: []postgres.Topic{jobs.Topic}})
}

func (s *Server) killJob(r *http.Request, actor permit.Actor) (done, error) {
	message, err := s.console.Jobs.Kill(r.Context(), actor, jobName(r))
	return done{path: s.jobPath(jobName(r)), message: message}, err
}

func (s *Server) showJobSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	retention, err := s.console.Jobs.Retention(r.Context(), actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Job settings", content: pages.JobSettings(retention, strconv.Itoa(retention.Days), strconv.Itoa(retention.OutputDays))})
}

func (s *Server) saveJobSettings(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	days, outputDays := r.PostForm.Get("days"), r.PostForm.Get("output_days")
	var retention jobs.Retention
	// Anything but a number is refused as out of range.
	retention.Days, _ = strconv.Atoi(strings.TrimSpace(days))
	retention.OutputDays, _ = strconv.Atoi(strings.TrimSpace(outputDays))
	err := s.console.Jobs.SetRetention(r.Context(), actor, retention)
	if keepsForm(err) {
		return s.render(w, r, page{title: "Job settings", content: pages.JobSettings(retention, days, outputDays), url: "/settings/jobs",
			status: int(fault.From(err).Kind), message: layout.Message{Tone: ui.Bad, Text: fault.From(err).Message}})
	}
	if err != nil {
		return err
	}
	s.flash(r, ui.Good, "Saved.")
	s.redirect(w, r, "/settings/jobs")
	return nil
}
