package api

import (
	"context"
	"log/slog"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/slicex"
)

// ExportPaths are the pages that export compliance. Each is also under /api.
func ExportPaths() map[string]report.Format {
	return map[string]report.Format{"/compliance/report": report.Printable, "/compliance/export.xlsx": report.Workbook,
		"/compliance/hosts.csv": report.HostsCSV, "/compliance/findings.csv": report.FindingsCSV}
}

// WriteExport answers with an export, and breaks the connection if it cannot finish.
func WriteExport(ctx context.Context, logger *slog.Logger, w http.ResponseWriter, format report.Format, export *report.Export) {
	disposition := "attachment"
	if format == report.Printable {
		disposition = "inline"
		w.Header().Set("Content-Security-Policy", report.PrintablePolicy())
	}
	w.Header().Set("Content-Type", format.MediaType())
	w.Header().Set("Content-Disposition", mime.FormatMediaType(disposition, map[string]string{"filename": export.Filename()}))
	if err := export.Write(ctx, w); err != nil {
		AbortDownload(ctx, logger, err)
	}
}

type exportInput struct {
	Day       string `query:"day" doc:"A date such as 2026-03-31. Default: today."`
	Group     int64  `query:"group" doc:"A group's id, or -1 for the hosts in none. Default: everyone."`
	FixedDays int    `query:"fixed_days" default:"30" doc:"Also list what was fixed in this many days, ending with the day asked about."`
	Brief     bool   `query:"brief" doc:"For the printable report: list only the overdue, unknown and exempt hosts, and no findings."`
}

// ReportScheduleDraft defines a scheduled report.
type ReportScheduleDraft struct {
	Name          string         `json:"name"`
	GroupID       int64          `json:"group_id" required:"false" doc:"0 for everyone."`
	Cadence       report.Cadence `json:"cadence" enum:"weekly,monthly"`
	Format        report.Format  `json:"format" enum:"html,xlsx,hosts_csv,findings_csv"`
	Recipients    []string       `json:"recipients"`
	DestinationID uuid.UUID      `json:"destination_id" doc:"The mail destination whose server and sender it uses."`
}

// ReportSchedule is a scheduled report.
type ReportSchedule struct {
	ID int64 `json:"id"`
	ReportScheduleDraft
	Owner      string         `json:"owner" doc:"The user with whose permissions it is made: the last to save it."`
	StopReason *string        `json:"stop_reason" doc:"Null while it is active."`
	NextDay    *string        `json:"next_day" doc:"The day that the next report is about. Null once it is stopped."`
	NextAt     *time.Time     `json:"next_at"`
	Last       *ReportResult  `json:"last,omitempty" doc:"Absent until it has tried to send one."`
	Missed     []MissedReport `json:"missed" doc:"Its regular reports that some recipient lacks."`
}

// ReportResult is how the last attempt to send a report ended.
type ReportResult struct {
	At      time.Time      `json:"at"`
	Outcome report.Outcome `json:"outcome" enum:"sent,partial,too_large,failed,unconfirmed"`
	Message string         `json:"message"`
}

// MissedReport is a regular report that is not known to have reached everyone.
type MissedReport struct {
	Day        compliance.Day `json:"day"`
	Recipients []string       `json:"recipients" doc:"The present recipients that lack it."`
	Reason     string         `json:"reason"`
}

// MissedReportPath names one.
type MissedReportPath struct {
	ReportSchedulePath
	Day compliance.Day `path:"day"`
}

// ReportScheduleList is every scheduled report.
type ReportScheduleList struct {
	Total     int              `json:"total"`
	Schedules []ReportSchedule `json:"schedules"`
}

// ReportSchedulePath names a scheduled report.
type ReportSchedulePath struct {
	ID int64 `path:"id"`
}

func reportScheduleOf(r report.Schedule) ReportSchedule {
	body := ReportSchedule{ID: r.ID, ReportScheduleDraft: ReportScheduleDraft(r.Draft), Owner: r.Owner, StopReason: optional(r.StopReason),
		Missed: slicex.Map(r.Missed, func(missed report.Missed) MissedReport { return MissedReport(missed) })}
	if r.StopReason == "" {
		body.NextDay, body.NextAt = optional(string(r.NextDay)), utc(&r.NextAt)
	}
	if r.LastAt != nil {
		body.Last = &ReportResult{r.LastAt.UTC(), r.LastOutcome, r.LastMessage}
	}
	return body
}

