// Package auditapi serves the audit log as JSON.
package auditapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
	"github.com/saltern/saltern/internal/slicex"
	"github.com/saltern/saltern/web/api"
	"github.com/saltern/saltern/web/download"
)

// AuditEntry is one action with its outcome.
type AuditEntry struct {
	ID              int64          `json:"id"`
	At              time.Time      `json:"at"`
	UserID          *uuid.UUID     `json:"user_id"`
	Username        string         `json:"username"`
	Via             string         `json:"via"`
	Address         *string        `json:"address"`
	Action          string         `json:"action"`
	Resource        string         `json:"resource"`
	Master          *string        `json:"master"`
	Minions         []string       `json:"minions"`
	Args            map[string]any `json:"args_json"`
	JID             *string        `json:"salt_jid"`
	ChangeReference *string        `json:"change_reference"`
	Decision        string         `json:"decision" enum:"allow,deny" doc:"deny if it was refused or failed."`
	Outcome         string         `json:"outcome" enum:"succeeded,failed,refused,unknown,open,interrupted" doc:"open is still running; interrupted has no outcome and nothing working on it."`
	Message         string         `json:"message"`
	ResultCode      int            `json:"result_code"`
	DurationMS      int64          `json:"duration_ms"`
}

// AuditList is entries, newest first.
type AuditList struct {
	Total   int          `json:"total"`
	Entries []AuditEntry `json:"entries"`
}

// AuditFilter selects entries.
type AuditFilter struct {
	UserID   uuid.UUID `query:"user_id"`
	Username string    `query:"user"`
	Action   string    `query:"action"`
	Resource string    `query:"resource"`
	Minion   string    `query:"minion" doc:"A minion or key that the entry names."`
	Master   string    `query:"master" doc:"Leaves out the entries that name another master."`
	Search   string    `query:"q" doc:"Text to find in the user, address, action, resource, minions, jid or change reference."`
	Outcome  string    `query:"outcome" enum:"succeeded,failed,refused,unknown,open,interrupted"`
	Decision string    `query:"decision" enum:"allow,deny"`
	Since    string    `query:"since" doc:"Inclusive. An ISO 8601 time or date, in UTC unless it has an offset."`
	Until    string    `query:"until" doc:"Exclusive, in the same form."`

	since, until time.Time
}

// Resolve reads the times, and is called by huma.
func (f *AuditFilter) Resolve(huma.Context) (problems []error) {
	read := func(name, text string) time.Time {
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, time.DateOnly} {
			if at, err := time.Parse(layout, text); err == nil {
				return at
			}
		}
		if text != "" {
			problems = append(problems, &huma.ErrorDetail{Location: "query." + name,
				Message: "expected a time such as 2026-03-01T09:30:00Z; in a URL, + is written %2B"})
		}
		return time.Time{}
	}
	f.since, f.until = read("since", f.Since), read("until", f.Until)
	return problems
}

func (f *AuditFilter) query() audit.Query {
	query := audit.Query{UserID: f.UserID, Username: f.Username, Action: f.Action, Resource: f.Resource, Minion: f.Minion,
		Master: f.Master, Search: f.Search, Result: audit.Result(f.Outcome), Since: f.since, Until: f.until}
	if f.Decision != "" {
		query.Allowed = new(f.Decision == "allow")
	}
	return query
}

// AuditPage selects a window on the entries that match.
type AuditPage struct {
	AuditFilter
	Limit  int `query:"limit" minimum:"1" maximum:"500" default:"50"`
	Offset int `query:"offset" minimum:"0"`
}

// AuditCheck asks for the chain to be verified.
type AuditCheck struct {
	Body *struct {
		Head string `json:"head,omitempty" doc:"An earlier head, which the chain must still hold."`
	}
}

// AuditReport is what verifying found.
type AuditReport struct {
	Intact       bool           `json:"intact"`
	Records      int            `json:"records"`
	Head         string         `json:"head"`
	ProblemCount int            `json:"problem_count"`
	Problems     []AuditProblem `json:"problems" doc:"The first 100."`
}

// AuditProblem is one place where the log is damaged.
type AuditProblem struct {
	Kind    audit.Damage `json:"kind" enum:"edited,removed,reordered,inserted,head_missing"`
	Record  int64        `json:"record" doc:"The id of the row at or just after the damage, or 0."`
	Message string       `json:"message"`
}

// Handlers holds the services that the routes use.
type Handlers struct {
	Audit *audit.Log
}

// Routes adds the operations.
func (h Handlers) Routes(r *api.Router) {
	api.Add(r, api.Get("/api/audit", "list-audit", "List the audit log"), h.listAudit)
	api.Add(r, api.Get("/api/audit/export", "export-audit", "Export the audit log as JSON Lines").
		Described("Every match is streamed as `application/jsonl`, each line an entry as in the list. A failure midway breaks the connection."), h.exportAudit)
	api.Add(r, api.Post("/api/audit/verify", "verify-audit", "Verify the audit log's hash chain"), h.verifyAudit)
}

func (h Handlers) listAudit(ctx context.Context, actor permit.Actor, in *AuditPage) (*api.Response[AuditList], error) {
	query := in.query()
	query.Page = postgres.Page{Limit: in.Limit, Offset: in.Offset}
	entries, total, err := h.Audit.List(ctx, actor, query)
	return api.Respond(AuditList{total, slicex.Map(entries, auditEntryOf)}, err)
}

func (h Handlers) exportAudit(ctx context.Context, actor permit.Actor, in *AuditFilter) (*api.File, error) {
	export, err := h.Audit.StartExport(ctx, actor, in.query(), "jsonl")
	return api.Send(Lines(ctx, export, ""), err)
}

// Lines is an export with one AuditEntry on each line. With a filename, it is one to save.
func Lines(ctx context.Context, export audit.Export, filename string) download.File {
	const mediaType = "application/jsonl; charset=utf-8"
	return func(w http.ResponseWriter) error {
		if w.Header().Set("Content-Type", mediaType); filename != "" {
			download.Attach(w, mediaType, filename)
		}
		encoder := json.NewEncoder(w)
		return export.Each(ctx, func(entry audit.Entry) error { return encoder.Encode(auditEntryOf(entry)) })
	}
}

func (h Handlers) verifyAudit(ctx context.Context, actor permit.Actor, in *AuditCheck) (*api.Response[AuditReport], error) {
	report, err := h.Audit.Check(ctx, actor, api.OrZero(in.Body).Head)
	return api.Respond(AuditReport{report.Intact(), report.Records, report.Head, report.ProblemCount,
		slicex.Map(report.Problems, func(problem audit.Problem) AuditProblem { return AuditProblem(problem) })}, err)
}

func auditEntryOf(e audit.Entry) AuditEntry {
	decision := "deny"
	if e.Allowed() {
		decision = "allow"
	}
	return AuditEntry{ID: e.ID, At: e.At.UTC(), UserID: e.UserID, Username: e.Username, Via: e.Via, Address: api.Optional(e.Address),
		Action: e.Name, Resource: e.Resource, Master: api.Optional(e.Master), Minions: api.OrEmpty(e.Minions), Args: e.Args, JID: api.Optional(e.JID),
		ChangeReference: api.Optional(e.ChangeReference), Decision: decision, Outcome: string(e.Result), Message: e.Message,
		ResultCode: e.Code, DurationMS: e.Duration.Milliseconds()}
}
