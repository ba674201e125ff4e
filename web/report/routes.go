// Package reportweb serves compliance exports and scheduled reports.
package reportweb

import (
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/notify"
	"github.com/saltern/saltern/internal/report"
	reportview "github.com/saltern/saltern/templ/report"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

// Handlers holds the services that the pages use.
type Handlers struct {
	Compliance *compliance.Service
	Notify     *notify.Service
	Reports    *report.Service
}

// Routes adds the pages.
func (h Handlers) Routes(r page.Router) {
	for path, format := range download.CompliancePaths() {
		r.Get(path, h.exportCompliance(format))
	}
	r.Get("/compliance/schedules", h.listReportSchedules)
	r.Get("/compliance/schedules/new", h.showReportSchedule)
	r.Post("/compliance/schedules", h.saveReportSchedule)
	r.Get("/compliance/schedules/{id}", h.showReportSchedule)
	r.Post("/compliance/schedules/{id}", h.saveReportSchedule)
	r.Post("/compliance/schedules/{id}/send", h.sendReport)
	r.Post("/compliance/schedules/{id}/missed/{day}/send", h.resendReport)
	r.Post("/compliance/schedules/{id}/missed/{day}/dismiss", h.dismissReport)
	r.Post("/compliance/schedules/{id}/delete", page.Act(h.Reports.Delete, reportview.Path(0), "The scheduled report is deleted."))
}
