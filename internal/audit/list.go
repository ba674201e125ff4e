package audit

import (
	"cmp"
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
	UserID                     uuid.UUID
	Username, Action, Resource string
	// Minion selects the entries that name this minion or key, or that set something for a group of it.
	Minion string
	// Master leaves out the entries that name another master.
	Master string
	// Search is text to find in the user, address, action, resource, minions, jid or change reference.
	Search string
	Result Result
	// Allowed selects by Entry.Allowed.
	Allowed *bool
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	Page         postgres.Page

	groups []Membership
	// spelt is Username as its user has it, if there is one.
	spelt string
}

const (
	entriesFrom = ` FROM audit_log a LEFT JOIN audit_log o ON o.settles = a.id`
	// A task outlives the process that stored the intent, and will finish it.
	resultSQL = `coalesce(o.outcome, a.outcome, CASE
		WHEN EXISTS (SELECT FROM audit_leases l WHERE l.intent = a.id AND l.expires_at > now())
		  OR EXISTS (SELECT FROM tasks t WHERE a.jid <> '' AND t.subject = a.jid
		                                    OR t.kind LIKE 'rollout.%' AND a.resource = 'rollout:' || t.subject
		                                    OR t.kind = 'patch.follow' AND t.subject = a.master AND a.action IN ('patch.setup', 'patch.refresh') AND a.jid <> '')
		THEN 'open' ELSE 'interrupted' END)`
)

// List returns the matching entries that the actor may view, newest first, and their total.
func (l *Log) List(ctx context.Context, actor permit.Actor, query Query) ([]Entry, int, error) {
	if err := actor.Require(permit.ViewAudit); err != nil {
		return nil, 0, err
	}
	query, err := l.resolve(ctx, actor, query)
	if err != nil {
		return nil, 0, err
	}
	filter := query.filter(actor)
	var total int
	if err := l.db.QueryRow(ctx, "SELECT count(*)"+entriesFrom+filter.Where(), filter.Args...).Scan(&total); err != nil {
		return nil, 0, fmt.Errorf("count audit entries: %w", err)
	}
	entries, err := l.load(ctx, actor, filter, query.Page)
	return entries, total, err
}

func (l *Log) load(ctx context.Context, actor permit.Actor, filter *postgres.Filter, page postgres.Page) ([]Entry, error) {
	rows, _ := l.db.Query(ctx, `
		SELECT a.id, a.at, a.user_id, a.username, a.via, a.address, a.action, a.resource, a.master, a.minions, `+argsFor(actor)+`,
		       a.jid, a.change_reference, `+resultSQL+`, coalesce(o.result_code, a.result_code),
		       coalesce(o.message, a.message), coalesce(o.at - a.at, '0')`+
		entriesFrom+filter.Where()+" ORDER BY a.id DESC"+page.SQL(), filter.Args...)
	entries, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Entry])
	if err != nil {
		return nil, fmt.Errorf("list audit entries: %w", err)
	}
	return entries, nil
}

// Choices are the values that are worth filtering by, sorted.
type Choices struct {
	Usernames, Actions []string
}

// Choices returns the users and actions of the entries that the actor may view.
func (l *Log) Choices(ctx context.Context, actor permit.Actor) (choices Choices, err error) {
	if err := actor.Require(permit.ViewAudit); err != nil {
		return choices, err
	}
	filter := visibleTo(actor, nil)
	if choices.Actions, err = l.distinct(ctx, "a.action", filter); err != nil {
		return choices, err
	}
	// Anyone can make up names by failing to sign in.
	filter.Add("a.user_id IS NOT NULL OR a.action NOT LIKE 'auth.%'")
	choices.Usernames, err = l.distinct(ctx, "a.username", filter)
	return choices, err
}

// distinct hops along the column's index, where SELECT DISTINCT would read the whole log.
func (l *Log) distinct(ctx context.Context, column string, filter *postgres.Filter) ([]string, error) {
	rows, _ := l.db.Query(ctx, `
		WITH RECURSIVE found (value) AS (
			SELECT ''::text
			UNION ALL
			SELECT (SELECT min(`+column+`) FROM audit_log a`+filter.Where()+` AND `+column+` > found.value) FROM found WHERE value IS NOT NULL)
		SELECT value FROM found WHERE value <> '' ORDER BY value`, filter.Args...)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return nil, fmt.Errorf("list the audit log's filters: %w", err)
	}
	return values, nil
}

func (q Query) filter(actor permit.Actor) *postgres.Filter {
	f := visibleTo(actor, q.groups)
	if q.UserID != uuid.Nil {
		f.Add("a.user_id = " + f.Param(q.UserID))
	}
	if q.Username != "" {
		// A username is the same in any case. The log has it as it is spelt, or as it was typed at a sign-in.
		f.Add("a.username = ANY(" + f.Param([]string{postgres.Text(q.Username), cmp.Or(q.spelt, postgres.Text(q.Username))}) + ")")
	}
	if q.Master != "" {
		f.Add("a.master IN ('', " + f.Param(postgres.Text(q.Master)) + ")")
	}
	f.Equal("a.action", q.Action)
	f.Equal("a.resource", q.Resource)
	if q.Minion != "" {
		f.Add(f.Param(postgres.Text(q.Minion)) + " = ANY(a.minions) OR " + throughGroups(f, q.groups))
	}
	if q.Search != "" {
		f.Add("concat_ws(' ', a.username, a.address, a.action, a.resource, a.jid, a.change_reference, array_to_string(a.minions, ' ')) ILIKE " +
			f.Param(postgres.Contains(q.Search)))
	}
	f.Equal(resultSQL, string(q.Result))
	if q.Allowed != nil {
		f.Add("(coalesce(o.outcome, a.outcome, 'open') NOT IN ('refused', 'failed')) = " + f.Param(*q.Allowed))
	}
	if !q.Since.IsZero() {
		f.Add("a.at >= " + f.Param(q.Since))
	}
	if !q.Until.IsZero() {
		f.Add("a.at < " + f.Param(q.Until))
	}
	return f
}