func (a *API) registerReports() {
	for path, format := range ExportPaths() {
		add(a, route{method: http.MethodGet, path: "/api" + path, id: "export-compliance-" + strings.ReplaceAll(string(format), "_", "-"),
			summary: "Export compliance: " + format.Label()}, a.exportCompliance(format))
	}
	const all, one = "/api/compliance/schedules", "/api/compliance/schedules/{id}"
	add(a, route{method: http.MethodGet, path: all, id: "list-report-schedules", summary: "List scheduled reports"}, a.listReportSchedules)
	add(a, route{method: http.MethodPost, path: all, id: "create-report-schedule", summary: "Schedule a report", status: http.StatusCreated}, a.createReportSchedule)
	add(a, route{method: http.MethodGet, path: one, id: "get-report-schedule", summary: "Get a scheduled report"}, a.getReportSchedule)
	add(a, route{method: http.MethodPut, path: one, id: "update-report-schedule", summary: "Redefine a scheduled report, and own it"}, a.updateReportSchedule)
	add(a, route{method: http.MethodPost, path: one + "/send", id: "send-report", summary: "Mail a scheduled report on today, now"}, a.sendReport)
	add(a, route{method: http.MethodPost, path: one + "/missed/{day}/send", id: "resend-report", summary: "Mail a missed report to the recipients that lack it"}, a.resendReport)
	add(a, route{method: http.MethodDelete, path: one + "/missed/{day}", id: "dismiss-report", summary: "Give up on a missed report"}, a.dismissReport)
	add(a, route{method: http.MethodDelete, path: one, id: "delete-report-schedule", summary: "Delete a scheduled report"}, a.deleteReportSchedule)
}

func (a *API) exportCompliance(format report.Format) func(context.Context, permit.Actor, *exportInput) (*huma.StreamResponse, error) {
	return func(ctx context.Context, actor permit.Actor, in *exportInput) (*huma.StreamResponse, error) {
		export, err := a.console.Reports.Start(ctx, actor, report.Request{Format: format, FixedDays: in.FixedDays, Brief: in.Brief,
			Filter: compliance.Filter{Day: compliance.Day(in.Day), Group: in.Group}})
		return &huma.StreamResponse{Body: func(stream huma.Context) {
			_, w := humachi.Unwrap(stream)
			WriteExport(ctx, a.console.Logger, w, format, export)
		}}, err
	}
}

func (a *API) listReportSchedules(ctx context.Context, actor permit.Actor, _ *none) (*response[ReportScheduleList], error) {
	schedules, err := a.console.Reports.Schedules(ctx, actor)
	return respond(ReportScheduleList{len(schedules), slicex.Map(schedules, reportScheduleOf)}, err)
}

func (a *API) getReportSchedule(ctx context.Context, actor permit.Actor, in *ReportSchedulePath) (*revised[ReportSchedule], error) {
	found, err := a.console.Reports.Schedule(ctx, actor, in.ID)
	return respondRevised(reportScheduleOf(found), found.Fields(), err)
}

func (a *API) createReportSchedule(ctx context.Context, actor permit.Actor, in *struct{ Body ReportScheduleDraft }) (*revised[ReportSchedule], error) {
	id, err := a.console.Reports.Create(ctx, actor, report.Draft(in.Body))
	if err != nil {
		return nil, err
	}
	return a.getReportSchedule(ctx, actor, &ReportSchedulePath{id})
}

func (a *API) updateReportSchedule(ctx context.Context, actor permit.Actor, in *struct {
	ReportSchedulePath
	Body ReportScheduleDraft
}) (*revised[ReportSchedule], error) {
	if err := a.console.Reports.Update(ctx, actor, in.ID, report.Draft(in.Body)); err != nil {
		return nil, err
	}
	return a.getReportSchedule(ctx, actor, &in.ReportSchedulePath)
}

func (a *API) sendReport(ctx context.Context, actor permit.Actor, in *ReportSchedulePath) (*revised[ReportSchedule], error) {
	if _, err := a.console.Reports.SendNow(ctx, actor, in.ID); err != nil {
		return nil, err
	}
	return a.getReportSchedule(ctx, actor, in)
}

func (a *API) resendReport(ctx context.Context, actor permit.Actor, in *MissedReportPath) (*revised[ReportSchedule], error) {
	if _, err := a.console.Reports.Resend(ctx, actor, in.ID, in.Day); err != nil {
		return nil, err
	}
	return a.getReportSchedule(ctx, actor, &in.ReportSchedulePath)
}

func (a *API) dismissReport(ctx context.Context, actor permit.Actor, in *MissedReportPath) (*none, error) {
	return nil, a.console.Reports.Dismiss(ctx, actor, in.ID, in.Day)
}

func (a *API) deleteReportSchedule(ctx context.Context, actor permit.Actor, in *ReportSchedulePath) (*none, error) {
	return nil, a.console.Reports.Delete(ctx, actor, in.ID)
}
