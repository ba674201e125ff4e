// Package reportapi serves compliance exports and scheduled reports as JSON.
package reportapi

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/download"
)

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

func (d ReportScheduleDraft) draft() report.Draft { return report.Draft(d) }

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
	ID  int64          `path:"id"`
	Day compliance.Day `path:"day"`
}

// ReportScheduleList is every scheduled report.
type ReportScheduleList struct {
	Total     int              `json:"total"`
	Schedules []ReportSchedule `json:"schedules"`
}

func reportScheduleOf(r report.Schedule) ReportSchedule {
	body := ReportSchedule{ID: r.ID, ReportScheduleDraft: ReportScheduleDraft(r.Draft), Owner: r.Owner, StopReason: api.Optional(r.StopReason),
		Missed: slicex.Map(r.Missed, func(missed report.Missed) MissedReport { return MissedReport(missed) })}
	if r.StopReason == "" {
		body.NextDay, body.NextAt = api.Optional(string(r.NextDay)), api.UTC(&r.NextAt)
	}
	if r.LastAt != nil {
		body.Last = &ReportResult{r.LastAt.UTC(), r.LastOutcome, r.LastMessage}
	}
	return body
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Reports *report.Service
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	for path, format := range download.CompliancePaths() {
		api.Add(r, api.Get("/api"+path, "export-compliance-"+strings.ReplaceAll(string(format), "_", "-"), "Export compliance: "+format.Label()), h.exportCompliance(format))
	}
	const all, one = "/api/compliance/schedules", "/api/compliance/schedules/{id}"
	api.Add(r, api.Get(all, "list-report-schedules", "List scheduled reports"), h.listReportSchedules)
	api.Add(r, api.Post(all, "create-report-schedule", "Schedule a report").Created(), api.Creating(h.Reports.Create, ReportScheduleDraft.draft, h.getReportSchedule))
	api.Add(r, api.Get(one, "get-report-schedule", "Get a scheduled report"), h.getReportSchedule)
	api.Add(r, api.Put(one, "update-report-schedule", "Redefine a scheduled report, and own it"), api.Updating(h.Reports.Update, ReportScheduleDraft.draft, h.getReportSchedule))
	api.Add(r, api.Post(one+"/send", "send-report", "Mail a scheduled report on today, now"), h.sendReport)
	api.Add(r, api.Post(one+"/missed/{day}/send", "resend-report", "Mail a missed report to the recipients that lack it"), h.resendReport)
	api.Add(r, api.Delete(one+"/missed/{day}", "dismiss-report", "Give up on a missed report"), h.dismissReport)
	api.Add(r, api.Delete(one, "delete-report-schedule", "Delete a scheduled report"), api.OnID(h.Reports.Delete))
}

func (h Handlers) exportCompliance(format report.Format) func(context.Context, permit.Actor, *exportInput) (*api.File, error) {
	return func(ctx context.Context, actor permit.Actor, in *exportInput) (*api.File, error) {
		export, err := h.Reports.Start(ctx, actor, report.Request{Format: format, FixedDays: in.FixedDays, Brief: in.Brief,
			Filter: compliance.Filter{Day: compliance.Day(in.Day), Group: in.Group}})
		return api.Send(download.Compliance(ctx, format, export), err)
	}
}

func (h Handlers) listReportSchedules(ctx context.Context, actor permit.Actor, _ *api.None) (*api.Response[ReportScheduleList], error) {
	schedules, err := h.Reports.Schedules(ctx, actor)
	return api.Respond(ReportScheduleList{len(schedules), slicex.Map(schedules, reportScheduleOf)}, err)
}

func (h Handlers) getReportSchedule(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[ReportSchedule], error) {
	found, err := h.Reports.Schedule(ctx, actor, in.ID)
	return api.RespondRevised(reportScheduleOf(found), found.Fields(), err)
}

func (h Handlers) sendReport(ctx context.Context, actor permit.Actor, in *api.ID) (*api.Revised[ReportSchedule], error) {
	_, err := h.Reports.SendNow(ctx, actor, in.ID)
	return api.After(ctx, actor, h.getReportSchedule, in.ID, err)
}

func (h Handlers) resendReport(ctx context.Context, actor permit.Actor, in *MissedReportPath) (*api.Revised[ReportSchedule], error) {
	_, err := h.Reports.Resend(ctx, actor, in.ID, in.Day)
	return api.After(ctx, actor, h.getReportSchedule, in.ID, err)
}

func (h Handlers) dismissReport(ctx context.Context, actor permit.Actor, in *MissedReportPath) (*api.None, error) {
	return nil, h.Reports.Dismiss(ctx, actor, in.ID, in.Day)
}
