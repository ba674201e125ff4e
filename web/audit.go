package web

import (
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/compliance"
	"github.com/saltern/saltern/internal/fault"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/report"
	"github.com/saltern/saltern/templ/layout"
	"github.com/saltern/saltern/templ/pages"
	"github.com/saltern/saltern/templ/ui"
	"github.com/saltern/saltern/web/api"
)

func auditQuery(r *http.Request) (query audit.Query, err error) {
	list := listOf(r)
	query = audit.Query{Search: list.Get("q"), Username: list.Get("user"), Action: list.Get("action"),
		Resource: list.Get("resource"), Minion: list.Get("minion"), Master: list.Get("master"), Result: audit.Result(list.Get("result"))}
	if query.Since, err = auditDayStart(list.Get("from"), 0, zoneOf(r)); err != nil {
		return query, err
	}
	query.Until, err = auditDayStart(list.Get("to"), 1, zoneOf(r))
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

func (s *Server) listAudit(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	choices, err := s.console.Audit.Choices(r.Context(), actor)
	if err != nil {
		return err
	}
	query, err := auditQuery(r)
	if err != nil {
		return err
	}
	list := listOf(r)
	var entries []audit.Entry
	if err := loadPage(&list, func(rows postgres.Page) (total int, err error) {
		query.Page = rows
		entries, total, err = s.console.Audit.List(r.Context(), actor, query)
		return total, err
	}); err != nil {
		return err
	}
	return s.render(w, r, page{title: "Audit", content: pages.Audit(list, choices, entries), follows: []postgres.Topic{audit.Topic}})
}

func (s *Server) startAuditExport(r *http.Request, actor permit.Actor, format string) (export audit.Export, filename string, err error) {
	query, err := auditQuery(r)
	if err != nil {
		return export, "", err
	}
	export, err = s.console.Audit.StartExport(r.Context(), actor, query, format)
	return export, "saltern-audit-" + s.console.Now().In(zoneOf(r)).Format(time.DateOnly) + "." + format, err
}

func (s *Server) exportAuditLines(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	export, filename, err := s.startAuditExport(r, actor, "jsonl")
	if err != nil {
		return err
	}
	download(w, api.JSONLines, filename)
	if err := api.WriteAuditLines(r.Context(), w, export); err != nil {
		api.AbortDownload(r.Context(), s.console.Logger, err)
	}
	return nil
}

func (s *Server) exportAuditSheet(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	export, filename, err := s.startAuditExport(r, actor, "csv")
	if err != nil {
		return err
	}
	zone := zoneOf(r)
	headings := []string{"id", "at", "username", "user_id", "via", "address", "action", "resource", "master", "minions",
		"arguments", "salt_jid", "change_reference", "outcome", "result_code", "message", "duration_ms"}
	api.WriteSheet(r.Context(), s.console.Logger, w, report.Sheet{Filename: filename, Headings: headings, Fill: func(file report.CSV) error {
		return export.Each(r.Context(), func(e audit.Entry) error { return writeAuditRow(file, e, zone) })
	}})
	return nil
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

func (s *Server) showAuditCheck(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	return s.renderAuditCheck(w, r, actor, page{})
}

func (s *Server) renderAuditCheck(w http.ResponseWriter, r *http.Request, actor permit.Actor, p page) error {
	last, found, err := s.console.Audit.LastCheck(r.Context(), actor)
	if err != nil {
		return err
	}
	p.title, p.url, p.content = "Verify the audit log", "/audit/verify", pages.AuditCheck(last, found, r.PostForm.Get("head"))
	return s.render(w, r, p)
}

func (s *Server) checkAudit(w http.ResponseWriter, r *http.Request, actor permit.Actor) error {
	report, err := s.console.Audit.Check(r.Context(), actor, r.PostForm.Get("head"))
	switch {
	case fault.Is(err, fault.Invalid):
		return s.renderAuditCheck(w, r, actor, page{status: http.StatusUnprocessableEntity,
			message: layout.Message{Tone: ui.Bad, Text: fault.From(err).Message}})
	case err != nil:
		return err
	case report.Intact():
		s.flash(r, ui.Good, report.Verdict())
	default:
		s.flash(r, ui.Bad, report.Verdict())
	}
	s.redirect(w, r, "/audit/verify")
	return nil
}
