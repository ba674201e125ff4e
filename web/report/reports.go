package reportweb

import (
	"cmp"
	"strconv"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	reportview "github.com/saltern/saltern/templ/report"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

func (h Handlers) exportCompliance(format report.Format) page.Handler {
	return func(r *page.Request) error {
		group, groupErr := wholeNumber(r, "group", 0)
		fixedDays, daysErr := wholeNumber(r, "fixed_days", report.DefaultFixedDays)
		if err := cmp.Or(groupErr, daysErr); err != nil {
			return err
		}
		export, err := h.Reports.Start(r.Context(), r.Actor, report.Request{Format: format, FixedDays: fixedDays, Brief: r.Form.Get("brief") == "true",
			Filter: compliance.Filter{Day: compliance.Day(r.Form.Get("day")), Group: int64(group)}})
		if err != nil {
			return err
		}
		return r.Send(download.Compliance(r.Context(), format, export))
	}
}

// wholeNumber refuses what it cannot read, as a default would report on more than was asked for.
func wholeNumber(r *page.Request, name string, otherwise int) (int, error) {
	typed := r.Form.Get(name)
	number, err := strconv.Atoi(cmp.Or(typed, strconv.Itoa(otherwise)))
	if err != nil {
		return 0, fault.New(fault.Invalid, "bad_number", "%s must be a whole number, not %.40q.", name, typed)
	}
	return number, nil
}

func (h Handlers) listReportSchedules(r *page.Request) error {
	schedules, err := h.Reports.Schedules(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Show("Scheduled reports", reportview.ReportSchedules(schedules), report.Topic)
}

// reportScheduleForm is the form for the schedule in the path, or for a new one.
func (h Handlers) reportScheduleForm(r *page.Request) (form reportview.ReportScheduleForm, err error) {
	destinations, err := h.Notify.List(r.Context(), r.Actor)
	if err != nil {
		return form, err
	}
	for _, destination := range destinations {
		if destination.Channel == notify.Mail {
			form.Destinations = append(form.Destinations, destination)
		}
	}
	if r.Actor.CanSome(permit.ViewCompliance) {
		if form.Groups, err = h.Compliance.Groups(r.Context(), r.Actor, ""); err != nil {
			return form, err
		}
	}
	if !r.IsNew() {
		form.Saved, err = h.Reports.Schedule(r.Context(), r.Actor, r.ID())
		form.Draft = form.Saved.Draft
	}
	return form, err
}

func (h Handlers) showReportSchedule(r *page.Request) error {
	form, err := h.reportScheduleForm(r)
	if err != nil {
		return err
	}
	return r.Show(cmp.Or(form.Saved.Name, "New scheduled report"), reportview.ReportSchedule(form), report.Topic)
}

func (h Handlers) saveReportSchedule(r *page.Request) error {
	typed := r.PostForm
	group, err := wholeNumber(r, "group_id", 0)
	destination, _ := uuid.Parse(typed.Get("destination_id")) // the service refuses the zero id
	draft := report.Draft{Name: typed.Get("name"), GroupID: int64(group), Cadence: report.Cadence(typed.Get("cadence")),
		Format: report.Format(typed.Get("format")), DestinationID: destination, Recipients: page.Lines(typed.Get("recipients"))}
	switch {
	case err != nil:
	case r.IsNew():
		_, err = h.Reports.Create(r.Context(), r.Actor, draft)
	default:
		err = h.Reports.Update(r.Context(), r.Actor, r.ID(), draft)
	}
	return r.Answer(reportview.Path(0), "The scheduled report is saved.", err, func() (page.Page, error) {
		form, err := h.reportScheduleForm(r)
		form.Draft = draft
		return page.Page{Title: "Scheduled report", Content: reportview.ReportSchedule(form)}, err
	})
}

func (h Handlers) sendReport(r *page.Request) error {
	message, err := h.Reports.SendNow(r.Context(), r.Actor, r.ID())
	return r.Back(reportview.Path(0), message, err)
}

func (h Handlers) resendReport(r *page.Request) error {
	message, err := h.Reports.Resend(r.Context(), r.Actor, r.ID(), compliance.Day(r.Param("day")))
	return r.Back(reportview.Path(0), message, err)
}

func (h Handlers) dismissReport(r *page.Request) error {
	return r.Back(reportview.Path(0), "That report will not be sent again.", h.Reports.Dismiss(r.Context(), r.Actor, r.ID(), compliance.Day(r.Param("day"))))
}
