package api

import (
	"context"
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/saltern/saltern/internal/audit"
	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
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
	Minions         []string       `json:"minions"`
	Args            map[string]any `json:"args_json"`
	JID             *string        `json:"salt_jid"`
	ChangeReference *string        `json:"change_reference"`
	Decision        string         `json:"decision" enum:"allow,deny" doc:"deny if it was refused or failed."`
	Outcome         string         `json:"outcome" enum:"succeeded,failed,refused,unknown,open"`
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
	Action   string    `query:"action"`
	Resource string    `query:"resource"`
	Minion   string    `query:"minion"`
	Decision string    `query:"decision" enum:"allow,deny"`
	Since    time.Time `query:"since" doc:"Inclusive."`
	Until    time.Time `query:"until" doc:"Exclusive."`
	Limit    int       `query:"limit" minimum:"1" maximum:"500" default:"50"`
	Offset   int       `query:"offset" minimum:"0"`
}

func (a *API) registerAudit() {
	add(a, route{method: http.MethodGet, path: "/api/audit", id: "list-audit", summary: "List the audit log"}, a.listAudit)
}

func (a *API) listAudit(ctx context.Context, actor permit.Actor, in *AuditFilter) (*response[AuditList], error) {
	query := audit.Query{UserID: in.UserID, Action: in.Action, Resource: in.Resource, Minion: in.Minion, Since: in.Since, Until: in.Until,
		Page: postgres.Page{Limit: in.Limit, Offset: in.Offset}}
	if in.Decision != "" {
		query.Allowed = new(in.Decision == "allow")
	}
	entries, total, err := a.console.Audit.List(ctx, actor, query)
	return respond(AuditList{total, each(entries, auditEntryOf)}, err)
}

func auditEntryOf(e audit.Entry) AuditEntry {
	decision := "deny"
	if e.Allowed() {
		decision = "allow"
	}
	return AuditEntry{ID: e.ID, At: e.At.UTC(), UserID: e.UserID, Username: e.Username, Via: e.Via, Address: optional(e.Address),
		Action: e.Name, Resource: e.Resource, Minions: orEmpty(e.Minions), Args: e.Args, JID: optional(e.JID),
		ChangeReference: optional(e.ChangeReference), Decision: decision, Outcome: string(e.Result), Message: e.Message,
		ResultCode: e.Code, DurationMS: e.Duration.Milliseconds()}
}
