package auditweb

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	auditview "github.com/saltern/saltern/templ/audit"
	"github.com/saltern/saltern/templ/ui"
	auditapi "github.com/saltern/saltern/web/api/audit"
	"github.com/saltern/saltern/web/download"
	"github.com/saltern/saltern/web/page"
)

func auditQuery(r *page.Request) (query audit.Query, err error) {
	list := r.List()
	query = audit.Query{Search: list.Get("q"), Username: list.Get("user"), Action: list.Get("action"),
		Resource: list.Get("resource"), Minion: list.Get("minion"), Master: list.Get("master"), Result: audit.Result(list.Get("result"))}
	if query.Since, err = auditDayStart(list.Get("from"), 0, r.Zone()); err != nil {
		return query, err
	}
	query.Until, err = auditDayStart(list.Get("to"), 1, r.Zone())
	return query, err
}

// auditDayStart returns the first moment in zone of the day that is daysLater than date, or zero for no date.
func auditDayStart(date string, daysLater int, zone *time.Location) (time.Time, error) {
	day := compliance.Day(date)
	if day == "" {
		return time.Time{}, nil
	}
	if day.Date().IsZero() {
		return time.Time{}, fault.New(fault.Invalid, "bad_date", "%.40q is not a date such as 2026-03-01.", date)
	}
	return compliance.Calendar{Zone: zone}.End(day.Add(daysLater - 1)), nil
}

func (h Handlers) listAudit(r *page.Request) error {
	choices, err := h.Audit.Choices(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	query, err := auditQuery(r)
	if err != nil {
		return err
	}
	list := r.List()
	var entries []audit.Entry
	if err := page.Load(&list, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		entries, total, err = h.Audit.List(r.Context(), r.Actor, query)
		return total, err
	}); err != nil {
		return err
	}
	return r.Show("Audit", auditview.Audit(list, choices, entries), audit.Topic)
}

func (h Handlers) startAuditExport(r *page.Request, format string) (export audit.Export, filename string, err error) {
	query, err := auditQuery(r)
	if err != nil {
		return export, "", err
	}
	export, err = h.Audit.StartExport(r.Context(), r.Actor, query, format)
	return export, "saltern-audit-" + r.Now().In(r.Zone()).Format(time.DateOnly) + "." + format, err
}

func (h Handlers) exportAuditLines(r *page.Request) error {
	export, filename, err := h.startAuditExport(r, "jsonl")
	if err != nil {
		return err
	}
	return r.Send(auditapi.Lines(r.Context(), export, filename))
}

func (h Handlers) exportAuditSheet(r *page.Request) error {
	export, filename, err := h.startAuditExport(r, "csv")
	if err != nil {
		return err
	}
	zone := r.Zone()
	headings := []string{"id", "at", "username", "user_id", "via", "address", "action", "resource", "master", "minions",
		"arguments", "salt_jid", "change_reference", "outcome", "result_code", "message", "duration_ms"}
	return r.Send(download.Sheet(report.Sheet{Filename: filename, Headings: headings, Fill: func(file report.CSV) error {
		return export.Each(r.Context(), func(e audit.Entry) error { return writeAuditRow(file, e, zone) })
	}}))
}

func writeAuditRow(file report.CSV, e audit.Entry, zone *time.Location) error {
	var userID string
	if e.UserID != nil {
		userID = e.UserID.String()
	}
	var args strings.Builder
	if len(e.Args) > 0 {
		encoder := json.NewEncoder(&args)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(e.Args); err != nil {
			return err
		}
	}
	if err := file.Row(strconv.FormatInt(e.ID, 10), e.At.In(zone).Format(time.RFC3339), e.Username, userID, e.Via, e.Address, e.Name, e.Resource,
		e.Master, strings.Join(e.Minions, "\n"), strings.TrimSpace(args.String()), e.JID, e.ChangeReference, string(e.Result),
		strconv.Itoa(e.Code), e.Message, strconv.FormatInt(e.Duration.Milliseconds(), 10)); err != nil {
		return err
	}
	return file.Flush()
}

func (h Handlers) showAuditCheck(r *page.Request) error {
	return h.renderAuditCheck(r, nil)
}

func (h Handlers) renderAuditCheck(r *page.Request, refusal error) error {
	last, found, err := h.Audit.LastCheck(r.Context(), r.Actor)
	if err != nil {
		return err
	}
	return r.Render(page.Page{Title: "Verify the audit log", URL: "/audit/verify", Content: auditview.AuditCheck(last, found, r.PostForm.Get("head")), Refusal: refusal, Toast: true})
}

func (h Handlers) checkAudit(r *page.Request) error {
	report, err := h.Audit.Check(r.Context(), r.Actor, r.PostForm.Get("head"))
	switch {
	case fault.Is(err, fault.Invalid):
		return h.renderAuditCheck(r, err)
	case err != nil:
		return err
	case report.Intact():
		r.Flash(ui.Good, report.Verdict())
	default:
		r.Flash(ui.Bad, report.Verdict())
	}
	return r.Redirect("/audit/verify")
}
