package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/saltern/saltern/internal/permit"
	"github.com/saltern/saltern/internal/postgres"
)

// Entry is one action with its outcome, if it has one yet.
type Entry struct {
	ID                     int64
	At                     time.Time
	UserID                 *uuid.UUID
	Username, Via, Address string
	Action
	Outcome
	// Duration is the time from intent to outcome.
	Duration time.Duration
}

// Allowed reports whether the action was let through and is not known to have failed.
func (e Entry) Allowed() bool {
	return e.Result != Refused && e.Result != Failed
}

// Query selects entries. Zero fields select everything.
type Query struct {
	UserID           uuid.UUID
	Action, Resource string
	// Minion selects the entries that name this minion or key.
	Minion string
	// Search is text to find in the user, resource, jid or change reference.
	Search string
	Result Result
	// Allowed selects by Entry.Allowed.
	Allowed *bool
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	Page         postgres.Page
}

const (
	entriesFrom = ` FROM audit_log a LEFT JOIN audit_log o ON o.settles = a.id`
	resultSQL   = `coalesce(o.outcome, a.outcome, 'open')`
)

// List returns the matching entries that the actor may view, newest first, and their total.
func (l *Log) List(ctx context.Context, actor permit.Actor, query Query) ([]Entry, int, error) {
	if err := actor.Require(permit.ViewAudit); err != nil {
		return nil, 0, err
	}
	filter := query.filter(actor)
	var total int
	if err := l.db.QueryRow(ctx, "SELECT count(*)"+entriesFrom+filter.Where(), filter.Args...).Scan(&total); err != nil {
		return nil, 0, fmt.Errorf("count audit entries: %w", err)
	}
	rows, _ := l.db.Query(ctx, `
		SELECT a.id, a.at, a.user_id, a.username, a.via, a.address, a.action, a.resource, a.master, a.minions, a.args,
		       a.jid, a.change_reference, `+resultSQL+`, coalesce(o.result_code, a.result_code),
		       coalesce(o.message, a.message), coalesce(o.at - a.at, '0')`+
		entriesFrom+filter.Where()+" ORDER BY a.id DESC"+query.Page.SQL(), filter.Args...)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Entry])
	if err != nil {
		return nil, 0, fmt.Errorf("list audit entries: %w", err)
	}
	return entries, total, nil
}

func (q Query) filter(actor permit.Actor) *postgres.Filter {
	f := &postgres.Filter{}
	f.Add("a.settles IS NULL")
	if !actor.CanAll(permit.ViewKey) || !actor.CanAll(permit.ViewMinion) {
		f.Add(`NOT EXISTS (SELECT FROM unnest(a.minions) id WHERE NOT id ~ ALL(
			CASE WHEN a.action LIKE 'key.%' THEN ` + f.Param(actor.Scope(permit.ViewKey)) + `::text[]
			ELSE ` + f.Param(actor.Scope(permit.ViewMinion)) + `::text[] END))`)
	}
	if q.UserID != uuid.Nil {
		f.Add("a.user_id = " + f.Param(q.UserID))
	}
	if q.Action != "" {
		f.Add("a.action = " + f.Param(postgres.Text(q.Action)))
	}
	if q.Resource != "" {
		f.Add("a.resource = " + f.Param(postgres.Text(q.Resource)))
	}
	if q.Minion != "" {
		f.Add(f.Param(postgres.Text(q.Minion)) + " = ANY(a.minions)")
	}
	if q.Search != "" {
		f.Add("concat_ws(' ', a.username, a.action, a.resource, a.jid, a.change_reference, array_to_string(a.minions, ' ')) ILIKE " +
			f.Param(postgres.Contains(q.Search)))
	}
	if q.Result != "" {
		f.Add(resultSQL + " = " + f.Param(postgres.Text(string(q.Result))))
	}
	if q.Allowed != nil {
		f.Add("(" + resultSQL + " NOT IN ('refused', 'failed')) = " + f.Param(*q.Allowed))
	}
	if !q.Since.IsZero() {
		f.Add("a.at >= " + f.Param(q.Since))
	}
	if !q.Until.IsZero() {
		f.Add("a.at < " + f.Param(q.Until))
	}
	return f
}
