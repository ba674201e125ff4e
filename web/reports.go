package web

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/go-chi/chi/v5"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/api"
)

func (s *Server) reportRoutes(r chi.Router) {
	for path, format := range api.ExportPaths() {
		r.Get(path, s.handle(s.exportCompliance(format)))
	}
	r.Get("/compliance/schedules", s.handle(s.listReportSchedules))
	r.Get("/compliance/schedules/new", s.handle(s.showReportSchedule))
	r.Post("/compliance/schedules", s.handle(s.saveReportSchedule))
	r.Get("/compliance/schedules/{id}", s.handle(s.showReportSchedule))
	r.Post("/compliance/schedules/{id}", s.handle(s.saveReportSchedule))
	r.Post("/compliance/schedules/{id}/send", s.action(s.sendReport))
	r.Post("/compliance/schedules/{id}/missed/{day}/send", s.action(s.resendReport))
	r.Post("/compliance/schedules/{id}/missed/{day}/dismiss", s.action(s.dismissReport))
	r.Post("/compliance/schedules/{id}/delete", s.action(s.deleteReportSchedule))
}

func (s *Server) exportCompliance(format report.Format) handler {
	return func(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
		group, groupErr := wholeNumber(r, "group", 0)
		fixedDays, daysErr := wholeNumber(r, "fixed_days", report.DefaultFixedDays)
		if err := cmp.Or(groupErr, daysErr); err != nil {
			return err
		}
		export, err := s.console.Reports.Start(r.Context(), actor, report.Request{Format: format, FixedDays: fixedDays, Brief: r.Form.Get("brief") == "true",
			Filter: compliance.Filter{Day: compliance.Day(r.Form.Get("day")), Group: int64(group)}})
		if err == nil {
			api.WriteExport(r.Context(), s.console.Logger, w, format, export)
		}
		return err
	}
}

// wholeNumber refuses what it cannot read, as a default would report on more than was asked for.
func wholeNumber(r *http.Request, name string, otherwise int) (int, error) {
	typed := r.Form.Get(name)
	number, err := strconv.Atoi(cmp.Or(typed, strconv.Itoa(otherwise)))
	if err != nil {
		return 0, fault.New(fault.Invalid, "bad_number", "%s must be a whole number, not %.40q.", name, typed)
	}
	return number, nil
}

func (s *Server) listReportSchedules(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	schedules, err := s.console.Reports.Schedules(r.Context(), actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: "Scheduled reports", content: pages.ReportSchedules(schedules), follows: []postgres.Topic{report.Topic}})
}

// reportScheduleForm is the form for the schedule in the path, or for a new one.
func (s *Server) reportScheduleForm(r *http.Request, actor permit.Actor) (form pages.ReportScheduleForm, err error) {
	destinations, err := s.console.Notify.List(r.Context(), actor)
	if err != nil {
		return form, err
	}
	for _, destination := range destinations {
		if destination.Channel == notify.Mail {
			form.Destinations = append(form.Destinations, destination)
		}
	}
	if actor.CanSome(permit.ViewCompliance) {
		if form.Groups, err = s.console.Compliance.Groups(r.Context(), actor, ""); err != nil {
			return form, err
		}
	}
	if pathValue(r, "id") != "" {
		form.Saved, err = s.console.Reports.Schedule(r.Context(), actor, pathNumber(r, "id"))
		form.Draft = form.Saved.Draft
	}
	return form, err
}

func (s *Server) showReportSchedule(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	form, err := s.reportScheduleForm(r, actor)
	if err != nil {
		return err
	}
	return s.render(w, r, page{title: cmp.Or(form.Saved.Name, "New scheduled report"), content: pages.ReportSchedule(form), follows: []postgres.Topic{report.Topic}})
}

func (s *Server) saveReportSchedule(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	typed := r.PostForm
	group, err := wholeNumber(r, "group_id", 0)
	destination, _ := uuid.Parse(typed.Get("destination_id")) // the service refuses the zero id
	draft := report.Draft{Name: typed.Get("name"), GroupID: int64(group), Cadence: report.Cadence(typed.Get("cadence")),
		Format: report.Format(typed.Get("format")), DestinationID: destination, Recipients: typedLines(typed.Get("recipients"))}
	switch {
	case err != nil:
	case pathValue(r, "id") == "":
		_, err = s.console.Reports.Create(r.Context(), actor, draft)
	default:
		err = s.console.Reports.Update(r.Context(), actor, pathNumber(r, "id"), draft)
	}
	if err == nil {
		s.flash(r, ui.Good, "The scheduled report is saved.")
		s.redirect(w, r, pages.ReportSchedulePath(0))
		return nil
	}
	form, formErr := s.reportScheduleForm(r, actor)
	if formErr != nil || fault.Is(err, fault.Internal) {
		return err
	}
	form.Draft, form.Refusal = draft, fault.From(err).Message
	return s.render(w, r, page{title: "Scheduled report", content: pages.ReportSchedule(form), status: int(fault.From(err).Kind)})
}

func (s *Server) sendReport(r *http.Request, actor permit.Actor) (done, error) {
	message, err := s.console.Reports.SendNow(r.Context(), actor, pathNumber(r, "id"))
	return done{path: pages.ReportSchedulePath(0), message: message}, err
}

func (s *Server) resendReport(r *http.Request, actor permit.Actor) (done, error) {
	message, err := s.console.Reports.Resend(r.Context(), actor, pathNumber(r, "id"), compliance.Day(pathValue(r, "day")))
	return done{path: pages.ReportSchedulePath(0), message: message}, err
}

func (s *Server) dismissReport(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: pages.ReportSchedulePath(0), message: "That report will not be sent again."},
		s.console.Reports.Dismiss(r.Context(), actor, pathNumber(r, "id"), compliance.Day(pathValue(r, "day")))
}

func (s *Server) deleteReportSchedule(r *http.Request, actor permit.Actor) (done, error) {
	return done{path: pages.ReportSchedulePath(0), message: "The scheduled report is deleted."}, s.console.Reports.Delete(r.Context(), actor, pathNumber(r, "id"))
}
